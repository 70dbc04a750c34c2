add_executable(conformance ../support/main.c
  crowded.c float_modes.c forests.c forest_queries.c gather_scatter.c id_queries.c invariant.c
  narrow_floats.c split.c streaming.c values.c)
target_link_libraries(conformance PRIVATE seam_test_support)
seam_add_mpi_test(conformance COMMAND conformance RANKS 1 2 3 5 8)
# A tree of three levels, whose last is not full; and ids that are crowded by default.
seam_add_mpi_test(conformance_crowded COMMAND conformance "*crowded*" RANKS 17)
seam_add_mpi_test(conformance_crowded COMMAND conformance "*crowded*" RANKS 13 41 LARGE)

# The tests that depend most on how an MPI matches and moves messages.
seam_add_mpi_test(conformance_sample
  COMMAND conformance "@(*any_order|*slow_rank*|*far_ahead|*lopsided*|*nothing|*mixed_types*)"
  RANKS 2 SHORT 2)
