add_library(baseline SHARED baseline.c)
target_compile_options(baseline PRIVATE ${SEAM_WARNINGS})
target_link_libraries(baseline PRIVATE Seam::seam)

if(TARGET seam_fortran)
  add_executable(fortran-overhead overhead.f90)
  target_link_libraries(fortran-overhead PRIVATE baseline Seam::fortran MPI::MPI_Fortran)
endif()
