#include "shim/launcher/commands.h"

#include "libguard/support/text.h"

#include <stdio.h>

void cg_say(const char *format, ...)
{
    struct cg_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    cg_text_vprintf(&message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "cudaguard: %s\n", message.failed ? "out of memory" : cg_text_string(&message));
    cg_text_free(&message);
}
