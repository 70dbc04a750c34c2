# Libraries with the names of the optional ones, and none of their functions.
foreach(name cuda tofucom)
  add_library(old_${name} MODULE old_library.c)
  set_target_properties(old_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()
set_target_properties(old_cuda PROPERTIES SUFFIX .so.1)

add_executable(faults ../support/main.c caps.c in_flight.c machine.c refusals.c)
target_link_libraries(faults PRIVATE seam_test_support)
seam_add_mpi_test(faults COMMAND faults RANKS 1 3)

add_executable(libraries ../support/main.c libraries.c)
target_link_libraries(libraries PRIVATE seam_test_support)
target_compile_definitions(libraries PRIVATE GOOD_TOFU="$<TARGET_FILE:tofucom>")
add_dependencies(libraries old_cuda old_tofucom tofucom)
seam_add_mpi_test(libraries COMMAND libraries RANKS 2
  ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}:$ENV{LD_LIBRARY_PATH})

add_executable(stranded stranded.c caps.c)
target_link_libraries(stranded PRIVATE seam_test_support)
seam_add_mpi_test(stranded RANKS 3 COMMAND stranded
  transport=mpi transport=shm transport=rma transport=crystal transport=neighbor check=on
  transport=node)
if(TARGET seam_caf)
  seam_add_mpi_test(stranded_caf COMMAND stranded "transport=caf caf_signal=sync" RANKS 3)
endif()

add_executable(bursts ../support/main.c bursts.c footprint.c ghosts.c)
target_link_libraries(bursts PRIVATE seam_test_support)
seam_add_mpi_test(bursts COMMAND bursts RANKS 2 8)

add_executable(soak ../support/main.c footprint.c ghosts.c soak.c soak_collectives.c soak_memory.c)
target_link_libraries(soak PRIVATE seam_test_support)
seam_add_mpi_test(soak COMMAND soak "*thousands*" RANKS 3)
seam_add_mpi_test(soak.million COMMAND soak "*million*" RANKS 2 3 LARGE)
set_tests_properties(soak.million.2 soak.million.3 PROPERTIES TIMEOUT 3600)
