#include "libguard/support/spelling.h"

#include <string.h>

enum { LONGEST_WORD = 63, LETTER_LEFT_OUT = 1, LETTER_WRONG = 3 };

static int folded(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A' + 'a';
    return letter == '-' ? '_' : letter;
}

bool cg_spelled_alike(const char *typed, size_t length, const char *word)
{
    size_t at = 0;
    while (at < length && word[at] && folded(typed[at]) == folded(word[at]))
        at++;
    return at == length && !word[at];
}

/* The usual table of edit distances is computed one row at a time. */
unsigned cg_spelling_distance(const char *typed, size_t length, const char *word)
{
    size_t width = strnlen(word, LONGEST_WORD);
    unsigned row[LONGEST_WORD + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = (unsigned)j * LETTER_LEFT_OUT;
    for (size_t i = 0; i < cg_min(length, LONGEST_WORD); i++) {
        unsigned diagonal = row[0];
        row[0] += LETTER_WRONG;
        for (size_t j = 1; j <= width; j++) {
            unsigned changed = diagonal + (folded(typed[i]) == folded(word[j - 1]) ? 0 : LETTER_WRONG);
            diagonal = row[j];
            row[j] = (unsigned)cg_min(changed, cg_min(row[j] + LETTER_WRONG, row[j - 1] + LETTER_LEFT_OUT));
        }
    }
    /* If the user typed only the start of the word, all the rest counts as one letter left out. */
    unsigned least = row[width];
    for (size_t j = 0; j < width; j++)
        least = (unsigned)cg_min(least, row[j] + LETTER_LEFT_OUT);
    return least;
}
