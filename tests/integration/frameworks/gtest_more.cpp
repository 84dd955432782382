#include "iota.h"

#include <cstdlib>
#include <cudaguard_gtest.h>

TEST(Iota, SameLineAgain)
{
    last_of_iota(1000);
}

struct BadSetUp : testing::Test {
    static void SetUpTestSuite()
    {
        last_of_iota(1000);
    }
};

TEST_F(BadSetUp, Innocent)
{
    EXPECT_EQ(last_of_iota(256), 255);
}

TEST(IotaDeathTest, Dies)
{
    EXPECT_DEATH(std::abort(), "");
}
