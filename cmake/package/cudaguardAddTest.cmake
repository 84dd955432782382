cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# cudaguard_add_test(NAME <name> COMMAND <target or program> [<argument>...]
#                    [EXPECT <kind>] [OPTIONS <name=value>...] [WORKING_DIRECTORY <folder>])
#
# Adds a test that runs the command under the launcher, and fails for any error. With EXPECT it instead passes when
# there is an error of that kind and none of another, whatever the command's exit status.
function(cudaguard_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "NAME;EXPECT;WORKING_DIRECTORY" "COMMAND;OPTIONS")
  if(NOT DEFINED arg_NAME OR NOT DEFINED arg_COMMAND OR DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: cudaguard_add_test(NAME <name> COMMAND <program> [<argument>...] [EXPECT <kind>] "
                        "[OPTIONS <name=value>...] [WORKING_DIRECTORY <folder>])")
  endif()
  set(kinds out-of-bounds use-after-free double-free invalid-free wild-access misaligned leak fault)
  if(DEFINED arg_EXPECT AND NOT arg_EXPECT IN_LIST kinds)
    list(JOIN kinds ", " kinds)
    message(FATAL_ERROR "cudaguard_add_test: EXPECT takes one of ${kinds}, not '${arg_EXPECT}'")
  endif()
  if(NOT DEFINED arg_WORKING_DIRECTORY)
    set(arg_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()

  set(launcher "$<TARGET_FILE:cudaguard::launcher>")
  if(DEFINED arg_EXPECT)
    set(launcher "${CMAKE_COMMAND}" "-DLAUNCHER=${launcher}" "-DKIND=${arg_EXPECT}" "-DLOGS=${CMAKE_CURRENT_BINARY_DIR}"
                 -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cudaguardExpect.cmake" --)
  endif()
  if(arg_EXPECT STREQUAL "leak")
    list(PREPEND arg_OPTIONS leak_check=1)
  endif()
  list(TRANSFORM arg_OPTIONS PREPEND --)

  # Each word is quoted by itself: a list would lose the empty ones.
  set(words "")
  foreach(word IN LISTS launcher arg_OPTIONS)
    string(APPEND words " [==[${word}]==]")
  endforeach()
  string(APPEND words " --")
  set(is_program TRUE)
  foreach(word IN LISTS arg_COMMAND)
    if(is_program AND TARGET "${word}")
      set(word "$<TARGET_FILE:${word}>")
    endif()
    set(is_program FALSE)
    string(APPEND words " [==[${word}]==]")
  endforeach()
  cmake_language(EVAL CODE "add_test(NAME \${arg_NAME} COMMAND ${words} WORKING_DIRECTORY \${arg_WORKING_DIRECTORY})")
endfunction()

cmake_policy(POP)
