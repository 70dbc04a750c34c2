add_library(seam_mesh STATIC
  box.c catalog.c corners.c file.c mesh.c nmsh.c number.c partition.c re2.c unstructured.c)
target_include_directories(seam_mesh PUBLIC .)
target_compile_options(seam_mesh PRIVATE ${SEAM_WARNINGS})
target_link_libraries(seam_mesh PRIVATE m)
