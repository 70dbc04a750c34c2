find_package(Threads REQUIRED)

# Objects, so that the wrappers of malloc and MPI are linked although nothing names them.
add_library(seam_test_support OBJECT
  allocations.c harness.c messages.c patterns.c settings.c subject.c)
target_include_directories(seam_test_support PUBLIC .)
target_compile_definitions(seam_test_support PUBLIC _GNU_SOURCE)
target_compile_options(seam_test_support PUBLIC -Wall -Wextra $<$<BOOL:${SEAM_WERROR}>:-Werror>)
target_link_libraries(seam_test_support
  PUBLIC seam_oracle seam_mesh seam_runtimes PkgConfig::cmocka Threads::Threads ${CMAKE_DL_LIBS})
