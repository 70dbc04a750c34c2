cmake_minimum_required(VERSION 3.21)
file(STRINGS include/seam.h version REGEX "define SEAM_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
  message(FATAL_ERROR "Build in a folder of its own, as in `cmake -S . -B build`. "
                      "First remove the CMakeCache.txt and CMakeFiles/ that this run left.")
endif()
project(Seam VERSION ${version} DESCRIPTION "Gather-scatter and halo exchange for MPI" LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  if(NOT DEFINED CMAKE_INSTALL_LIBDIR)
    set(CMAKE_INSTALL_LIBDIR lib) # not lib64 or lib/<triplet>, so that one recipe fits all systems
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  add_compile_options($<$<CONFIG:>:-O3>) # a parent with no build type still gets fast kernels
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)

option(SEAM_TESTS "Build the tests (needs cmocka)" OFF)
option(SEAM_BENCH "Build the benchmarks against other libraries (needs PETSc)" OFF)
option(SEAM_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SEAM_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
find_package(MPI 3 REQUIRED COMPONENTS C)

# Installed programs find libseam beside them, and MPI where the build found it.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${bin_to_lib})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

set(SEAM_WARNINGS -Wall -Wextra -Wconversion $<$<BOOL:${SEAM_WERROR}>:-Werror>)

include(bindings/fortran/detect.cmake)
add_subdirectory(src)
include(cmake/Install.cmake)
add_subdirectory(adapters)
add_subdirectory(tools)
add_subdirectory(bindings)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench/collectives) # these two need no other library
  add_subdirectory(bench/device)
endif()
if(SEAM_BENCH)
  add_subdirectory(bench)
endif()
add_subdirectory(bench/scale)
if(SEAM_EXAMPLES OR SEAM_TESTS)
  add_subdirectory(examples)
endif()
if(SEAM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
