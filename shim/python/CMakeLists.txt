# The Python files go beside the library, where the launcher looks for them.
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(file ${python_files})
  configure_file(${file} ${cudaguard_BINARY_DIR}/cudaguard-python/${file} COPYONLY)
endforeach()
