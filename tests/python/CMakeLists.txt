if(NOT SEAM_PYTHON)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)

seam_add_mpi_test(python.package RANKS 1 3
  COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/bindings/python)
