# Enables Fortran and sets SEAM_FORTRAN_HEADER if the module can be built. CMake wants a language
# enabled above all its targets, so the top list includes this.
set(SEAM_FORTRAN AUTO CACHE STRING "Build the Fortran module: ON, OFF, or AUTO if it can be built")

macro(seam_without_fortran reason)
  if(NOT SEAM_FORTRAN STREQUAL AUTO)
    message(FATAL_ERROR "SEAM_FORTRAN is ${SEAM_FORTRAN}, but ${reason}")
  endif()
  message(STATUS "The Fortran module is left out: ${reason}")
  unset(SEAM_FORTRAN_HEADER CACHE)
  return()
endmacro()

if(NOT SEAM_FORTRAN)
  unset(SEAM_FORTRAN_HEADER CACHE)
  return()
endif()
if(SEAM_FORTRAN STREQUAL AUTO AND NOT PROJECT_IS_TOP_LEVEL AND NOT CMAKE_Fortran_COMPILER_LOADED)
  seam_without_fortran("the parent project has not enabled Fortran.")
endif()

include(CheckLanguage)
check_language(Fortran)
if(NOT CMAKE_Fortran_COMPILER)
  seam_without_fortran("no Fortran compiler was found.")
endif()
enable_language(Fortran)

# Older versions accept these interfaces, but pass wrong descriptors.
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 12)
  seam_without_fortran("it needs gfortran 12 or later.")
endif()

# The layout of a descriptor is the Fortran compiler's, so its own header must be used.
cmake_path(GET CMAKE_Fortran_COMPILER PARENT_PATH fortran_bin)
find_file(SEAM_FORTRAN_HEADER ISO_Fortran_binding.h NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  PATHS ${CMAKE_Fortran_IMPLICIT_INCLUDE_DIRECTORIES} ${CMAKE_Fortran_IMPLICIT_LINK_DIRECTORIES}
        ${fortran_bin}/..
  PATH_SUFFIXES include include/flang)
if(NOT SEAM_FORTRAN_HEADER)
  seam_without_fortran("the compiler's ISO_Fortran_binding.h was not found; set SEAM_FORTRAN_HEADER.")
endif()

if(SEAM_TESTS OR SEAM_BENCH)
  find_package(MPI 3 REQUIRED COMPONENTS C Fortran)
endif()
