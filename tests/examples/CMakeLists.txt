# Each example verifies its own results and exits non-zero if they are wrong.
seam_add_mpi_test(examples.first COMMAND example_first RANKS 1 4 SHORT 4)
seam_add_mpi_test(examples.ghosts COMMAND example_ghosts RANKS 1 2 6 SHORT 2)
seam_add_mpi_test(examples.particles COMMAND example_particles RANKS 1 3 SHORT 3)
seam_add_mpi_test(examples.spmv COMMAND example_spmv RANKS 1 3 SHORT 3)
seam_add_mpi_test(examples.poisson COMMAND example_poisson RANKS 1 3)
