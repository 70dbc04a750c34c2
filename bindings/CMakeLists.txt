option(SEAM_PYTHON "Build the Python package (pip turns this on)" OFF)

add_library(seam_bindings STATIC EXCLUDE_FROM_ALL common/calls.c)
target_include_directories(seam_bindings PUBLIC common)
target_compile_options(seam_bindings PRIVATE ${SEAM_WARNINGS} -fno-plt)
target_link_libraries(seam_bindings PUBLIC Seam::seam)
set_target_properties(seam_bindings PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

if(SEAM_FORTRAN_HEADER)
  add_subdirectory(fortran)
endif()
if(SEAM_PYTHON)
  add_subdirectory(python)
endif()
