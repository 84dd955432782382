/*
 * Include this in one or more files of a Catch2 program, and each error fails the test case and section that caused it.
 * It includes Catch2 3 if that is there, and else Catch2 2, unless the file has already included one.
 */
#ifndef CUDAGUARD_CATCH2_H
#define CUDAGUARD_CATCH2_H

#include "cudaguard_testing.h"

#if defined(CATCH_VERSION_MAJOR) && CATCH_VERSION_MAJOR == 2
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#error "With Catch2 2, include cudaguard_catch2.h before catch.hpp, or in the file that defines CATCH_CONFIG_MAIN."
#endif
#elif __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_case_info.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/catch_version_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#else
#ifndef CATCH_CONFIG_EXTERNAL_INTERFACES
#define CATCH_CONFIG_EXTERNAL_INTERFACES
#endif
#include <catch2/catch.hpp>
#endif

#include <string>

namespace cudaguard
{

#if CATCH_VERSION_MAJOR == 2
using Catch2ListenerBase = Catch::TestEventListenerBase;
using Catch2AssertionAnswer = bool;
#else
using Catch2ListenerBase = Catch::EventListenerBase;
using Catch2AssertionAnswer = void;
#endif

class Catch2Listener : public Catch2ListenerBase
{
  public:
    using Catch2ListenerBase::Catch2ListenerBase;

    void testCaseStarting(const Catch::TestCaseInfo &test) override
    {
        Catch2ListenerBase::testCaseStarting(test);
        may_fail_ = test.okToFail();
        next() = cudaguard_test_boundary();
    }

    /* Catch2 ends the test from its signal handler. A sweep there could wait for ever, for a kernel that hangs. */
    Catch2AssertionAnswer assertionEnded(const Catch::AssertionStats &assertion) override
    {
        if (assertion.assertionResult.getResultType() == Catch::ResultWas::FatalErrorCondition)
            got_signal_ = true;
        return Catch2ListenerBase::assertionEnded(assertion);
    }

    /* A test case is itself a section. Listeners hear of its end before reporters do, so a failure still counts. */
    void sectionEnded(const Catch::SectionStats &section) override
    {
        size_t end = got_signal_ ? 0 : cudaguard_test_boundary();
        while (const cudaguard_finding *error = cudaguard_next_error(&next(), end))
            fail(error, section);
        Catch2ListenerBase::sectionEnded(section);
    }

  private:
    /* Each file that includes this header adds a listener. They share the index, so only one reports an error. */
    static size_t &next()
    {
        static size_t index;
        return index;
    }

    /* FAIL_CHECK would throw under --abort, and this runs in a destructor. */
    void fail(const cudaguard_finding *error, const Catch::SectionStats &section) const
    {
        Catch::AssertionInfo assertion{
            "cudaguard", error->file ? Catch::SourceLineInfo(error->file, error->line) : section.sectionInfo.lineInfo,
            Catch::StringRef(), Catch::ResultDisposition::ContinueOnFailure};
        Catch::AssertionReaction ignored;
        Catch::getResultCapture().handleMessage(assertion, Catch::ResultWas::ExplicitFailure, std::string(error->text),
                                                ignored);
        /* The section's assertions are already counted, and the JUnit reporter leaves out a section that has none. */
        Catch::Counts &counts = const_cast<Catch::SectionStats &>(section).assertions;
        ++(may_fail_ ? counts.failedButOk : counts.failed);
    }

    bool may_fail_ = false, got_signal_ = false;
};

CATCH_REGISTER_LISTENER(Catch2Listener)

} // namespace cudaguard

#endif
