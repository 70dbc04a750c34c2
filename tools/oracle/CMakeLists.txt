add_library(seam_oracle STATIC batch.c device.c fold.c generate.c graph.c trial.c types.c)
target_include_directories(seam_oracle PUBLIC .)
# The oracle reads values of every type through one set of integer and real pointers,
# and tests hand it arrays at odd addresses.
target_compile_options(seam_oracle PRIVATE ${SEAM_WARNINGS} -ffp-contract=off -fno-strict-aliasing
                                           -fno-sanitize=alignment)
target_link_libraries(seam_oracle PUBLIC Seam::seam m)
