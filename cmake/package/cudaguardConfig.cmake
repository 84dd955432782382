# Defines cudaguard::cudaguard, cudaguard::launcher and cudaguard_add_test().

include("${CMAKE_CURRENT_LIST_DIR}/cudaguardTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cudaguardAddTest.cmake")
