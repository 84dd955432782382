include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cudaguard_launcher ${sources})
cudaguard_configure(cudaguard_launcher)
set_target_properties(cudaguard_launcher PROPERTIES OUTPUT_NAME cudaguard EXPORT_NAME launcher
                                                    RUNTIME_OUTPUT_DIRECTORY $<1:${cudaguard_BINARY_DIR}>)
target_compile_definitions(cudaguard_launcher PRIVATE CUDAGUARD_BIN_TO_LIB="${bin_to_lib}"
                                                      CUDAGUARD_DESCRIPTION="${cudaguard_DESCRIPTION}")
target_link_options(cudaguard_launcher PRIVATE LINKER:--gc-sections)
target_link_libraries(cudaguard_launcher PRIVATE cg_options cg_xxhash Threads::Threads ${CMAKE_DL_LIBS})
foreach(part cg_modules cg_report cg_image cg_ptx cg_stack)
  target_link_libraries(cudaguard_launcher PRIVATE $<TARGET_NAME_IF_EXISTS:${part}>)
endforeach()
