/* Every instruction set's kernels give the oracle's bits, on maps of every form. */
#include "float_modes.h"
#include "kernel/builder.h"
#include "kernel/copies.h"
#include "kernel/kernel.h"
#include "mesh.h"
#include "oracle.h"

#include <math.h>
#include <stdio.h>

enum { MOST_TERMS = 256, LARGEST_VALUE = 16 };

/* Groups as they were given to the compiler: the two counts, the sources, the entries. */
typedef struct {
  const char *name;
  fold_map map;
  words groups;
  uint32_t nsources, nentries; /* the arrays' lengths */
} subject;

// NOLINTBEGIN(bugprone-macro-parentheses): `step` is declared
#define FOR_EACH_STEP(step, map)                                                                   \
  for (const fold_step *step = section_start(map, 0); step < section_start(map, (map)->nsections); \
       step = step_after(step))
// NOLINTEND(bugprone-macro-parentheses)

static int passed, failed;
static bool form_seen[FORM_COUNT];

static void record(bool ok, const char *what) {
  ++*(ok ? &passed : &failed);
  if (!ok) printf("FAILED: %s\n", what);
}

static void *generate(seam_field *f, uint32_t count, seam_op op, uint64_t seed) {
  f->data = oracle_alloc((int64_t)count * f->components, oracle_size(f));
  for (uint32_t i = 0; i < count; i++)
    for (int c = 0; c < f->components; c++)
      oracle_generate(f, op, i % 5 == 0, oracle_mix(seed, i * 8 + (uint32_t)c), oracle_at(f, i, c));
  return f->data;
}

static void expect_group(fold_mode mode, seam_op op, const uint32_t *group, int c,
                         const seam_field *sources, const seam_field *entries,
                         const seam_field bounds[2]) {
  _Alignas(LARGEST_VALUE) char terms[MOST_TERMS * LARGEST_VALUE];
  int ranks[MOST_TERMS], count = 0;
  const size_t size = oracle_size(entries);
  const uint32_t *written = group + 2 + group[0];
  for (int turn = 0; turn < 2; turn++) {
    const bool own = turn == (mode == FOLD_MERGE_BEHIND);
    for (uint32_t j = 0; j < (own ? mode == FOLD_ASSIGN ? 0 : group[1] : group[0]); j++) {
      memcpy(terms + size * (size_t)count,
             own ? oracle_at(entries, written[j], c) : oracle_at(sources, group[2 + j], c), size);
      ranks[count++] = mode == FOLD_CHAIN ? 0 : turn;
    }
  }
  for (uint32_t j = 0; j < group[1]; j++)
    oracle_fold(entries, op, count, ranks, terms, oracle_at(&bounds[0], written[j], c),
                oracle_at(&bounds[1], written[j], c));
}

static bool compares(seam_op op) {
  return op == SEAM_MIN || op == SEAM_MAX || op == SEAM_MINLOC || op == SEAM_MAXLOC;
}

/* Comparisons must be exact even where subnormals count as zero. They must raise no flag, nor may
 * a run without `bounds`, whose results are not checked. */
static bool run_and_compare(const subject *s, isa_id isa, seam_op op, const seam_field *sources,
                            const seam_field *entries, const seam_field *bounds) {
  const size_t size = oracle_size(entries), step = size * (size_t)entries->components;
  seam_field result = *entries;
  result.data = memcpy(oracle_alloc(s->nentries, step), entries->data, s->nentries * step);
  const kernel k = kernel_select(isa, op, entries->type, (uint32_t)size);
  feclearexcept(FE_ALL_EXCEPT);
  flush_subnormals(compares(op));
  /* Backwards, since sections must not depend on each other. */
  for (size_t i = s->map.nsections; i-- > 0;)
    kernel_run(&k, &s->map, i, i + 1, 1,
               &(fold_operands){.sources = {sources->data, step, entries->type},
                                .entries = {result.data, step, entries->type},
                                .width = k.lanes * (size_t)entries->components});
  flush_subnormals(false);
  bool right = (bounds && !compares(op)) || !fetestexcept(TRAPPED_FLAGS);
  for (size_t at = 0; bounds && right && at < s->nentries * step; at += size)
    right = oracle_between(entries, (char *)bounds[0].data + at, (char *)result.data + at,
                           (char *)bounds[1].data + at);
  free(result.data);
  return right;
}

static void check_isas(const subject *s, seam_op op, const seam_field *sources,
                       const seam_field *entries, const seam_field *bounds) {
  for (isa_id isa = ISA_GENERIC; isa < ISA_COUNT; isa++) {
    if (isa_unavailable_reason(isa)) continue;
    char what[200];
    (void)snprintf(what, sizeof what, "%s: %s of %d %s on %s%s", s->name, op_name(op),
                   entries->components, type_name(entries->type),
                   option_table[OPTION_ISA].words[isa], bounds ? "" : ", with quiet NaNs");
    record(run_and_compare(s, isa, op, sources, entries, bounds), what);
  }
}

static void fill_with_some_nans(const seam_field *f, uint32_t count) {
  for (uint32_t i = 0; i < count * (uint32_t)f->components; i++)
    oracle_store_real(f->type, oracle_mix(i, 0) % 8 ? 1 : NAN,
                      (char *)f->data + i * oracle_size(f));
}

static void check(const subject *s, seam_type type, seam_op op, int components) {
  seam_field sources = {.type = type, .components = components, .size = 12};
  seam_field entries = sources, bounds[2] = {sources, sources};
  void *arrays[] = {generate(&sources, s->nsources, op, 1), generate(&entries, s->nentries, op, 2),
                    generate(&bounds[0], s->nentries, op, 2),
                    generate(&bounds[1], s->nentries, op, 2)};
  for (const uint32_t *g = s->groups.at; g < s->groups.at + s->groups.count; g += 2 + g[0] + g[1])
    for (int c = 0; c < components; c++)
      expect_group(s->map.mode, op, g, c, &sources, &entries, bounds);
  check_isas(s, op, &sources, &entries, bounds);
  if (type == SEAM_F64 || type == SEAM_F32) {
    fill_with_some_nans(&sources, s->nsources);
    fill_with_some_nans(&entries, s->nentries);
    check_isas(s, op, &sources, &entries, NULL);
  }
  for (size_t i = 0; i < COUNT_OF(arrays); i++) free(arrays[i]);
}

/* Checks the pairs up to `last_type`, or the f64 sum alone if that is 0, and frees the subject. */
static void check_table(subject *s, seam_type last_type, int most_components) {
  FOR_EACH_STEP(step, &s->map) form_seen[step->form] = form_seen[step->general_form] = true;
  for (int components = 1; components <= most_components; components = 2 * components + 1) {
    if (last_type == 0) check(s, SEAM_F64, SEAM_SUM, components);
    for (seam_type type = SEAM_F64; type <= last_type; type++)
      for (seam_op op = SEAM_SUM; op <= ORACLE_LAST_OP; op++)
        if (oracle_legal(type, op)) check(s, type, op, components);
  }
  fold_map_free(&s->map);
  words_free(&s->groups);
}

static subject compile_mesh(const char *spec, int order) {
  mesh m;
  mesh_points points;
  mesh_error error;
  if (!mesh_open(spec, &m, &error) || !mesh_number(&m, order, 0, 1, &points, &error)) abort();
  subject s = {.name = spec, .nentries = (uint32_t)points.n};
  chains c = {s.nentries, oracle_alloc(points.n, 4), oracle_alloc(points.n, 4)};
  uint32_t *latest = oracle_alloc(points.id_limit, sizeof *latest);
  for (uint32_t i = 0; i < c.n; i++) {
    uint32_t *seen = &latest[points.ids[i]];
    c.previous[i] = *seen - 1;
    c.copies[i] = *seen ? c.copies[*seen - 1] + 1 : 1;
    if (*seen) c.copies[*seen - 1] = 0;
    *seen = i + 1;
  }
  for (uint32_t last = 0; last < c.n; last++) {
    if (c.copies[last] < 2) continue;
    words_append(&s.groups, (uint32_t[]){0, c.copies[last]}, 2);
    chain_append(&c, last, &s.groups);
  }
  if (fold_compile_copies(&c, &s.map) != SEAM_OK) abort();
  free(latest);
  free(c.copies);
  free(c.previous);
  mesh_points_free(&points);
  mesh_free(&m);
  return s;
}

/* 83 groups of one shape. Bit 0 of `scattered` scatters the sources and bit 1 the entries; with
 * bit 2 the entries form rows, and with bit 3 they descend. */
static void add_batch(subject *s, fold_builder *b, uint32_t nsources, uint32_t nentries,
                      int scattered) {
  enum { COUNT = 83, PRIME = 89 };
  for (uint32_t g = 0; g < COUNT; g++) {
    const uint32_t shuffled = (g + 1) * (g + 1) * (g + 1) % PRIME;
    const size_t first = s->groups.count + 2;
    words_append(&s->groups, (uint32_t[]){nsources, nentries}, 2);
    for (uint32_t j = 0; j < nsources; j++)
      words_push(&s->groups, j * PRIME + (scattered & 1 ? shuffled : g));
    const uint32_t entry = scattered & 2   ? shuffled
                           : scattered & 4 ? g % 8 * 11 + g / 8
                           : scattered & 8 ? COUNT - g
                                           : g;
    for (uint32_t j = 0; j < nentries; j++) words_push(&s->groups, s->nentries + j * PRIME + entry);
    const uint32_t terms = nsources + (b->mode == FOLD_ASSIGN ? 0 : nentries);
    words_append(fold_builder_group(b, nsources, nentries, terms), s->groups.at + first,
                 nsources + nentries);
  }
  fold_builder_end_tile(b, 0, 0);
  s->nsources = GREATER(s->nsources, nsources * PRIME);
  s->nentries += nentries * PRIME;
}

static subject compile_shapes(const char *name, fold_mode mode, bool swept) {
  static const uint32_t batches[][3] = {
      {1, 1, 0}, {1, 1, 1}, {1, 1, 2}, {1, 1, 3}, {1, 1, 4}, {2, 1, 1}, {2, 1, 3}, {3, 1, 1},
      {3, 1, 3}, {4, 1, 1}, {4, 1, 3}, {1, 2, 2}, {1, 3, 2}, {1, 4, 2}, {0, 1, 0}, {11, 1, 1},
      {2, 2, 3}, {4, 4, 3}, {1, 7, 2}, {8, 1, 3}, {1, 5, 2}, {6, 1, 3}, {1, 1, 8}};
  subject s = {.name = name};
  fold_builder b = {.mode = mode, .tiling = swept ? TILED_BY_CALLER : TILED_BY_SIZE};
  for (size_t i = 0; i < COUNT_OF(batches); i++)
    add_batch(&s, &b, batches[i][0], batches[i][1], (int)batches[i][2]);
  if (fold_builder_finish(&b, &s.map) != SEAM_OK) abort();
  return s;
}

/* Pairs in rows that start anywhere. Only rows that are long enough, and together many enough, may
 * lose their indices. */
static void check_runs(fold_mode mode) {
  static const struct {
    uint32_t rows, length;
    int32_t stride;
    bool is_run;
  } parts[] = {{1, 5, 1, false},   {1, 9000, 1, true}, {70, 6, 1, true},
               {900, 7, -3, true}, {1, 5000, 2, true}, {3, 9, 1, false},
               {1, 300, 1, true},  {50, 3, 1, false},  {1, 130, 32768, false}};
  subject s = {.name = "runs"};
  words sources = {0}, entries = {0};
  size_t listed = 0;
  for (size_t p = 0; p < COUNT_OF(parts); p++)
    for (uint32_t row = 0; row < parts[p].rows; row++) {
      const uint32_t length = parts[p].length, span = length * (uint32_t)abs(parts[p].stride);
      const uint32_t first = (uint32_t)(oracle_mix(p, row) % 500) + (parts[p].stride < 0) * span;
      s.nsources = GREATER(s.nsources, first + span);
      s.nentries += 5 + row % 3;
      for (uint32_t i = 0; i < length; i++) {
        const uint32_t group[] = {1, 1, first + i * (uint32_t)parts[p].stride, s.nentries++};
        words_append(&s.groups, group, COUNT_OF(group));
        words_push(&sources, group[2]);
        words_push(&entries, group[3]);
      }
      listed += parts[p].is_run ? 0 : length;
    }
  fold_builder b = {.mode = mode};
  fold_builder_pairs(&b, sources.count, sources.at, entries.at);
  if (fold_builder_finish(&b, &s.map) != SEAM_OK) abort();
  FOR_EACH_STEP(step, &s.map) listed -= step->kind < STEP_ALIGNED ? step->count : 0;
  record(listed == 0, "exactly the runs lose their indices");
  check(&s, SEAM_U8, SEAM_BXOR, 1);
  check(&s, SEAM_U8, SEAM_REPLACE, 1);
  check(&s, SEAM_U8, SEAM_MAX, 2);
  fold_map_free(&s.map);
  words_free(&s.groups);
  words_free(&sources);
  words_free(&entries);
}

static void check_meshes(void) {
  for (int order = 1; order <= 12; order++) {
    const char *const specs[] = {"box:3x2x2", "turned:3x3x2", "unstructured:24", "turned2d:5"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
      subject s = compile_mesh(specs[i], order);
      bool has_blocks = false;
      FOR_EACH_STEP(step, &s.map) has_blocks |= step->kind >= STEP_ALIGNED;
      if (order >= 5) record(has_blocks, "the elements' faces and edges are found");
      check_table(&s, order == 5 && i < 3 ? (i == 1 ? ORACLE_LAST_TYPE : SEAM_I64) : 0,
                  order <= 5 ? 7 : 1);
    }
  }
}

/* Caches so small that every kernel prefetches. */
static void check_prefetching(void) {
  cache_holds.own = cache_holds.last = 1024;
  subject regular = compile_mesh("turned:10", 7), irregular = compile_mesh("unstructured:16000", 2),
          small = compile_mesh("unstructured:60", 5),
          lists = compile_shapes("merge", FOLD_MERGE, false);
  record(regular.map.sections[regular.map.nsections - 1].far > 0 &&
             irregular.map.sections[irregular.map.nsections - 1].far > 0,
         "far entries are listed");
  check_table(&regular, 0, 1);
  check_table(&irregular, 0, 1);
  check_table(&small, SEAM_F32, 3);
  check_table(&lists, SEAM_F32, 3);
}

static void check_cache_shares(void) {
  cache_divide_among(1);
  const size_t alone = cache_holds.last;
  cache_divide_among(1 << 20);
  const size_t crowded = cache_holds.last;
  record(crowded <= alone && cache_holds.own <= crowded,
         "more ranks get no more of the last cache");
  cache_divide_among(1);
  record(cache_holds.last == crowded, "a context on a part of the job changes no share");
}

int main(void) {
  for (isa_id isa = ISA_GENERIC; isa < ISA_COUNT; isa++)
    printf("%s: %s\n", option_table[OPTION_ISA].words[isa],
           isa_unavailable_reason(isa) ? isa_unavailable_reason(isa) : "tested");
  const char *const modes[] = {"assign", "merge", "merge behind", "chain"};
  for (fold_mode mode = FOLD_ASSIGN; mode <= FOLD_CHAIN; mode++) {
    subject s = compile_shapes(modes[mode], mode, false);
    check_table(&s, mode <= FOLD_MERGE ? ORACLE_LAST_TYPE : SEAM_I64, 1);
    s = compile_shapes(modes[mode], mode, false);
    check_table(&s, SEAM_I64, mode <= FOLD_MERGE ? 7 : 0);
  }
  subject swept = compile_shapes("assign in a sweep", FOLD_ASSIGN, true);
  check_table(&swept, ORACLE_LAST_TYPE, 3);
  check_runs(FOLD_ASSIGN);
  check_runs(FOLD_MERGE);
  check_meshes();
  check_cache_shares();
  check_prefetching();
  for (int form = 0; form < FORM_COUNT; form++) record(form_seen[form], "every form has run");
  printf("%d passed, %d failed\n", passed, failed);
  return failed > 0;
}
