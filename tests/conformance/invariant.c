/* SEAM_SUM_INVARIANT gives one rank's bits on any number of ranks, partition and listing order.
 * (Its error bound is checked with the rest of the table.) */
#include "subject.h"

enum { TERMS = 900, GROUPS = 200, COMPONENTS = 2, WIDEST = 16 * COMPONENTS };

static const seam_type types[] = {SEAM_F64,     SEAM_F32,     SEAM_F16,         SEAM_BF16,
                                  SEAM_F8_E4M3, SEAM_F8_E5M2, SEAM_COMPLEX_F32, SEAM_COMPLEX_F64};
enum { FIELDS = 2 * COUNT(types) };

/* Groups of 1 to about 60 terms. */
static int64_t group_of(int term) {
  uint64_t state = term;
  return oracle_below(&state, 1 + oracle_below(&state, GROUPS));
}

/* Half the fields have extremes, which may overflow. In the rest some terms cancel exactly. */
static void fill(const seam_field *field, int k, int entry, int term) {
  for (int c = 0; c < COMPONENTS; c++) {
    bool extremes = k >= COUNT(types), cancels = !extremes && term % 2;
    uint8_t *value = oracle_at(field, entry, c);
    uint64_t seed = oracle_mix(cancels ? (uint64_t)group_of(term) : (uint64_t)term + GROUPS, c);
    oracle_generate(field, SEAM_SUM, extremes && term % 4 == 0, seed, value);
    if (cancels && term % 4 == 1) value[oracle_size(field) - 1] ^= 0x80;
  }
}

typedef struct {
  int n, terms[TERMS];
  seam_field fields[FIELDS];
} share;

static void free_fields(seam_field *fields) {
  for (int k = 0; k < FIELDS; k++) free(fields[k].data);
}

static void new_fields(seam_field *fields, int entries) {
  for (int k = 0; k < FIELDS; k++)
    fields[k] = (seam_field){.data = oracle_alloc(entries, WIDEST),
                             .type = types[k % COUNT(types)],
                             .components = COMPONENTS};
}

/* Deals the terms, in random order, to the first `nranks` ranks. */
static share deal(int rank, int nranks, uint64_t seed) {
  share s = {0};
  new_fields(s.fields, TERMS);
  int *order = shuffled(TERMS, seed);
  for (int i = 0; i < TERMS; i++) {
    if (oracle_below(&seed, nranks) != rank) continue;
    for (int k = 0; k < FIELDS; k++) fill(&s.fields[k], k, s.n, order[i]);
    s.terms[s.n++] = order[i];
  }
  free(order);
  return s;
}

static void copy_or_compare(seam_field *sums, int64_t group, const seam_field *from, int64_t entry,
                            bool copy) {
  for (int k = 0; k < FIELDS; k++) {
    for (int c = 0; c < COMPONENTS; c++) {
      void *sum = oracle_at(&sums[k], group, c), *got = oracle_at(&from[k], entry, c);
      if (copy) memcpy(sum, got, oracle_size(&sums[k]));
      if (!oracle_equal(&sums[k], sum, got))
        fail_msg("field %d (%s) of group %d", k, seam_type_name(sums[k].type), (int)group);
    }
  }
}

typedef void summer(seam_ctx *ctx, const char *options, int rank, int nranks, share *s,
                    seam_field *sums, bool record);

static void by_gather_scatter(seam_ctx *ctx, const char *options, int rank, int nranks, share *s,
                              seam_field *sums, bool record) {
  (void)rank, (void)nranks;
  pattern p = blank_ids(s->n);
  for (int i = 0; i < s->n; i++) p.ids[i] = group_of(s->terms[i]);
  seam_gs *gs = make_plan(ctx, &p, options);
  assert_ok(seam_gs_apply(gs, SEAM_SUM_INVARIANT, 1, s->fields, NULL));
  assert_ok(seam_gs_apply(gs, SEAM_SUM_INVARIANT, FIELDS - 1, s->fields + 1, NULL));
  for (int i = 0; i < s->n; i++) copy_or_compare(sums, p.ids[i], s->fields, i, record);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

static void by_reduction(seam_ctx *ctx, const char *options, int rank, int nranks, share *s,
                         seam_field *sums, bool record) {
  pattern p = blank_forest(GROUPS, s->n);
  for (int i = 0; i < s->n; i++)
    p.roots[i] = (seam_remote){(int32_t)(group_of(s->terms[i]) % nranks), group_of(s->terms[i])};
  seam_field roots[FIELDS];
  new_fields(roots, GROUPS);
  for (int i = 0; i < GROUPS * FIELDS; i++)
    fill(&roots[i % FIELDS], i % FIELDS, i / FIELDS, TERMS + 2 * (i / FIELDS));
  seam_sf *sf = make_plan(ctx, &p, options);
  assert_ok(seam_sf_reduce(sf, SEAM_SUM_INVARIANT, FIELDS, s->fields, roots, NULL));
  for (int g = rank; rank < nranks && g < GROUPS; g += nranks)
    copy_or_compare(sums, g, roots, g, record);
  destroy_plan(&p, sf);
  free_fields(roots);
  free_pattern(&p);
}

static void check_partitions(summer *sum) {
  seam_field sums[FIELDS];
  new_fields(sums, GROUPS);
  seam_ctx *alone;
  assert_ok(seam_ctx_create(MPI_COMM_SELF, "isa=generic", &alone));
  share all = deal(0, 1, 0);
  sum(alone, NULL, 0, 1, &all, sums, true);
  free_fields(all.fields);
  assert_ok(seam_ctx_destroy(&alone));

  int round = 0;
  FOR_EACH_SETTING(s, EVERYTHING) {
    int nranks = world_size - round++ % world_size;
    trying("a partition over %d ranks", nranks);
    share mine = deal(world_rank, nranks, round);
    sum(s->ctx, s->options, world_rank, nranks, &mine, sums, false);
    free_fields(mine.fields);
  }
  free_fields(sums);
}

TEST(the_invariant_sum_ignores_the_partition) { check_partitions(by_gather_scatter); }
TEST(the_invariant_reduction_ignores_the_partition) { check_partitions(by_reduction); }
