/* Include this in one or more files of a GoogleTest program, and each error fails the test that caused it. */
#ifndef CUDAGUARD_GTEST_H
#define CUDAGUARD_GTEST_H

#include "cudaguard_testing.h"

#include <gtest/gtest.h>
#include <vector>

namespace cudaguard
{

class GoogleTestListener : public ::testing::EmptyTestEventListener
{
  public:
    void OnTestStart(const ::testing::TestInfo &) override
    {
        set_errors_aside();
    }

    void OnTestEnd(const ::testing::TestInfo &) override
    {
        size_t end = cudaguard_test_boundary();
        while (const cudaguard_finding *error = cudaguard_next_error(&next_, end))
            fail(error);
    }

    /* An error from between tests, as in SetUpTestSuite, is no test's fault, so it fails the program as a whole. */
    void fail_for_errors_between_tests()
    {
        set_errors_aside();
        for (const cudaguard_finding *error : between_tests_)
            fail(error);
        between_tests_.clear();
    }

  private:
    static void fail(const cudaguard_finding *error)
    {
        ADD_FAILURE_AT(error->file, error->line ? static_cast<int>(error->line) : -1) << error->text;
    }

    void set_errors_aside()
    {
        size_t end = cudaguard_test_boundary();
        while (const cudaguard_finding *error = cudaguard_next_error(&next_, end))
            between_tests_.push_back(error);
    }

    size_t next_ = 0;
    std::vector<const cudaguard_finding *> between_tests_;
};

/* The listener that was added last is the first to hear of a test's end, and ours must fail the test before a printer
 * calls it passed. So it is added only once main has chosen the printers. GoogleTest owns both objects. */
class GoogleTestEnvironment : public ::testing::Environment
{
  public:
    static ::testing::Environment *add_once()
    {
        static ::testing::Environment *const added = ::testing::AddGlobalTestEnvironment(new GoogleTestEnvironment);
        return added;
    }

    void SetUp() override
    {
        if (listener_)
            return;
        listener_ = new GoogleTestListener;
        ::testing::UnitTest::GetInstance()->listeners().Append(listener_);
    }

    void TearDown() override
    {
        if (listener_)
            listener_->fail_for_errors_between_tests();
    }

  private:
    GoogleTestListener *listener_ = nullptr;
};

static ::testing::Environment *const google_test_environment __attribute__((unused)) =
    GoogleTestEnvironment::add_once();

} // namespace cudaguard

#endif
