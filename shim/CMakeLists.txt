if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/launcher/CMakeLists.txt)
  add_subdirectory(launcher)
endif()
