#pragma once

#include <check.h>

/* Each unit test program defines this. */
Suite *test_suite(void);
