# Each example verifies its own results and exits non-zero if they are wrong.
seam_add_mpi_test(examples.first COMMAND example_first RANKS 1 4 SHORT 4)
seam_add_mpi_test(examples.ghosts COMMAND example_ghosts RANKS 1 2 6 SHORT 2)
seam_add_mpi_test(examples.particles COMMAND example_particles RANKS 1 3 SHORT 3)
seam_add_mpi_test(examples.spmv COMMAND example_spmv RANKS 1 3 SHORT 3)
seam_add_mpi_test(examples.poisson COMMAND example_poisson RANKS 1 3)
add_test(NAME examples.poisson.reproducible
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/reproducible.sh $<TARGET_FILE:seam_command>
          $<TARGET_FILE:example_poisson> ${MPIEXEC_EXECUTABLE} ${MPIEXEC_PREFLAGS} ${MPIEXEC_NUMPROC_FLAG})
set_tests_properties(examples.poisson.reproducible PROPERTIES
  TIMEOUT 600 PROCESSORS 8 ENVIRONMENT "${SEAM_TEST_ENVIRONMENT}")
