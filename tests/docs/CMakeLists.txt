find_package(Python REQUIRED COMPONENTS Interpreter)

set(environment ${SEAM_TEST_ENVIRONMENT}
  BUILD=${PROJECT_BINARY_DIR} CMAKE=${CMAKE_COMMAND} MPIEXEC=${MPIEXEC_EXECUTABLE}
  MPIFORT=$<$<TARGET_EXISTS:seam_fortran>:${MPI_Fortran_COMPILER}>
  PYTHON=$<$<BOOL:${SEAM_PYTHON}>:${Python_EXECUTABLE}>
  PYTHONPATH=${PROJECT_BINARY_DIR}/bindings/python)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  add_test(NAME docs.${name} COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run.py ${page})
  set_tests_properties(docs.${name} PROPERTIES
    LABELS install TIMEOUT 600 PROCESSORS 2 ENVIRONMENT "${environment}")
endforeach()
