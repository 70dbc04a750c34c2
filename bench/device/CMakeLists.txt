add_executable(seam-device-compare baselines.c main.c)
target_compile_options(seam-device-compare PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam-device-compare PRIVATE seam_measure)
