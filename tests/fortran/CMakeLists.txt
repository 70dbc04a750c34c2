if(NOT TARGET seam_fortran)
  return()
endif()

add_library(fortran_checks STATIC checks.f90)
target_link_libraries(fortran_checks PUBLIC Seam::fortran MPI::MPI_Fortran)
foreach(name gather_scatter forests collectives errors devices stops)
  add_executable(test_fortran_${name} ${name}.f90)
  target_link_libraries(test_fortran_${name} PRIVATE fortran_checks)
endforeach()

foreach(name gather_scatter forests collectives errors)
  seam_add_mpi_test(fortran.${name} COMMAND test_fortran_${name} RANKS 1 3 SHORT 3)
endforeach()

seam_add_mpi_test(fortran.devices COMMAND test_fortran_devices RANKS 2
  ENVIRONMENT OCL_ICD_VENDORS=/etc/OpenCL/vendors)
set_tests_properties(fortran.devices.2 PROPERTIES SKIP_REGULAR_EXPRESSION skipped:)

# Started without a launcher, which may lose the last words of a job that aborts.
add_test(NAME fortran.stops COMMAND sh -c [["$0" 2>&1; echo "exit $?"]] $<TARGET_FILE:test_fortran_stops>)
set_tests_properties(fortran.stops PROPERTIES TIMEOUT 600 LABELS short
  ENVIRONMENT "${SEAM_TEST_ENVIRONMENT}"
  PASS_REGULAR_EXPRESSION "the sum is 3.*SEAM_ERR_ARGUMENT: the argument fields has 1 entries.*exit 1"
  FAIL_REGULAR_EXPRESSION "still running")
