if(NOT SEAM_PYTHON)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)

set(pytest ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set(package PYTHONPATH=${PROJECT_BINARY_DIR}/bindings/python)
seam_add_mpi_test(python.package RANKS 1 3 COMMAND ${pytest} -k "not test_devices"
  ENVIRONMENT ${package})
seam_add_mpi_test(python.opencl RANKS 2 COMMAND ${pytest} -k test_devices
  ENVIRONMENT ${package} OCL_ICD_VENDORS=/etc/OpenCL/vendors)
set_tests_properties(python.opencl.2 PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)

seam_add_mpi_test(python.raises RANKS 2 ENVIRONMENT ${package}
  COMMAND ${Python_EXECUTABLE} -m mpi4py ${CMAKE_CURRENT_SOURCE_DIR}/raises.py)
set_tests_properties(python.raises.2 PROPERTIES TIMEOUT 120
  PASS_REGULAR_EXPRESSION "Traceback.*ValueError: the solver diverged" FAIL_REGULAR_EXPRESSION Warning)
