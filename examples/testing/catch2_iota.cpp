// With Catch2. The header makes an error fail the section that caused it: here "ragged count", whose result is right.
#include "iota.h"

#include <cudaguard_catch2.h>

TEST_CASE("iota")
{
    SECTION("ragged count")
    {
        CHECK(last_of_iota(1000) == 999);
    }
    SECTION("whole blocks")
    {
        CHECK(last_of_iota(1024) == 1023);
    }
}
