add_library(seam_measure STATIC job.c problem.c timing.c)
target_include_directories(seam_measure PUBLIC .)
target_compile_options(seam_measure PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam_measure PUBLIC Seam::seam seam_mesh seam_runtimes m)
