# A user's project. check.sh gives its languages and sources.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES ${LANGUAGES})

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(Seam GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(Seam)
else()
  find_package(Seam 0.1 REQUIRED)
endif()

add_executable(program ${SOURCES})
target_link_libraries(program PRIVATE Seam::seam)

if(Fortran IN_LIST LANGUAGES)
  find_package(MPI REQUIRED COMPONENTS Fortran)
  target_link_libraries(program PRIVATE Seam::fortran MPI::MPI_Fortran)
endif()
