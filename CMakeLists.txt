cmake_minimum_required(VERSION 3.21)
file(STRINGS include/seam.h version REGEX "define SEAM_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Seam VERSION ${version} DESCRIPTION "Gather-scatter and halo exchange for MPI" LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(SEAM_TESTS "Build the tests (needs cmocka)" OFF)
option(SEAM_BENCH "Build the benchmarks against other libraries (needs PETSc)" OFF)
option(SEAM_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SEAM_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
find_package(MPI 3 REQUIRED COMPONENTS C)

set(SEAM_WARNINGS -Wall -Wextra -Wconversion $<$<BOOL:${SEAM_WERROR}>:-Werror>)

add_subdirectory(src)
add_subdirectory(tools)
if(SEAM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
