add_executable(seam_command bench.c check.c collectives.c device_limits.c info.c json.c main.c
                            trials.c tune.c)
target_compile_options(seam_command PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam_command PRIVATE seam_measure seam_oracle)
set_target_properties(seam_command PROPERTIES
  OUTPUT_NAME seam RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
install(TARGETS seam_command)
