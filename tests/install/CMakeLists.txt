function(seam_add_install_test case)
  add_test(NAME install.${case} ${ARGN} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${case})
  set(environment ${SEAM_TEST_ENVIRONMENT}
    SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR} LIBDIR=${CMAKE_INSTALL_LIBDIR}
    CMAKE=${CMAKE_COMMAND} MPICC=${MPI_C_COMPILER} MPIEXEC=${MPIEXEC_EXECUTABLE})
  set_tests_properties(install.${case} PROPERTIES
    LABELS install TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

foreach(case layout pkg_config_c pkg_config_cxx pkg_config_fortran
             package_c package_cxx package_fortran package_refuses_another_mpi cpack)
  seam_add_install_test(${case})
endforeach()

# This builds the library again, from the last commit, so it runs only with `ctest -C embed`.
seam_add_install_test(fetch_content CONFIGURATIONS embed)

# So do these, which also need PyPI: `ctest -C pip`.
foreach(case pip_wheel pip_sdist pip_git)
  seam_add_install_test(${case} CONFIGURATIONS pip)
endforeach()
