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

add_executable(sessions sessions.c)
target_link_libraries(sessions PRIVATE Seam::seam PkgConfig::cmocka)
target_compile_definitions(sessions PRIVATE _GNU_SOURCE)
seam_add_mpi_test(sessions COMMAND sessions RANKS 2 SHORT 2)
set_tests_properties(sessions.2 PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")

# MPI itself must not copy from process to process there.
add_executable(containers ../support/main.c containers.c)
target_link_libraries(containers PRIVATE seam_test_support)
execute_process(COMMAND unshare -Ur true RESULT_VARIABLE no_namespaces OUTPUT_QUIET ERROR_QUIET)
if(no_namespaces)
  message(STATUS "Not testing in user namespaces: `unshare -Ur` fails here")
else()
  seam_add_mpi_test(containers COMMAND unshare -Ur $<TARGET_FILE:containers> RANKS 3
    ENVIRONMENT OMPI_MCA_btl_vader_single_copy_mechanism=none UCX_TLS=sysv,self)
endif()
