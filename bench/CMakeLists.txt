find_package(PkgConfig REQUIRED)
pkg_check_modules(PETSC REQUIRED IMPORTED_TARGET petsc)

add_executable(seam-compare chart.c drop_in.c exchange.c features.c forest.c graphs.c gslib.c main.c petsc_peer.c report.c
                            setup.c streaming.c suite.c transports.c tune.c)
target_compile_definitions(seam-compare PRIVATE _GNU_SOURCE
  DROP_IN_PATH="$<TARGET_FILE:seam_gslib>" PLUG_IN_PATH="$<TARGET_FILE:seam_petsc>")
add_dependencies(seam-compare seam_gslib seam_petsc)
target_compile_options(seam-compare PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam-compare PRIVATE seam_measure PkgConfig::PETSC ${CMAKE_DL_LIBS})

add_subdirectory(bindings)
