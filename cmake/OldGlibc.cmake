# A toolchain file: builds with this machine's gcc against an older glibc. cmake/portable-build sets it up.
# CMAKE_SYSROOT would also hide the CUDA toolkit and the static libraries, which still come from this machine.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CUDAGUARD_SYSROOT)
set(root ${CUDAGUARD_SYSROOT}/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)

# Debian's gcc looks in the machine's own folders before a sysroot's, and its libgcc_s needs the machine's glibc.
set(CMAKE_C_FLAGS_INIT "--sysroot=${root} -B${root}/usr/lib64")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(search "-L${root}/usr/lib64 -L${root}/lib64 -L${CUDAGUARD_SYSROOT}/lib -Wl,-rpath-link,${root}/lib64")
set(CMAKE_EXE_LINKER_FLAGS_INIT ${search})
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${search})
set(CMAKE_MODULE_LINKER_FLAGS_INIT ${search})
set(CUDAGUARD_OLDEST_GLIBC 2.28 CACHE STRING "")
