/* Finds an operation's arithmetic for the type LANE. IF_FAMILY picks its column of the table of
 * operations. No kernel is ever selected for the operations that the column leaves out. */

#define COMBINE_CASE(op, name, identity, real, complex, integer, pair)                             \
  IF_FAMILY(real, complex, integer, pair)(case op : return OF_LANE(combine_##name)(a, b);)
#define IDENTITY_CASE(op, name, identity, real, complex, integer, pair)                            \
  IF_FAMILY(real, complex, integer, pair)(case op : return OF_LANE(identity)();)

INLINE LANE OF_LANE(combine)(int op, LANE a, LANE b) {
  switch (op) { FOR_EACH_LANE_OP(COMBINE_CASE) }
  return a;
}

INLINE LANE OF_LANE(identity_of)(int op) {
  switch (op) { FOR_EACH_LANE_OP(IDENTITY_CASE) } // NOLINT(bugprone-branch-clone)
  return OF_LANE(zero)();
}

#undef COMBINE_CASE
#undef IDENTITY_CASE
#undef IF_FAMILY
#undef LANE
