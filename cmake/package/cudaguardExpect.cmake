# Runs a test of cudaguard_add_test(... EXPECT <kind>):
#   cmake -DLAUNCHER=<file> -DKIND=<kind> -DLOGS=<folder> -P cudaguardExpect.cmake -- [<flag>...] -- <command>...
cmake_minimum_required(VERSION 3.20)

string(RANDOM LENGTH 16 unique)
set(log "${LOGS}/cudaguard-expect-${unique}.jsonl")
string(REPLACE "%" "%%" log_pattern "${log}")

# Our flags go after the test's own, so that they win. An expected finding is no defect under ctest -T memcheck.
set(words "")
set(separators 0)
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE ${last})
  if(separators EQUAL 1 AND CMAKE_ARGV${index} STREQUAL "--")
    string(APPEND words " \"--json-file=\${log_pattern}\" --no-ctest-defects")
  endif()
  if(separators GREATER 0)
    string(APPEND words " \"\${CMAKE_ARGV${index}}\"")
  endif()
  if(CMAKE_ARGV${index} STREQUAL "--")
    math(EXPR separators "${separators} + 1")
  endif()
endforeach()

# An expected finding must not fail a launcher that CTest itself runs under.
unset(ENV{CUDAGUARD_STATUS_FILE})
cmake_language(EVAL CODE "execute_process(COMMAND \"\${LAUNCHER}\" ${words} RESULT_VARIABLE status)")

set(records "")
if(EXISTS "${log}")
  file(READ "${log}" records)
  file(REMOVE "${log}")
endif()
# Quotes inside JSON strings are escaped, so only real keys can match.
string(REGEX MATCHALL "\"severity\":\"error\",\"kind\":\"[a-z-]+" found "${records}")
list(TRANSFORM found REPLACE ".*\"" "")
list(REMOVE_DUPLICATES found)
if(found STREQUAL "")
  message(FATAL_ERROR "cudaguard: expected ${KIND}, but there was no error (exit status: ${status})")
elseif(NOT found STREQUAL KIND)
  list(JOIN found ", " found)
  message(FATAL_ERROR "cudaguard: expected only ${KIND}, but found ${found}")
endif()
message(STATUS "cudaguard: found ${KIND}, as expected")
