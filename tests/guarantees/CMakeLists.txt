add_executable(guarantees ../support/main.c
  creation_errors.c exchange_errors.c lifetime.c limits.c manners.c options.c out_of_memory.c
  release.c traffic.c)
target_link_libraries(guarantees PRIVATE seam_test_support)
seam_add_mpi_test(guarantees COMMAND guarantees RANKS 1 2 3 32 SHORT 2)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE seam_test_support)
seam_add_mpi_test(threads COMMAND threads RANKS 2 SHORT 2)

add_executable(full_size ../support/main.c full_size.c)
target_link_libraries(full_size PRIVATE seam_test_support)
seam_add_mpi_test(full_size COMMAND full_size RANKS 2 LARGE)
