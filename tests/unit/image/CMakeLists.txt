# image_fixture(<file> <nvcc flags>...): built from sample.cu.
function(image_fixture file)
  add_custom_command(OUTPUT ${file} COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/sample.cu ${ARGN}
                                            -o ${file} DEPENDS sample.cu elsewhere.cu VERBATIM)
  set(fixtures ${fixtures} ${file} PARENT_SCOPE)
endfunction()

image_fixture(lines.cubin -cubin -arch=sm_90 -lineinfo --fmad=false)
image_fixture(from_older.cubin -cubin -gencode=arch=compute_80,code=sm_90)
image_fixture(several.fatbin -fatbin -Xfatbin=-compress-all -maxrregcount=40
              -gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_90a,code=[sm_90a,compute_90a])
image_fixture(linked.so ${CMAKE_CURRENT_SOURCE_DIR}/elsewhere.cu -DLINKED -shared -Xcompiler=-fPIC -cudart=shared -rdc=true
              -arch=sm_80 -lineinfo)
add_custom_target(image_fixtures DEPENDS ${fixtures})

foreach(topic containers cubins recipes)
  cudaguard_unit_test(image_${topic} SOURCES ${topic}.c fixtures.c USES cg_image)
  target_compile_definitions(test_image_${topic} PRIVATE FIXTURES="${CMAKE_CURRENT_BINARY_DIR}")
  add_dependencies(test_image_${topic} image_fixtures)
endforeach()
