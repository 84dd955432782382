# What other projects get from us: targets, installed files and packages.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_files ${CMAKE_CURRENT_LIST_DIR}/package)
set(generated ${cudaguard_BINARY_DIR}/package)

add_library(cudaguard::cudaguard ALIAS cudaguard)
add_executable(cudaguard::launcher ALIAS cudaguard_launcher)
add_dependencies(cudaguard_launcher cudaguard)
target_include_directories(cudaguard INTERFACE $<BUILD_INTERFACE:${cudaguard_SOURCE_DIR}/libguard/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Link options come before every library, so we precede libcuda and libdl, whatever order the user named them in.
# A program that calls nothing of ours would lose the library under --as-needed.
set(always_first "-Xlinker --push-state -Xlinker --no-as-needed \"$<TARGET_FILE:cudaguard::cudaguard>\"")
target_link_options(cudaguard INTERFACE "$<HOST_LINK:SHELL:${always_first} -Xlinker --pop-state>")
include(${package_files}/cudaguardAddTest.cmake)

option(CUDAGUARD_INSTALL "Add cudaguard's install rules" ${cudaguard_is_top_level})
if(NOT CUDAGUARD_INSTALL)
  return()
endif()

install(TARGETS cudaguard cudaguard_launcher EXPORT cudaguardTargets)
install(DIRECTORY ${cudaguard_SOURCE_DIR}/libguard/include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(DIRECTORY ${cudaguard_SOURCE_DIR}/shim/python/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/cudaguard-python
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
install(FILES ${cudaguard_SOURCE_DIR}/README.md ${cudaguard_SOURCE_DIR}/LICENSE
              ${cudaguard_SOURCE_DIR}/THIRD_PARTY_NOTICES.md TYPE DOC)
install(DIRECTORY ${cudaguard_SOURCE_DIR}/docs TYPE DOC)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT ${generated}/cudaguard.1 COMMAND cudaguard_launcher --help=man > ${generated}/cudaguard.1
                     DEPENDS cudaguard_launcher VERBATIM)
  add_custom_target(cudaguard_man_page ALL DEPENDS ${generated}/cudaguard.1)
  install(FILES ${generated}/cudaguard.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cudaguard)
write_basic_package_version_file(${generated}/cudaguardConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT cudaguardTargets NAMESPACE cudaguard:: DESTINATION ${cmake_folder})
install(FILES ${package_files}/cudaguardConfig.cmake ${generated}/cudaguardConfigVersion.cmake
              ${package_files}/cudaguardAddTest.cmake ${package_files}/cudaguardExpect.cmake
        DESTINATION ${cmake_folder})

add_library(cg_anchor OBJECT ${package_files}/anchor.c)
cudaguard_configure(cg_anchor)
install(FILES $<TARGET_OBJECTS:cg_anchor> TYPE LIB RENAME cudaguard-anchor.o)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH lib_to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
configure_file(${package_files}/cudaguard.pc.in ${generated}/cudaguard.pc @ONLY)
install(FILES ${generated}/cudaguard.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(cudaguard_is_top_level)
  include(${CMAKE_CURRENT_LIST_DIR}/Packages.cmake)
endif()
