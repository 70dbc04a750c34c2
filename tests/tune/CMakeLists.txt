add_executable(tuning ../support/main.c
  choice.c diagnostics.c mock.c timings.c ${PROJECT_SOURCE_DIR}/src/tune/timings.c)
target_include_directories(tuning PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tuning PRIVATE seam_test_support)
seam_add_mpi_test(tuning COMMAND tuning RANKS 1 2 3 5 SHORT 2)

add_executable(favourite ../support/main.c favourite.c)
target_link_libraries(favourite PRIVATE seam_test_support)
seam_add_mpi_test(favourite COMMAND favourite RANKS 16)

# Apart, since an abandoned context is never freed and the harness looks for leaks.
add_executable(abandoned abandoned.c)
target_link_libraries(abandoned PRIVATE seam PkgConfig::cmocka)
seam_add_mpi_test(abandoned COMMAND abandoned RANKS 2 SHORT 2)
