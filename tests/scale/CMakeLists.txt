add_executable(many_entries ../support/main.c many_entries.c)
target_link_libraries(many_entries PRIVATE seam_test_support)
seam_add_mpi_test(many_entries COMMAND many_entries RANKS 2)

# A test that links seam_meter and runs in this environment can count its messages.
set(over_tcp OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_osc=pt2pt)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(OPEN_MPI mpi.h SEAM_ON_OPEN_MPI)
if(TARGET seam_meter AND SEAM_ON_OPEN_MPI)
  add_executable(test_meter ../support/main.c meter.c)
  target_link_libraries(test_meter PRIVATE seam_test_support seam_meter)
  seam_add_mpi_test(scale.meter COMMAND test_meter RANKS 2 ENVIRONMENT ${over_tcp})
  # The benchmark checks every result.
  seam_add_mpi_test(scale.patterns RANKS 5 ENVIRONMENT ${over_tcp}
    COMMAND seam-scale --options ranks_per_node=2 --calls 2 --time 0)

  # add_counts(PATTERN RANKS RANKS_PER_NODE MESSAGES KB [CONFIGURATIONS large]): limits for one call.
  function(add_counts pattern ranks ranks_per_node messages kilobytes)
    set(name scale.counts.${pattern}.${ranks})
    add_test(NAME ${name} ${ARGN}
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/counts.sh ${pattern} ${messages} ${kilobytes}
              ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:seam-scale>
              --options ranks_per_node=${ranks_per_node})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 PROCESSORS ${ranks} LABELS "${ARGV6}"
      ENVIRONMENT "${SEAM_TEST_ENVIRONMENT};${over_tcp}")
  endfunction()
  add_counts(allreduce 11 1 44 4)
  add_counts(halo 12 4 6 10)
  add_counts(halo 64 8 112 100 CONFIGURATIONS large)
  add_counts(flagged 13 1 18 2.5)
  add_counts(flagged 64 1 95 12 CONFIGURATIONS large)
  add_counts(planes 13 1 36 200)
  set_property(TEST scale.counts.planes.13 APPEND PROPERTY ENVIRONMENT SEAM_OPTIONS=crowded_above=8)
  add_counts(planes 64 1 800 2200 CONFIGURATIONS large)
  add_counts(allreduce 64 1 480 40 CONFIGURATIONS large)
endif()

if(NOT SEAM_SIMGRID)
  return()
endif()
seam_add_simulated(simulated main.c torus.c)

function(add_simulation name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "RANKS;CONFIGURATIONS")
  add_test(NAME ${name} CONFIGURATIONS ${arg_CONFIGURATIONS}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/growth.sh $<TARGET_FILE:simulated> ${arg_RANKS})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${arg_TIMEOUT} LABELS "${arg_CONFIGURATIONS}" ENVIRONMENT SEAM_OPTIONS=)
endfunction()
add_simulation(simulated.128 RANKS 27 45 128 TIMEOUT 150)
add_simulation(simulated.1024 RANKS 64 256 1024 TIMEOUT 3600 CONFIGURATIONS large)

add_test(NAME simulated.patterns.4096 CONFIGURATIONS large COMMAND bash
  ${CMAKE_CURRENT_SOURCE_DIR}/growth_of_patterns.sh $<TARGET_FILE:seam-scale-simulated> 64 512 4096)
set_tests_properties(simulated.patterns.4096 PROPERTIES
  TIMEOUT 14400 LABELS large ENVIRONMENT SEAM_OPTIONS=)
