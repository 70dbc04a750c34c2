# An object, so that its writev is linked although nothing names it.
include(CheckSymbolExists)
check_symbol_exists(mallinfo2 malloc.h SEAM_HAS_MALLINFO2)
if(SEAM_HAS_MALLINFO2)
  add_library(seam_meter OBJECT EXCLUDE_FROM_ALL tcp.c)
  target_include_directories(seam_meter PUBLIC .)
  target_compile_options(seam_meter PRIVATE ${SEAM_WARNINGS})
  target_link_libraries(seam_meter PUBLIC MPI::MPI_C)
endif()

option(SEAM_SIMGRID "Test and measure on many simulated ranks (needs SimGrid)" OFF)
if(NOT SEAM_SIMGRID)
  return()
endif()
find_package(PkgConfig REQUIRED)
find_path(SMPI_INCLUDE_DIR smpi_helpers.h PATH_SUFFIXES smpi REQUIRED)
pkg_check_modules(simgrid REQUIRED IMPORTED_TARGET GLOBAL simgrid)

# SimGrid loads a copy of the program for each rank, so the library goes inside it. Only the tuned
# kernels, which call no MPI, are not compiled again.
get_target_property(library_sources seam SOURCES)
add_library(simulated_seam STATIC ${library_sources})
target_include_directories(simulated_seam PUBLIC
  . ${SMPI_INCLUDE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(simulated_seam PUBLIC _GNU_SOURCE)
target_compile_options(simulated_seam PRIVATE -O0 -ffp-contract=off)
target_link_libraries(simulated_seam PUBLIC PkgConfig::simgrid m ${CMAKE_DL_LIBS})
set_target_properties(simulated_seam PROPERTIES
  POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)

# seam_add_simulated(NAME SOURCE...): a program for scripts/simulate.
function(seam_add_simulated name)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(meter ${here}/shared_memory.c ${here}/simulated.c)
  add_library(${name} MODULE ${ARGN} ${meter})
  target_compile_options(${name} PRIVATE ${SEAM_WARNINGS})
  target_link_libraries(${name} PRIVATE simulated_seam)
  # Thousands of copies must fit in the memory and the mappings of one process.
  target_link_options(${name} PRIVATE -s LINKER:-z,noseparate-code,-z,norelro
    LINKER:--defsym=tuned_avx2=tuned_generic,--defsym=tuned_avx512=tuned_generic)
  foreach(source IN LISTS meter)
    file(READ ${source} text)
    string(REGEX MATCHALL "__wrap_[A-Za-z_]+" wrappers "${text}")
    list(TRANSFORM wrappers REPLACE "__wrap_" "LINKER:--wrap=")
    target_link_options(${name} PRIVATE ${wrappers})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${meter})
endfunction()
