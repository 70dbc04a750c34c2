add_library(seam_runtimes STATIC runtimes.c)
target_include_directories(seam_runtimes PUBLIC .)
target_compile_options(seam_runtimes PRIVATE ${SEAM_WARNINGS})
target_compile_definitions(seam_runtimes PRIVATE _GNU_SOURCE
  OPENSHMEM_LIBRARY="$<$<TARGET_EXISTS:seam_openshmem>:${SEAM_OPENSHMEM_LIBRARY}>"
  CAF_LIBRARY="$<$<TARGET_EXISTS:seam_caf>:${SEAM_CAF_LIBRARY}>")
target_link_libraries(seam_runtimes PUBLIC MPI::MPI_C PRIVATE ${CMAKE_DL_LIBS})
get_property(modules GLOBAL PROPERTY SEAM_MODULES)
if(modules)
  add_dependencies(seam_runtimes ${modules})
endif()

# Open MPI's OpenSHMEM shares all memory below the symbol _end. Unless it sees the program's own,
# that takes in mappings that differ between ranks, and shmem_init crashes now and then.
if(TARGET seam_openshmem AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  file(CONFIGURE OUTPUT exports.list CONTENT "{ _end; };\n")
  target_link_options(seam_runtimes INTERFACE
    LINKER:--dynamic-list=${CMAKE_CURRENT_BINARY_DIR}/exports.list)
endif()
