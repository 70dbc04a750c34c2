#include "subject.h"

seam_status try_plan(seam_ctx *ctx, const pattern *p, const char *options, void **plan) {
  if (p->is_forest)
    return seam_sf_create(ctx, p->nroots, p->n, p->leaves, p->roots, options, (seam_sf **)plan);
  if (!p->gslib) return seam_gs_create(ctx, p->n, p->ids, options, (seam_gs **)plan);
  char all_options[256];
  (void)snprintf(all_options, sizeof all_options, "ids=gslib %s", options ? options : "");
  return seam_gs_create(ctx, p->n, p->ids, all_options, (seam_gs **)plan);
}

void *make_plan(seam_ctx *ctx, const pattern *p, const char *options) {
  void *plan = NULL;
  assert_ok(try_plan(ctx, p, options, &plan));
  assert_non_null(plan);
  return plan;
}

void destroy_plan(const pattern *p, void *plan) {
  seam_sf *sf = p->is_forest ? plan : NULL;
  seam_gs *gs = p->is_forest ? NULL : plan;
  assert_ok(sf ? seam_sf_destroy(&sf) : seam_gs_destroy(&gs));
  assert_true(!sf && !gs);
}

seam_plan_info plan_info(const pattern *p, const void *plan) {
  seam_plan_info info;
  assert_ok(p->is_forest ? seam_sf_info(plan, &info) : seam_gs_info(plan, &info));
  return info;
}

oracle_graph *graph_of(const pattern *p) {
  return p->is_forest ? oracle_forest(MPI_COMM_WORLD, p->nroots, p->n, p->leaves, p->roots)
                      : oracle_ids(MPI_COMM_WORLD, p->n, p->ids, p->gslib);
}

void assert_plan_works(const pattern *p, void *plan) {
  oracle_graph *graph = graph_of(p);
  oracle_case c = simple_case(p->is_forest ? ORACLE_REDUCE : ORACLE_GS, SEAM_SUM, 1, 1);
  assert_oracle(oracle_check(graph, &c, plan));
  oracle_graph_free(graph);
}

/* ---- Cases ---- */

oracle_case simple_case(oracle_exchange exchange, seam_op op, int components, uint64_t seed) {
  return (oracle_case){.exchange = exchange,
                       .op = op,
                       .seed = seed,
                       .nfields = 1,
                       .fields = {{.type = SEAM_F64, .components = components}}};
}

static bool takes(oracle_exchange exchange, seam_op op) {
  if (exchange == ORACLE_GATHER || exchange == ORACLE_SCATTER) return op == SEAM_REPLACE;
  return exchange != ORACLE_FETCH_AND_OP || (op != SEAM_MEAN && op != SEAM_SUM_INVARIANT);
}

static seam_field random_field(seam_type type, uint64_t *state) {
  static const int components[] = {0, 1, 1, 2, 3, 3, 4, 5, 6, 8, 9, 17};
  static const int sizes[] = {1, 2, 3, 4, 7, 8, 12, 16, 24, 61};
  return (seam_field){.type = type,
                      .components = components[oracle_below(state, COUNT(components))],
                      .size = type == SEAM_OPAQUE ? sizes[oracle_below(state, COUNT(sizes))] : 0};
}

static oracle_case random_form(oracle_exchange exchange, seam_op op, uint64_t *state) {
  oracle_case c = {.exchange = exchange, .op = op, .seed = oracle_random(state) >> 32};
  c.layout = (oracle_layout)oracle_below(state, 3);
  c.split = oracle_below(state, 2);
  c.in_place = exchange >= ORACLE_BCAST && oracle_below(state, 3) == 0;
  c.extremes = oracle_below(state, 2);
  c.mixed_spaces = c.seed % 3 == 0;
  return c;
}

oracle_case random_case(const pattern *p, uint64_t seed, int max_fields) {
  static const oracle_exchange forest[] = {ORACLE_BCAST,  ORACLE_BCAST,        ORACLE_REDUCE,
                                           ORACLE_REDUCE, ORACLE_FETCH_AND_OP, ORACLE_FETCH_AND_OP,
                                           ORACLE_GATHER, ORACLE_SCATTER};
  oracle_exchange exchange = p->is_forest ? forest[oracle_below(&seed, COUNT(forest))]
                                          : (oracle_exchange)oracle_below(&seed, 2);
  seam_op op = SEAM_SUM;
  for (bool draw = oracle_below(&seed, 4); draw || !takes(exchange, op); draw = false)
    op = (seam_op)(1 + oracle_below(&seed, ORACLE_LAST_OP));
  oracle_case c = random_form(exchange, op, &seed);
  for (int64_t wanted = 1 + oracle_below(&seed, max_fields); c.nfields < wanted;) {
    seam_type type = (seam_type)(1 + oracle_below(&seed, ORACLE_LAST_TYPE));
    if (oracle_legal(type, op)) c.fields[c.nfields++] = random_field(type, &seed);
  }
  return c;
}

/* ---- Subjects ---- */

subject open_subject(pattern p, scope in_scope) {
  subject s = {.pattern = p, .graph = graph_of(&p), .scope = in_scope};
  FOR_EACH_SETTING(one, in_scope) s.plans[s.nplans++] = make_plan(one->ctx, &p, one->options);
  return s;
}

void close_subject(subject *s) {
  for (int i = 0; i < s->nplans; i++) destroy_plan(&s->pattern, nth_plan(s, i));
  oracle_graph_free(s->graph);
  free_pattern(&s->pattern);
}

void *nth_plan(const subject *s, int n) {
  nth_setting(s->scope, n);
  return s->plans[n];
}

static void check_on_plans(const subject *s, oracle_case c, int first, int count) {
  oracle_trial *trial = oracle_prepare(s->graph, &c);
  if (tested_device() && c.op == SEAM_SUM_INVARIANT)
    assert_oracle(oracle_pin_to_host(trial, s->plans[0]));
  for (int i = first; i < first + count; i++) {
    oracle_start(trial, nth_plan(s, i % s->nplans));
    assert_oracle(oracle_finish(trial));
  }
  oracle_trial_free(trial);
}

void check_case(const subject *s, oracle_case c) { check_on_plans(s, c, 0, s->nplans); }

void check_random_cases(const subject *s, uint64_t seed, int count, int max_fields) {
  for (int i = 0; i < count; i++)
    check_case(s, random_case(&s->pattern, oracle_mix(seed, (uint64_t)i), max_fields));
}

/* An operation's types run together, in any shape, on every plan. Kernels are specialised for a
 * lone scalar field, so each type also runs so: with every instruction set, on one variant.
 */
void check_whole_table(const subject *s, oracle_exchange exchange) {
  uint64_t state = oracle_mix(exchange, (uint64_t)world_size);
  int64_t most = s->pattern.n;
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
  bool small = most < 250; /* the oracle is too slow for wide fields on more */
  for (seam_op op = SEAM_SUM; op <= ORACLE_LAST_OP; op++) {
    if (!takes(exchange, op)) continue;
    oracle_case together = random_form(exchange, op, &state);
    for (seam_type type = SEAM_F64; type <= ORACLE_LAST_TYPE; type++) {
      if (!oracle_legal(type, op)) continue;
      together.fields[together.nfields] = random_field(type, &state);
      if (!small) together.fields[together.nfields].components %= 5;
      together.nfields++;
      oracle_case alone = random_form(exchange, op, &state);
      alone.fields[alone.nfields++] = random_field(type, &state);
      alone.fields[0].components = 1;
      check_on_plans(s, alone, (int)oracle_below(&state, s->nplans), count_of_settings(EVERY_ISA));
    }
    if (small) check_case(s, together);
    together.extremes = !together.extremes;
    check_case(s, together);
  }
}

void check_pattern(pattern p, scope in_scope, uint64_t seed, int random_cases) {
  subject s = open_subject(p, in_scope);
  oracle_case forward = p.is_forest ? simple_case(ORACLE_BCAST, SEAM_REPLACE, 1, seed)
                                    : simple_case(ORACLE_GS, SEAM_SUM, 1, seed);
  check_case(&s, forward);
  oracle_case back = simple_case(p.is_forest ? ORACLE_REDUCE : ORACLE_GS_TRANSPOSED, SEAM_SUM,
                                 seed % 3 ? 1 : 3, seed);
  back.fields[0].type = seed % 2 ? SEAM_F32 : SEAM_F64;
  back.layout = ORACLE_ANY_LAYOUT;
  back.split = true;
  check_case(&s, back);
  check_random_cases(&s, seed, random_cases, 2);
  close_subject(&s);
}
