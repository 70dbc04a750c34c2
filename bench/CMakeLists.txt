find_package(PkgConfig REQUIRED)
pkg_check_modules(PETSC REQUIRED IMPORTED_TARGET petsc)

add_executable(seam-compare exchange.c forest.c graphs.c gslib.c main.c petsc_peer.c report.c
                            setup.c suite.c)
target_compile_definitions(seam-compare PRIVATE _GNU_SOURCE)
target_compile_options(seam-compare PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam-compare PRIVATE seam_measure PkgConfig::PETSC ${CMAKE_DL_LIBS})

add_subdirectory(bindings)
