#include "libguard/support/utf8.h"

size_t cg_utf8_length(const char *string)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

void cg_utf8_append(struct cg_text *text, uint32_t code_point)
{
    static const unsigned char first_bytes[] = {0, 0xC0, 0xE0, 0xF0};
    unsigned following = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    char bytes[4] = {(char)(first_bytes[following] | code_point >> (6 * following))};
    for (unsigned i = 1; i <= following; i++)
        bytes[i] = (char)(0x80 | (code_point >> (6 * (following - i)) & 0x3F));
    cg_text_append(text, bytes, following + 1);
}
