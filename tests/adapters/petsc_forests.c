/* PetscSF's own calls. */
#include "plugin.h"

#include <stdlib.h>
#include <string.h>

enum { ROOTS = 12, LEAVES = 20, SPAN = 2 * LEAVES, WIDEST = 64 };

/* Leaves at the odd positions hang from any rank but 2, which has no edges at all. */
static void set_graph(PetscSF sf, int seed) {
  PetscInt leaves[LEAVES];
  PetscSFNode roots[LEAVES];
  for (int i = 0; i < LEAVES; i++) {
    const int owner = draw(seed, rank, i, size);
    leaves[i] = 2 * i + 1;
    roots[i] = (PetscSFNode){owner == 2 ? 0 : owner, draw(seed + 1, rank, i, ROOTS)};
  }
  OK(PetscSFSetGraph(sf, ROOTS, rank == 2 ? 0 : LEAVES, leaves, PETSC_COPY_VALUES, roots,
                     PETSC_COPY_VALUES));
}

static PetscSF make_forest(const char *type, int seed) {
  PetscSF sf = NULL;
  OK(PetscSFCreate(PETSC_COMM_WORLD, &sf));
  OK(type ? PetscSFSetType(sf, type) : PetscSFSetFromOptions(sf));
  set_graph(sf, seed);
  OK(PetscSFSetUp(sf));
  return sf;
}

typedef union {
  double f64[SPAN * WIDEST / 8];
  int i32[SPAN * WIDEST / 4];
} array;

typedef struct {
  array roots, leaves;
} values;

static void fill(values *v, bool real) {
  memset(v, 0, sizeof *v);
  for (int i = 0; i < (real ? COUNT(v->roots.f64) : COUNT(v->roots.i32)); i++) {
    if (real) v->roots.f64[i] = 1 + draw(8, rank, i, 4), v->leaves.f64[i] = 1 + draw(9, rank, i, 4);
    if (!real) v->roots.i32[i] = draw(8, rank, i, 4), v->leaves.i32[i] = draw(9, rank, i, 4);
  }
}

static void bcast(PetscSF sf, MPI_Datatype unit, const void *roots, void *leaves, MPI_Op op) {
  OK(PetscSFBcastBegin(sf, unit, roots, leaves, op));
  OK(PetscSFBcastEnd(sf, unit, roots, leaves, op));
}

static void reduce(PetscSF sf, MPI_Datatype unit, const void *leaves, void *roots, MPI_Op op) {
  OK(PetscSFReduceBegin(sf, unit, leaves, roots, op));
  OK(PetscSFReduceEnd(sf, unit, leaves, roots, op));
}

/* After the broadcast, all leaves of a root agree, so even a replacing reduction has one answer. */
static void round_trip(PetscSF sf, MPI_Datatype unit, MPI_Op op, values *v) {
  bcast(sf, unit, &v->roots, &v->leaves, op);
  reduce(sf, unit, &v->leaves, &v->roots, op);
}

static void compare(PetscSF seam, PetscSF basic, MPI_Datatype unit, MPI_Op op, bool real,
                    int carried) {
  values got, expected;
  fill(&got, real), fill(&expected, real);
  assert_carries(carried, round_trip(seam, unit, op, &got));
  assert_carries(0, round_trip(basic, unit, op, &expected));
  assert_memory_equal(&got, &expected, sizeof got);
}

static void assert_works(PetscSF sf, int seed, int carried) {
  PetscSF basic = make_forest(PETSCSFBASIC, seed);
  compare(sf, basic, MPI_DOUBLE, MPI_SUM, true, carried);
  OK(PetscSFDestroy(&basic));
}

static MPI_Datatype run_of(int count, MPI_Datatype element) {
  MPI_Datatype run;
  MPI_Type_contiguous(count, element, &run);
  MPI_Type_commit(&run);
  return run;
}

TEST(named_datatypes_agree_with_basic) {
  PetscSF seam = make_forest(NULL, 1), basic = make_forest(PETSCSFBASIC, 1);
  assert_type(seam, "seam");
  const MPI_Op ops[] = {MPI_REPLACE, MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND,
                        MPI_LOR,     MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
  for (int o = 0; o < COUNT(ops); o++) {
    if (o < 5) compare(seam, basic, MPI_DOUBLE, ops[o], true, 2);
    compare(seam, basic, MPIU_INT, ops[o], false, 2);
    compare(seam, basic, MPI_UNSIGNED_CHAR, ops[o], false, 2);
  }
  compare(seam, basic, MPI_C_DOUBLE_COMPLEX, MPI_SUM, true, 2);
  compare(seam, basic, MPIU_2INT, MPI_MAXLOC, false, 2);
  compare(seam, basic, MPI_2INT, MPI_MINLOC, false, 2);
  compare(seam, basic, MPI_CHAR, MPI_REPLACE, false, 2);
  OK(PetscSFDestroy(&seam));
  OK(PetscSFDestroy(&basic));
}

/* Each round's types are freed, so MPI gives their handles to the next round's. */
TEST(derived_datatypes_agree_with_basic) {
  PetscSF seam = make_forest(NULL, 1);
  for (int round = 0; round < 4; round++) {
    const int real = round % 2, count = 3 + round / 2;
    MPI_Datatype element = real ? MPI_DOUBLE : MPI_INT, run = run_of(count, element), copy, record;
    MPI_Type_dup(run, &copy);
    MPI_Type_create_struct(2, (int[]){1, 3}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_FLOAT, MPI_INT}, &record);
    MPI_Type_commit(&record);
    MPI_Datatype nested = run_of(2, copy), flat = run_of(2 * count, element);
    PetscSF basic = make_forest(PETSCSFBASIC, 1);
    compare(seam, basic, run, MPI_SUM, real, 2);
    compare(seam, basic, copy, MPI_MAX, real, 2);
    compare(seam, basic, record, MPI_REPLACE, real, 2);
    values got, expected;
    fill(&got, real), fill(&expected, real);
    assert_carries(2, round_trip(seam, nested, MPI_SUM, &got));
    round_trip(basic, flat, MPI_SUM, &expected);
    assert_memory_equal(&got, &expected, sizeof got);
    MPI_Datatype all[] = {run, copy, record, nested, flat};
    for (int i = 0; i < COUNT(all); i++) MPI_Type_free(&all[i]);
    OK(PetscSFDestroy(&basic));
  }
  OK(PetscSFDestroy(&seam));
}

static void add_and_count(void *in, void *inout, int *count, MPI_Datatype *unit) {
  (void)unit;
  for (int i = 0; i < *count; i++) ((long *)inout)[i] += ((long *)in)[i] + 1;
}

TEST(what_seam_lacks_is_left_to_basic) {
  PetscSF seam = make_forest(NULL, 1), basic = make_forest(PETSCSFBASIC, 1);
  MPI_Op own;
  MPI_Op_create(add_and_count, true, &own);
  compare(seam, basic, MPI_LONG, own, false, 0);
  compare(seam, basic, MPI_SHORT, MPI_SUM, false, 0);
  compare(seam, basic, MPI_LONG, MPI_SUM, false, 2);
  MPI_Op_free(&own);
  OK(PetscSFDestroy(&seam));
  OK(PetscSFDestroy(&basic));
}

/* The arrays are only said to be on a device, so the copies through the host can be checked here.
 */
static void exchange_in(PetscSF sf, PetscMemType roots, PetscMemType leaves, MPI_Datatype unit,
                        MPI_Op op, values *v, array *fetched) {
  OK(PetscSFBcastWithMemTypeBegin(sf, unit, roots, &v->roots, leaves, &v->leaves, op));
  OK(PetscSFBcastEnd(sf, unit, &v->roots, &v->leaves, op));
  OK(PetscSFReduceWithMemTypeBegin(sf, unit, leaves, &v->leaves, roots, &v->roots, op));
  OK(PetscSFReduceEnd(sf, unit, &v->leaves, &v->roots, op));
  if (op != MPI_SUM || unit == MPI_SHORT) return;
  OK(PetscSFFetchAndOpWithMemTypeBegin(sf, unit, roots, &v->roots, leaves, &v->leaves, leaves,
                                       fetched, op));
  OK(PetscSFFetchAndOpEnd(sf, unit, &v->roots, &v->leaves, fetched, op));
}

TEST(any_array_on_any_rank_may_be_in_device_memory) {
  const PetscMemType host = PETSC_MEMTYPE_HOST;
  const PetscMemType device = PetscDefined(HAVE_DEVICE) ? host : PETSC_MEMTYPE_DEVICE;
  PetscSF sf = make_forest(NULL, 1);
  MPI_Datatype run = run_of(3, MPI_INT);
  const struct {
    MPI_Datatype unit;
    MPI_Op op;
    int carried;
  } cases[] = {{run, MPI_SUM, 3}, {MPI_INT, MPI_REPLACE, 2}, {MPI_SHORT, MPI_SUM, 0}};
  for (int c = 0; c < 4 * COUNT(cases); c++) {
    const int where = (c + rank) % 4;
    values got, expected;
    fill(&got, false), fill(&expected, false);
    array fetched[] = {got.leaves, got.leaves};
    assert_carries(cases[c / 4].carried,
                   exchange_in(sf, where & 1 ? device : host, where & 2 ? device : host,
                               cases[c / 4].unit, cases[c / 4].op, &got, &fetched[0]));
    exchange_in(sf, host, host, cases[c / 4].unit, cases[c / 4].op, &expected, &fetched[1]);
    assert_memory_equal(&got, &expected, sizeof got);
    assert_memory_equal(&fetched[0], &fetched[1], sizeof *fetched);
  }
  MPI_Type_free(&run);
  OK(PetscSFDestroy(&sf));
}

TEST(the_log_counts_the_messages_that_basic_would) {
  const char *types[] = {NULL, PETSCSFBASIC};
  PetscLogDouble counted[2][4];
  for (int k = 0; k < 2; k++) {
    PetscSF sf = make_forest(types[k], 1);
    MPI_Datatype unit = run_of(3, MPI_DOUBLE);
    values v;
    fill(&v, true);
    PetscLogDouble *counters[] = {&petsc_isend_ct, &petsc_isend_len, &petsc_irecv_ct,
                                  &petsc_irecv_len};
    for (int c = 0; c < 4; c++) counted[k][c] = -*counters[c];
    round_trip(sf, unit, MPI_SUM, &v);
    bcast(sf, MPI_INT, &v.roots, &v.leaves, MPI_REPLACE);
    for (int c = 0; c < 4; c++) counted[k][c] += *counters[c];
    MPI_Type_free(&unit);
    OK(PetscSFDestroy(&sf));
  }
  assert_memory_equal(counted[0], counted[1], sizeof counted[0]);
}

TEST(fetch_and_op_hands_out_each_place_once) {
  PetscSF sf = make_forest(NULL, 3), basic = make_forest(PETSCSFBASIC, 3);
  PetscInt counts[ROOTS] = {0}, taken[ROOTS] = {0}, places[SPAN];
  for (int i = 0; i < SPAN; i++) places[i] = 1;
  OK(PetscSFFetchAndOpBegin(sf, MPIU_INT, counts, places, places, MPI_SUM));
  assert_carries(1, OK(PetscSFFetchAndOpEnd(sf, MPIU_INT, counts, places, places, MPI_SUM)));
  for (int i = 0; i < SPAN; i++) places[i] = 1 << places[i];
  reduce(basic, MPIU_INT, places, taken, MPI_SUM);
  for (int r = 0; r < ROOTS; r++) assert_int_equal(taken[r], (1 << counts[r]) - 1);
  OK(PetscSFDestroy(&sf));
  OK(PetscSFDestroy(&basic));
}

TEST(gathers_and_leaf_ranks_agree_with_basic) {
  PetscSF forests[] = {make_forest(NULL, 5), make_forest(PETSCSFBASIC, 5)};
  int gathered[2][MAX_RANKS * LEAVES] = {{0}}, mine[SPAN];
  for (int i = 0; i < SPAN; i++) mine[i] = rank + 1;
  union {
    PetscInt old;
    PetscMPIInt current;
  } count[2] = {{0}, {0}};
  const PetscMPIInt *ranks[2];
  const PetscInt *offsets[2], *roots[2];
  for (int k = 0; k < 2; k++) {
    OK(PetscSFGatherBegin(forests[k], MPI_INT, mine, gathered[k]));
    assert_carries(!k, OK(PetscSFGatherEnd(forests[k], MPI_INT, mine, gathered[k])));
    OK(PetscSFGetLeafRanks(forests[k], (void *)&count[k], &ranks[k], &offsets[k], &roots[k]));
  }
  assert_memory_equal(gathered[0], gathered[1], sizeof gathered[0]);
  const int n = count[1].current;
  assert_int_equal(count[0].current, n);
  assert_memory_equal(ranks[0], ranks[1], n * sizeof(PetscMPIInt));
  assert_memory_equal(offsets[0], offsets[1], (n + 1) * sizeof(PetscInt));
  assert_memory_equal(roots[0], roots[1], offsets[1][n] * sizeof(PetscInt));
  for (int k = 0; k < 2; k++) OK(PetscSFDestroy(&forests[k]));
}

TEST(root_ranks_agree_with_basic) {
  PetscSF forests[] = {make_forest(NULL, 5), make_forest(PETSCSFBASIC, 5)};
  int64_t count[2] = {0}; /* wide enough for any version's integer */
  const PetscMPIInt *ranks[2];
  const PetscInt *offsets[2], *leaves[2], *roots[2];
  for (int k = 0; k < 2; k++)
    OK(PetscSFGetRootRanks(forests[k], (void *)&count[k], &ranks[k], &offsets[k], &leaves[k],
                           &roots[k]));
  const int64_t n = count[1];
  assert_int_equal(count[0], n);
  assert_memory_equal(ranks[0], ranks[1], n * sizeof(PetscMPIInt));
  assert_memory_equal(offsets[0], offsets[1], (n + 1) * sizeof(PetscInt));
  assert_memory_equal(leaves[0], leaves[1], offsets[1][n] * sizeof(PetscInt));
  assert_memory_equal(roots[0], roots[1], offsets[1][n] * sizeof(PetscInt));
  assert_works(forests[0], 5, 2);
  for (int k = 0; k < 2; k++) OK(PetscSFDestroy(&forests[k]));
}

TEST(calls_in_flight_end_in_any_order_and_unused_arrays_may_be_null) {
  enum { CALLS = 5 };
  PetscSF seam = make_forest(NULL, 7), basic = make_forest(PETSCSFBASIC, 7);
  values got[CALLS], expected;
  void *roots[CALLS], *leaves[CALLS];
  for (int c = 0; c < CALLS; c++) {
    fill(&got[c], true);
    roots[c] = rank == 2 ? NULL : &got[c].roots, leaves[c] = rank == 2 ? NULL : &got[c].leaves;
    OK(c % 2 ? PetscSFReduceBegin(seam, MPI_DOUBLE, leaves[c], roots[c], MPI_SUM)
             : PetscSFBcastBegin(seam, MPI_DOUBLE, roots[c], leaves[c], MPI_SUM));
  }
  fill(&expected, true);
  values reduced = expected;
  bcast(basic, MPI_DOUBLE, &expected.roots, &expected.leaves, MPI_SUM);
  reduce(basic, MPI_DOUBLE, &reduced.leaves, &reduced.roots, MPI_SUM);
  for (int i = 0; i < CALLS; i++) {
    const int c = (3 * i + rank) % CALLS;
    OK(c % 2 ? PetscSFReduceEnd(seam, MPI_DOUBLE, leaves[c], roots[c], MPI_SUM)
             : PetscSFBcastEnd(seam, MPI_DOUBLE, roots[c], leaves[c], MPI_SUM));
    assert_memory_equal(&got[c], c % 2 ? &reduced : &expected, sizeof expected);
  }
  OK(PetscSFDestroy(&seam));
  OK(PetscSFDestroy(&basic));
}

TEST(one_array_may_be_both_roots_and_leaves) {
  PetscSF seam = make_forest(NULL, 9), basic = make_forest(PETSCSFBASIC, 9);
  values v;
  fill(&v, true);
  v.leaves = v.roots;
  array both = v.roots;
  bcast(seam, MPI_DOUBLE, &both, &both, MPI_REPLACE);
  bcast(basic, MPI_DOUBLE, &v.roots, &v.leaves, MPI_REPLACE);
  assert_memory_equal(&both, &v.leaves, sizeof both);
  OK(PetscSFDestroy(&seam));
  OK(PetscSFDestroy(&basic));
}

TEST(a_forest_changes_its_graph_and_its_type_and_is_copied) {
  PetscSF sf = make_forest(PETSCSFBASIC, 1), copy = NULL;
  OK(PetscSFSetFromOptions(sf));
  assert_works(sf, 1, 2);
  set_graph(sf, 11);
  assert_works(sf, 11, 2);
  OK(PetscSFDuplicate(sf, PETSCSF_DUPLICATE_GRAPH, &copy));
  OK(PetscSFSetType(sf, PETSCSFBASIC));
  assert_works(sf, 11, 0);
  assert_works(copy, 11, 2);
  OK(PetscSFDestroy(&sf));
  OK(PetscSFDestroy(&copy));
}

TEST(forests_are_destroyed_in_any_order_and_reclaimed) {
  PetscSF forests[5];
  forests[0] = make_forest(NULL, 0);
  const int alive = plans;
  for (int i = 1; i < COUNT(forests); i++) forests[i] = make_forest(NULL, i);
  for (int i = 0; i < 4 * COUNT(forests); i++) {
    OK(PetscSFDestroy(&forests[(i + rank) % COUNT(forests)]));
    PetscSF brief = make_forest(NULL, i);
    assert_works(brief, i, 2);
    OK(PetscSFDestroy(&brief));
  }
  forests[0] = make_forest(NULL, 0);
  assert_int_equal(plans, alive);
  assert_int_equal(contexts, 1);
  OK(PetscObjectRegisterDestroy((PetscObject)forests[0])); /* in PetscFinalize */
}

TEST(a_set_up_does_no_more_with_many_forests_alive) {
  enum { ALIVE = 100 }; /* -malloc_debug walks the whole heap in each allocation */
  PetscSF forests[ALIVE];
  int work[2];
  for (int i = 0; i < ALIVE; i++) {
    const int compared = comparisons, reduced = reduced_values;
    forests[i] = make_forest(NULL, i);
    if (i > 0) assert_int_equal(comparisons, compared);
    work[i > 1] = reduced_values - reduced;
    if (i > 1) assert_int_equal(work[1], work[0]);
  }
  assert_works(forests[ALIVE / 2], ALIVE / 2, 2);
  for (int i = 0; i < ALIVE; i++) OK(PetscSFDestroy(&forests[rank % 2 ? ALIVE - 1 - i : i]));
}

TEST(a_context_goes_after_its_last_forest) {
  for (int first = 0; first < size; first++) {
    MPI_Comm rotated;
    PetscSF sf;
    MPI_Comm_split(PETSC_COMM_WORLD, 0, (rank + first) % size, &rotated);
    OK(PetscSFCreate(rotated, &sf) || PetscSFSetFromOptions(sf));
    set_graph(sf, first);
    OK(PetscSFSetUp(sf) || PetscSFDestroy(&sf));
    MPI_Comm_free(&rotated);
    assert_int_equal(contexts, first == 0 ? 1 : 2);
  }
  PetscSF sf = make_forest(NULL, 1);
  assert_works(sf, 1, 2);
  assert_int_equal(contexts, 1);
  OK(PetscSFDestroy(&sf));
}

static char last_error[1024];

static PetscErrorCode note_error(MPI_Comm comm, int line, const char *function, const char *file,
                                 PetscErrorCode code, PetscErrorType type, const char *text,
                                 void *context) {
  (void)comm, (void)line, (void)function, (void)file, (void)context;
  if (type == PETSC_ERROR_INITIAL) (void)snprintf(last_error, sizeof last_error, "%s", text);
  return code;
}

#define assert_refused(call, text)                                                                 \
  (assert_int_not_equal(call, 0), assert_non_null(strstr(last_error, text)))

TEST(faults_become_petsc_errors_and_the_forest_recovers) {
  PetscSF sf = make_forest(NULL, 1);
  values v;
  fill(&v, true);
  OK(PetscPushErrorHandler(note_error, NULL));
  assert_refused(PetscSFBcastEnd(sf, MPI_INT, &v.roots, &v.leaves, MPI_SUM), "No such operation");
  OK(PetscSFSetGraph(sf, 1, rank == size - 1, NULL, PETSC_COPY_VALUES, &(PetscSFNode){0, 900},
                     PETSC_COPY_VALUES));
  assert_refused(PetscSFSetUp(sf), "root 900");
  set_graph(sf, 1);
  OK(PetscOptionsSetValue(NULL, "-sf_seam_options", "transport=pigeon"));
  assert_refused(PetscSFSetUp(sf), "pigeon");
  OK(PetscOptionsClearValue(NULL, "-sf_seam_options"));
  OK(PetscPopErrorHandler());
  assert_works(sf, 1, 2);
  OK(PetscSFDestroy(&sf));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      LISTED(named_datatypes_agree_with_basic),
      LISTED(derived_datatypes_agree_with_basic),
      LISTED(what_seam_lacks_is_left_to_basic),
      LISTED(any_array_on_any_rank_may_be_in_device_memory),
      LISTED(root_ranks_agree_with_basic),
      LISTED(the_log_counts_the_messages_that_basic_would),
      LISTED(fetch_and_op_hands_out_each_place_once),
      LISTED(gathers_and_leaf_ranks_agree_with_basic),
      LISTED(calls_in_flight_end_in_any_order_and_unused_arrays_may_be_null),
      LISTED(one_array_may_be_both_roots_and_leaves),
      LISTED(a_forest_changes_its_graph_and_its_type_and_is_copied),
      LISTED(forests_are_destroyed_in_any_order_and_reclaimed),
      LISTED(a_set_up_does_no_more_with_many_forests_alive),
      LISTED(a_context_goes_after_its_last_forest),
      LISTED(faults_become_petsc_errors_and_the_forest_recovers)};
  /* PETSc closes its plug-ins each time that it ends, while MPI goes on. */
  MPI_Init(&argc, &argv);
  for (int count = COUNT(tests); count > 0; count = count > 1) {
    OK(PetscInitialize(&argc, &argv, NULL, NULL));
    run_suite(tests, count);
    OK(PetscFinalize());
  }
  MPI_Finalize();
  assert_true(plans == 0 && contexts == 0);
  return EXIT_SUCCESS;
}
