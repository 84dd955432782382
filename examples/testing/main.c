/* A test program that knows nothing of cudaguard. Usage: iota_test COUNT */
#include "iota.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 256;
    return last_of_iota(count) == count - 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
