# `cpack` makes a tarball and a .deb.

set(CUDAGUARD_OLDEST_GLIBC "" CACHE STRING "The glibc that the .deb asks for; by default, this machine's")
set(glibc ${CUDAGUARD_OLDEST_GLIBC})
if(NOT glibc)
  execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE glibc)
  string(REGEX MATCH "[0-9]+\\.[0-9]+" glibc "${glibc}")
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME cudaguard-${cudaguard_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The cudaguard authors")
set(CPACK_PACKAGE_DESCRIPTION
    "A library and a launcher that report bad reads, writes, copies and frees of GPU\nmemory, with no rebuild.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${glibc}), libgcc-s1 | libgcc1")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
include(CPack)
