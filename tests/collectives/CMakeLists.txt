add_executable(collectives ../support/main.c costs.c dots.c guarantees.c layout.c results.c)
target_link_libraries(collectives PRIVATE seam_test_support)
seam_add_mpi_test(collectives COMMAND collectives RANKS 1 2 3 5 8 11 SHORT 3)
seam_add_mpi_test(collectives.costs COMMAND collectives RANKS 16 64 LARGE)

add_executable(collectives_timeout timeout.c)
target_link_libraries(collectives_timeout PRIVATE Seam::seam)
seam_add_mpi_test(collectives.timeout COMMAND collectives_timeout RANKS 2)
