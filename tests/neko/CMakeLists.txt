if(NOT TARGET seam_neko)
  return()
endif()
add_executable(test_neko caller.f90 ../fortran/checks.f90)
target_link_libraries(test_neko PRIVATE Seam::neko MPI::MPI_Fortran)

seam_add_mpi_test(neko.host COMMAND test_neko host RANKS 1 3 SHORT 3)
seam_add_mpi_test(neko.settings COMMAND test_neko settings RANKS 2 ENVIRONMENT NEKO_GS_COMM=neighbour
  "NEKO_GS_TUNE=+CAF, -SHMEM" NEKO_GS_CAF_SIGNALING=atomic NEKO_GS_STRTGY=3)
seam_add_mpi_test(neko.device COMMAND test_neko device RANKS 2
  ENVIRONMENT OCL_ICD_VENDORS=/etc/OpenCL/vendors)
set_tests_properties(neko.device.2 PROPERTIES SKIP_REGULAR_EXPRESSION skipped:)

add_test(NAME neko.bad_setting COMMAND test_neko host)
set_tests_properties(neko.bad_setting PROPERTIES TIMEOUT 600
  ENVIRONMENT "${SEAM_TEST_ENVIRONMENT};NEKO_GS_COMM=PIGEON"
  PASS_REGULAR_EXPRESSION "NEKO_GS_COMM has 'PIGEON', and takes MPI NEIGHBOUR")
