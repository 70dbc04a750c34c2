add_executable(seam-collectives collectives.c ../chart.c ../report.c)
target_compile_definitions(seam-collectives PRIVATE _GNU_SOURCE)
target_compile_options(seam-collectives PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam-collectives PRIVATE seam_measure)
