/* Seam agrees with PetscSF wherever PetscSF's result is defined: on values whose sums and products
 * are exact in any order, and without repeated leaf positions. */
#include "subject.h"

#include <petscsf.h>

#define assert_petsc(call) assert_int_equal(call, 0)

enum { COMPONENTS = 3, ROOM = 1000 };

typedef struct {
  seam_op op;
  MPI_Op mpi;
} operation;

typedef struct {
  pattern pattern;
  seam_sf *seam;
  PetscSF petsc;
} both_forests;

static both_forests make_both(pattern p) {
  both_forests t = {p, make_plan(default_context(), &p, NULL), NULL};
  PetscInt leaves[ROOM];
  PetscSFNode roots[ROOM];
  assert_true(leaf_span(&p) <= ROOM && p.nroots <= ROOM);
  for (int64_t i = 0; i < p.n; i++) {
    leaves[i] = (PetscInt)(p.leaves ? p.leaves[i] : i);
    roots[i] = (PetscSFNode){p.roots[i].rank, (PetscInt)p.roots[i].index};
  }
  assert_petsc(PetscSFCreate(MPI_COMM_WORLD, &t.petsc));
  assert_petsc(
      PetscSFSetGraph(t.petsc, p.nroots, p.n, leaves, PETSC_COPY_VALUES, roots, PETSC_COPY_VALUES));
  assert_petsc(PetscSFSetRankOrder(t.petsc, PETSC_TRUE));
  return t;
}

static void free_both(both_forests *t) {
  assert_petsc(PetscSFDestroy(&t->petsc));
  destroy_plan(&t->pattern, t->seam);
  free_pattern(&t->pattern);
}

/* The same values twice: [0] for Seam and [1] for PETSc. */
typedef struct {
  seam_field of[2];
} arrays;

static arrays make_arrays(seam_type type, int components, seam_op op, uint64_t seed) {
  static const double exact[] = {1, -1, 2, 0.5, -2};
  seam_field field = {.type = type, .components = components};
  arrays a = {{field, field}};
  for (int k = 0; k < 2; k++) {
    uint64_t state = rank_seed(seed);
    a.of[k].data = oracle_alloc((int64_t)ROOM * components, oracle_size(&field));
    for (int i = 0; i < ROOM * components; i++) {
      void *value = oracle_at(&a.of[k], i / components, i % components);
      if (type == SEAM_F64)
        *(double *)value = exact[oracle_below(&state, COUNT(exact))];
      else
        oracle_generate(&field, op, false, oracle_random(&state), value);
    }
  }
  return a;
}

static void compare_and_free(arrays a) {
  assert_memory_equal(a.of[0].data, a.of[1].data,
                      (size_t)ROOM * a.of[0].components * oracle_size(a.of));
  free(a.of[0].data);
  free(a.of[1].data);
}

static void compare_exchanges(const both_forests *t, seam_type type, MPI_Datatype scalar,
                              int components, operation o) {
  trying("%s of %d %s", seam_op_name(o.op), components, seam_type_name(type));
  MPI_Datatype unit = scalar;
  if (components > 1) MPI_Type_contiguous(components, scalar, &unit), MPI_Type_commit(&unit);
  arrays roots = make_arrays(type, components, o.op, 1);
  arrays leaves = make_arrays(type, components, o.op, 2);
  assert_ok(seam_sf_bcast(t->seam, o.op, 1, roots.of, leaves.of, NULL));
  assert_petsc(PetscSFBcastBegin(t->petsc, unit, roots.of[1].data, leaves.of[1].data, o.mpi));
  assert_petsc(PetscSFBcastEnd(t->petsc, unit, roots.of[1].data, leaves.of[1].data, o.mpi));
  /* After a replacing broadcast a root's leaves are equal, so it does not matter which one wins. */
  if (o.op != SEAM_REPLACE) {
    compare_and_free(leaves);
    leaves = make_arrays(type, components, o.op, 3);
  }
  compare_and_free(roots);
  roots = make_arrays(type, components, o.op, 4);
  assert_ok(seam_sf_reduce(t->seam, o.op, 1, leaves.of, roots.of, NULL));
  assert_petsc(PetscSFReduceBegin(t->petsc, unit, leaves.of[1].data, roots.of[1].data, o.mpi));
  assert_petsc(PetscSFReduceEnd(t->petsc, unit, leaves.of[1].data, roots.of[1].data, o.mpi));
  compare_and_free(roots);
  compare_and_free(leaves);
  if (components > 1) MPI_Type_free(&unit);
}

static void compare_table(pattern p) {
  const operation operations[] = {
      {SEAM_REPLACE, MPI_REPLACE}, {SEAM_SUM, MPI_SUM},   {SEAM_PROD, MPI_PROD},
      {SEAM_MIN, MPI_MIN},         {SEAM_MAX, MPI_MAX},   {SEAM_LAND, MPI_LAND},
      {SEAM_LOR, MPI_LOR},         {SEAM_LXOR, MPI_LXOR}, {SEAM_BAND, MPI_BAND},
      {SEAM_BOR, MPI_BOR},         {SEAM_BXOR, MPI_BXOR}, {SEAM_MINLOC, MPI_MINLOC},
      {SEAM_MAXLOC, MPI_MAXLOC}};
  const struct {
    MPI_Datatype mpi;
    seam_type type;
    int components;
  } units[] = {{MPI_DOUBLE, SEAM_F64, 1},     {MPI_DOUBLE, SEAM_F64, COMPONENTS},
               {MPI_INT, SEAM_I32, 1},        {MPI_INT, SEAM_I32, COMPONENTS},
               {MPI_SIGNED_CHAR, SEAM_I8, 1}, {MPI_UNSIGNED_CHAR, SEAM_U8, 1},
               {MPI_2INT, SEAM_I32_I32, 1}};
  both_forests t = make_both(p);
  for (int u = 0; u < COUNT(units); u++)
    for (int k = 0; k < COUNT(operations); k++)
      if (oracle_legal(units[u].type, operations[k].op))
        compare_exchanges(&t, units[u].type, units[u].mpi, units[u].components, operations[k]);
  free_both(&t);
}

/* The order of a root's leaves is PETSc's own, so only a sum over them is compared: with leaves of
 * one, the fetched values are the old root plus 0, 1, 2 and so on. */
static void compare_fetches(const both_forests *t) {
  arrays roots = make_arrays(SEAM_I32, 1, SEAM_SUM, 1), fetched = make_arrays(SEAM_I32, 1, 0, 2);
  int ones[ROOM];
  for (int i = 0; i < ROOM; i++) ones[i] = 1;
  assert_ok(seam_sf_fetch_and_op(t->seam, SEAM_SUM, 1,
                                 &(seam_field){.data = ones, .type = SEAM_I32}, roots.of,
                                 fetched.of, NULL));
  void *root = roots.of[1].data, *update = fetched.of[1].data;
  assert_petsc(PetscSFFetchAndOpBegin(t->petsc, MPI_INT, root, ones, update, MPI_SUM));
  assert_petsc(PetscSFFetchAndOpEnd(t->petsc, MPI_INT, root, ones, update, MPI_SUM));
  assert_memory_equal(roots.of[0].data, root, sizeof ones);
  for (int k = 0; k < 2; k++) {
    assert_ok(seam_sf_reduce(t->seam, SEAM_SUM, 1, &fetched.of[k], &roots.of[k], NULL));
    free(fetched.of[k].data);
  }
  compare_and_free(roots);
}

static int ascending(const void *a, const void *b) {
  return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void compare_degrees_and_gathers(const both_forests *t) {
  int64_t degrees[ROOM];
  const PetscInt *petsc_degrees;
  assert_ok(seam_sf_degrees(t->seam, degrees));
  assert_petsc(PetscSFComputeDegreeBegin(t->petsc, &petsc_degrees));
  assert_petsc(PetscSFComputeDegreeEnd(t->petsc, &petsc_degrees));
  arrays leaves = make_arrays(SEAM_I32, 1, SEAM_SUM, 1), gathered = make_arrays(SEAM_I32, 1, 0, 2);
  int *ours = gathered.of[0].data, *theirs = gathered.of[1].data;
  assert_ok(seam_sf_gather(t->seam, 1, leaves.of, gathered.of, NULL));
  assert_petsc(PetscSFGatherBegin(t->petsc, MPI_INT, leaves.of[1].data, theirs));
  assert_petsc(PetscSFGatherEnd(t->petsc, MPI_INT, leaves.of[1].data, theirs));
  for (int64_t root = 0, first = 0; root < t->pattern.nroots; first += degrees[root++]) {
    assert_int_equal(degrees[root], petsc_degrees[root]);
    qsort(ours + first, degrees[root], sizeof *ours, ascending);
    qsort(theirs + first, degrees[root], sizeof *ours, ascending);
  }
  compare_and_free(gathered);
  compare_and_free(leaves);
}

/* PETSc sorts the leaves by position, so the graphs are compared position by position. Destroys
 * both. */
static void compare_graphs(seam_sf *ours, PetscSF theirs) {
  int64_t nroots, nleaves, leaves[ROOM];
  seam_remote roots[ROOM];
  PetscInt petsc_nroots, petsc_nleaves;
  const PetscInt *petsc_leaves;
  const PetscSFNode *petsc_roots;
  assert_ok(seam_sf_graph(ours, &nroots, &nleaves, leaves, roots));
  assert_petsc(PetscSFGetGraph(theirs, &petsc_nroots, &petsc_nleaves, &petsc_leaves, &petsc_roots));
  assert_int_equal(nroots, petsc_nroots);
  assert_int_equal(nleaves, petsc_nleaves);
  int64_t keys[2][ROOM] = {{0}};
  for (int64_t i = 0; i < nleaves; i++) {
    keys[0][leaves[i]] = 1 + roots[i].index * world_size + roots[i].rank;
    keys[1][petsc_leaves ? petsc_leaves[i] : i] =
        1 + (int64_t)petsc_roots[i].index * world_size + petsc_roots[i].rank;
  }
  assert_memory_equal(keys[0], keys[1], sizeof *keys);
  assert_ok(seam_sf_destroy(&ours));
  assert_petsc(PetscSFDestroy(&theirs));
}

static void compare_restrictions(const both_forests *t, uint64_t seed) {
  bool roots[ROOM], leaves[ROOM];
  PetscInt selected[ROOM], count = 0;
  uint64_t state = rank_seed(seed);
  for (int i = 0; i < ROOM; i++)
    roots[i] = oracle_below(&state, 3), leaves[i] = oracle_below(&state, 3);
  for (int r = 0; r < t->pattern.nroots; r++)
    if (roots[r]) selected[count++] = r;
  PetscSF by_roots, by_both;
  assert_petsc(PetscSFCreateEmbeddedRootSF(t->petsc, count, selected, &by_roots));
  /* PETSc selects leaves by their number, and not by their position. */
  PetscInt nleaves;
  const PetscInt *positions;
  assert_petsc(PetscSFGetGraph(by_roots, NULL, &nleaves, &positions, NULL));
  count = 0;
  for (int i = 0; i < nleaves; i++)
    if (leaves[positions ? positions[i] : i]) selected[count++] = i;
  assert_petsc(PetscSFCreateEmbeddedLeafSF(by_roots, count, selected, &by_both));
  seam_sf *part;
  assert_ok(seam_sf_restrict(t->seam, roots, NULL, NULL, &part));
  compare_graphs(part, by_roots);
  assert_ok(seam_sf_restrict(t->seam, roots, leaves, NULL, &part));
  compare_graphs(part, by_both);
}

static void compare_derived_forests(uint64_t seed) {
  trying("deriving forests with seed %d", (int)seed);
  both_forests a = make_both(random_forest(seed, 40, 50, seed % 3));
  both_forests b = make_both(random_forest(seed + 100, 20 + 10 * (int64_t)seed, 70, seed / 3 % 3));
  both_forests pairs = make_both(one_to_one_forest(seed, 60, seed % 3));
  seam_sf *ours;
  PetscSF theirs;
  assert_ok(seam_sf_compose(a.seam, b.seam, NULL, &ours));
  assert_petsc(PetscSFCompose(a.petsc, b.petsc, &theirs));
  compare_graphs(ours, theirs);
  assert_ok(seam_sf_invert(pairs.seam, NULL, &ours));
  assert_petsc(PetscSFCreateInverseSF(pairs.petsc, &theirs));
  compare_graphs(ours, theirs);
  compare_restrictions(&b, seed);
  free_both(&a);
  free_both(&b);
  free_both(&pairs);
}

static pattern sample(int which) {
  return which == REPEATED_LEAVES ? halo_forest(6, 5, 3, 1, 2)
                                  : random_forest(which, 60, 90, which);
}

TEST(forests_agree_with_petsc) {
  assert_petsc(PetscOptionsSetValue(NULL, "-no_signal_handler", NULL));
  assert_petsc(PetscInitializeNoArguments());
  for (int which = 0; which < 4; which++) {
    compare_table(sample(which));
    both_forests t = make_both(sample(which));
    trying("fetching on forest %d", which);
    compare_fetches(&t);
    trying("gathering on forest %d", which);
    compare_degrees_and_gathers(&t);
    free_both(&t);
  }
  for (uint64_t seed = 0; seed < 12; seed++) compare_derived_forests(seed);
  assert_petsc(PetscFinalize());
}
