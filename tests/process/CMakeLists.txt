add_executable(outside_mpi outside_mpi.c)
target_link_libraries(outside_mpi PRIVATE Seam::seam PkgConfig::cmocka)
seam_add_mpi_test(outside_mpi COMMAND outside_mpi RANKS 2 SHORT 2)

add_executable(killed killed.c)
target_link_libraries(killed PRIVATE Seam::seam)
add_test(NAME killed_job_leaves_no_shared_memory
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/killed.sh
          ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${MPIEXEC_PREFLAGS} $<TARGET_FILE:killed>)
set_tests_properties(killed_job_leaves_no_shared_memory PROPERTIES
  TIMEOUT 600 ENVIRONMENT "${SEAM_TEST_ENVIRONMENT}")

add_test(NAME only_the_headers_symbols_are_exported
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/symbols.sh
          ${CMAKE_NM} $<TARGET_FILE:seam> ${PROJECT_SOURCE_DIR}/include/seam.h)
