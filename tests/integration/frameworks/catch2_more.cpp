#include "iota.h"

#include <csignal>
#include <cudaguard_catch2.h>

TEST_CASE("asserts nothing")
{
    last_of_iota(1000);
}

TEST_CASE("throws")
{
    REQUIRE(last_of_iota(1000) == 0);
}

TEST_CASE("is ended")
{
    last_of_iota(1000);
    std::raise(SIGTERM);
}
