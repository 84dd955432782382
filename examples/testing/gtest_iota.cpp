// With GoogleTest. The header makes an error fail the test that caused it: here RaggedCount, whose result is right.
#include "iota.h"

#include <cudaguard_gtest.h>

TEST(Iota, RaggedCount)
{
    EXPECT_EQ(last_of_iota(1000), 999);
}

TEST(Iota, WholeBlocks)
{
    EXPECT_EQ(last_of_iota(1024), 1023);
}

TEST(Iota, KnownOverrun)
{
    ASSERT_EQ(cudaguard_expect("out-of-bounds"), 0);
    last_of_iota(1000);
    EXPECT_EQ(cudaguard_end_expectations(), 0U);
}
