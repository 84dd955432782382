# The `cudaguard` command.
include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})

# Everything but main.c is a library, so that tests and fuzzers can link it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(cg_launcher STATIC ${sources})
cudaguard_configure(cg_launcher)
target_compile_definitions(cg_launcher PRIVATE CUDAGUARD_BIN_TO_LIB="${bin_to_lib}"
                                               CUDAGUARD_DESCRIPTION="${cudaguard_DESCRIPTION}")
target_link_libraries(cg_launcher PUBLIC cg_options cg_modules cg_report cg_image cg_ptx cg_sass cg_stack cg_xxhash cg_json_c
                                         Threads::Threads ${CMAKE_DL_LIBS})

add_executable(cudaguard_launcher main.c)
cudaguard_configure(cudaguard_launcher)
# The generator expression keeps multi-configuration generators from adding a folder of their own.
set_target_properties(cudaguard_launcher PROPERTIES OUTPUT_NAME cudaguard EXPORT_NAME launcher
                                                    RUNTIME_OUTPUT_DIRECTORY $<1:${cudaguard_BINARY_DIR}>)
target_link_options(cudaguard_launcher PRIVATE LINKER:--gc-sections)
target_link_libraries(cudaguard_launcher PRIVATE cg_launcher)
