add_executable(many_entries ../support/main.c many_entries.c)
target_link_libraries(many_entries PRIVATE seam_test_support)
seam_add_mpi_test(many_entries COMMAND many_entries RANKS 2)

option(SEAM_SIMGRID "Test on many simulated ranks (needs SimGrid)" OFF)
if(NOT SEAM_SIMGRID)
  return()
endif()
find_program(SMPIRUN smpirun REQUIRED)
find_path(SMPI_INCLUDE_DIR smpi_helpers.h PATH_SUFFIXES smpi REQUIRED)
pkg_check_modules(simgrid REQUIRED IMPORTED_TARGET simgrid)

# SimGrid loads a copy of the program for each rank, so the library goes inside it. Only the tuned
# kernels, which call no MPI, are not compiled again.
get_target_property(library_sources seam SOURCES)
add_library(simulated_seam STATIC ${library_sources})
target_include_directories(simulated_seam PUBLIC
  ${SMPI_INCLUDE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(simulated_seam PUBLIC _GNU_SOURCE)
target_compile_options(simulated_seam PRIVATE -O0 -ffp-contract=off)
target_link_libraries(simulated_seam PUBLIC PkgConfig::simgrid m ${CMAKE_DL_LIBS})
set_target_properties(simulated_seam PROPERTIES
  POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)

add_library(simulated MODULE main.c meter.c torus.c)
target_compile_options(simulated PRIVATE ${SEAM_WARNINGS})
target_link_libraries(simulated PRIVATE simulated_seam)
foreach(name malloc calloc realloc free sched_yield
    MPI_Isend MPI_Test MPI_Request_free MPI_Iallreduce MPI_Iscan MPI_Iallgather MPI_Ibarrier)
  target_link_options(simulated PRIVATE LINKER:--wrap=${name})
endforeach()

function(add_simulation name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "RANKS;CONFIGURATIONS")
  add_test(NAME ${name} CONFIGURATIONS ${arg_CONFIGURATIONS}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/simulate.sh ${SMPIRUN} $<TARGET_FILE:simulated> ${arg_RANKS})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 3600 LABELS "${arg_CONFIGURATIONS}" ENVIRONMENT SEAM_OPTIONS=)
endfunction()
add_simulation(simulated.128 RANKS 27 45 128)
add_simulation(simulated.1024 RANKS 64 256 1024 CONFIGURATIONS large)
add_simulation(simulated.2048 RANKS 64 2048 CONFIGURATIONS large)
