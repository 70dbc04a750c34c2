#include "collective/dot.h"

#include "base/sort.h"
#include "collective/phases.h"
#include "device/dot_layout.h"
#include "device/program.h"
#include "exchange/threads.h"
#include "kernel/dot.h"

_Static_assert(DOT_GROUP_CHUNKS *DOT_LANES == SEAM_BLOCK_THREADS, "a block sums a group");

/* A pair is one row if both fields have adjacent components, and else one for each component. */
typedef struct {
  dot_rows rows; /* on a device, `x` and `y` are offsets */
  int pair;
  dot_mask *mask;
  size_t first_part;
} row;

typedef struct {
  const dot_arguments *given;
  device *device; /* the plan's, or NULL */
  placement where;
  size_t nrows, nparts, most_groups, nthreads;
  uint64_t digest;
  /* In the call's scratch */
  binned_total *sums; /* one for each pair or, for a plain sum, doubles */
  dot_part *parts;    /* one for each group of each row */
  row *rows;
} dot_call;

static bool is_invariant(const dot_call *d) { return d->given->op == SEAM_SUM_INVARIANT; }

static bool is_on_device(const dot_call *d, const row *r) {
  return d->given->x[r->pair].space == SEAM_DEVICE && r->rows.count > 0;
}

/* ---- Checks ---- */

static seam_status check_place(dot_call *d, const field_list *list, int i) {
  const seam_field *f = &list->fields[i];
  if (!d->device || list->entries == 0) return SEAM_OK;
  uintptr_t address = 0;
  TRY(field_locate(d->device, &d->where, f, list->entries, list->name, i, &address));
  if (f->space == SEAM_HOST) return SEAM_OK;
  if (d->device->lacks_f64)
    return FAIL(SEAM_ERR_UNAVAILABLE,
                "the device has no f64 arithmetic, in which inner products sum");
  if (d->where.stream.capturing)
    return FAIL(SEAM_ERR_UNAVAILABLE,
                "an inner product ends on the host, so no graph can record it");
  REQUIRE(address % field_value_size(f) == 0,
          "%s[%d] is not aligned to its type, as a device needs", list->name, i);
  return SEAM_OK;
}

static size_t count_rows(const seam_field *x, const seam_field *y) {
  return x->stride || y->stride ? field_components(x) : 1;
}

static seam_status check_pair(dot_call *d, int i) {
  const dot_arguments *a = d->given;
  const field_list xs = {a->x, "x", a->pattern->n}, ys = {a->y, "y", a->pattern->n};
  const seam_field *x = &a->x[i], *y = &a->y[i];
  TRY(field_check(&xs, i, SEAM_REPLACE, d->device));
  TRY(field_check_partner(&ys, &xs, i, SEAM_REPLACE, d->device));
  REQUIRE(x->type == SEAM_F64 || x->type == SEAM_F32,
          "x[%d] is %s, but inner products take f64 or f32", i, type_name(x->type));
  REQUIRE(x->space == y->space, "x[%d] and y[%d] must both be on the host or both on the device", i,
          i);
  TRY(check_place(d, &xs, i));
  TRY(check_place(d, &ys, i));
  const size_t rows = count_rows(x, y);
  d->nrows += rows;
  d->nparts += rows * dot_groups(a->pattern->n * (rows > 1 ? 1 : field_components(x)));
  d->digest = scramble(d->digest + ((uint64_t)field_components(x) << 8 | x->type));
  return SEAM_OK;
}

static seam_status check_arguments(dot_call *d) {
  const dot_arguments *a = d->given;
  REQUIRE(!a->call || a->call->flags == 0, "call.flags is %#x, but inner products have no flags",
          a->call->flags);
  REQUIRE(a->op == SEAM_SUM || a->op == SEAM_SUM_INVARIANT,
          "op is %d, but inner products take SEAM_SUM or SEAM_SUM_INVARIANT", (int)a->op);
  TRY(check_operation(a->op, a->npairs, a->x, "x"));
  REQUIRE(a->npairs == 0 || (a->y && a->results), "%s is NULL, but npairs is %d",
          a->y ? "results" : "y", a->npairs);
  for (int i = 0; i < a->npairs; i++) TRY(check_pair(d, i));
  return SEAM_OK;
}

/* ---- Rows ---- */

static size_t mask_bytes(size_t values) { return (values / 32 + 1) * sizeof(uint32_t); }

static seam_status find_mask(const dot_arguments *a, size_t width, dot_mask **mask) {
  dot_state *s = a->state;
  for (*mask = s->masks; *mask; *mask = (*mask)->next)
    if ((*mask)->width == width) return SEAM_OK;
  const size_t n = a->pattern->n, bytes = sizeof **mask + mask_bytes(n * width);
  bool *counted = NULL;
  TRY(ALLOCATE(counted, n));
  dot_mask *m = *mask = allocate_zeroed(1, bytes);
  if (m) {
    gs_mark_counted(a->pattern, a->plan->team->rank, counted);
    for (size_t i = 0, v = 0; i < n; i++)
      for (; v < (i + 1) * width; v++) m->bits[v / 32] |= (uint32_t)counted[i] << v % 32;
    m->next = s->masks;
    m->width = width;
    s->masks = m;
    s->bytes += bytes;
  }
  free(counted);
  return m ? SEAM_OK : SEAM_ERR_MEMORY;
}

static const char *row_start(const seam_field *f, size_t component) {
  const size_t first = component * (f->stride ? (size_t)f->stride : 1) * field_value_size(f);
  return (const char *)((f->space == SEAM_HOST ? (uintptr_t)f->data : 0) + (size_t)f->offset +
                        first);
}

static seam_status list_rows(dot_call *d) {
  const dot_arguments *a = d->given;
  row *r = d->rows;
  size_t nparts = 0;
  for (int i = 0; i < a->npairs; i++) {
    const seam_field *x = &a->x[i], *y = &a->y[i];
    const size_t rows = count_rows(x, y), size = field_value_size(x);
    const size_t width = rows > 1 ? 1 : field_components(x), count = a->pattern->n * width;
    dot_mask *mask = NULL;
    TRY(find_mask(a, width, &mask));
    for (size_t j = 0; j < rows; j++, nparts += dot_groups(count))
      *r++ = (row){{row_start(x, j), row_start(y, j), x->stride ? size : rows * size,
                    y->stride ? size : rows * size, mask->bits, count, x->type == SEAM_F32,
                    is_invariant(d)},
                   i,
                   mask,
                   nparts};
    if (x->space == SEAM_HOST) d->most_groups = GREATER(d->most_groups, dot_groups(count));
  }
  return SEAM_OK;
}

/* ---- Summing the groups ---- */

/* All rows take a group in turn, so an array that several pairs use is read from memory once. */
static void sum_on_host(const dot_call *d, size_t first, size_t end) {
  for (size_t g = first; g < end; g++)
    for (const row *r = d->rows; r < d->rows + d->nrows; r++)
      if (g < dot_groups(r->rows.count) && !is_on_device(d, r))
        d->parts[r->first_part + g] = dot_group(d->given->plan->isa, &r->rows, g);
}

static void sum_share(const void *call, size_t thread) {
  const dot_call *d = call;
  sum_on_host(d, d->most_groups * thread / d->nthreads,
              d->most_groups * (thread + 1) / d->nthreads);
}

static seam_status launch_row(const collectives *c, const dot_call *d, const row *r) {
  device_pool *pool = &d->given->state->pool;
  pool->device = d->device;
  if (!r->mask->on_device)
    TRY(device_pool_take(pool, mask_bytes(r->rows.count), r->mask->bits, &r->mask->on_device));
  const seam_kernel k = {.blocks = (int64_t)dot_groups(r->rows.count),
                         .memory = {d->given->x[r->pair].data, d->given->y[r->pair].data,
                                    r->mask->on_device, c->dot_parts.handle},
                         .numbers = {[DOT_X] = (uintptr_t)r->rows.x,
                                     [DOT_Y] = (uintptr_t)r->rows.y,
                                     [DOT_X_STEP] = r->rows.x_step,
                                     [DOT_Y_STEP] = r->rows.y_step,
                                     [DOT_COUNT] = r->rows.count,
                                     [DOT_F32] = r->rows.f32,
                                     [DOT_INVARIANT] = r->rows.invariant,
                                     [DOT_FIRST_PART] = r->first_part}};
  return device_launch(d->device, d->where.stream.handle, c->dot_program, &k);
}

/* Overwrites all parts, so it comes before the host's. */
static seam_status sum_on_device(collectives *c, const dot_call *d) {
  const size_t bytes = d->nparts * sizeof(dot_part);
  if (!c->dot_program) TRY(device_own_program(c->device, dot_text, &c->dot_program));
  hook_lock(&c->queue.hook);
  const seam_status status =
      workspace_claim(&c->pool, &c->dot_parts, d->where.stream, bytes, IN_DEVICE);
  hook_unlock(&c->queue.hook);
  TRY(status);
  for (const row *r = d->rows; r < d->rows + d->nrows; r++)
    if (is_on_device(d, r)) TRY(launch_row(c, d, r));
  return device_transfer(c->device, d->where.stream.handle, c->dot_parts.handle, 0, d->parts, bytes,
                         false);
}

static seam_status sum_locally(collectives *c, dot_call *d) {
  TRY(list_rows(d));
  if (d->where.on_device) TRY(sum_on_device(c, d));
  const size_t threads = (size_t)d->given->plan->options.value[OPTION_THREADS];
  d->nthreads = threads > 1 && d->most_groups > 1 ? threads : 1;
  if (d->nthreads > 1)
    threads_share(d->nthreads, sum_share, d);
  else
    sum_on_host(d, 0, d->most_groups);
  for (const row *r = d->rows; r < d->rows + d->nrows; r++)
    for (size_t g = 0; g < dot_groups(r->rows.count); g++) {
      const dot_part *part = &d->parts[r->first_part + g];
      if (is_invariant(d))
        binned_total_add(&d->sums[r->pair], &part->binned);
      else
        ((double *)d->sums)[r->pair] += part->plain;
    }
  return SEAM_OK;
}

/* ---- The collective ---- */

static seam_status store_results(collectives *c, collective_call *k) {
  (void)c;
  const call_signature *s = &k->works.signature;
  for (uint32_t i = 0; i < s->nworks; i++)
    k->results[i] = s->op == SEAM_SUM
                        ? ((double *)k->scratch.memory.data)[i]
                        : binned_total_value((binned_total *)k->scratch.memory.data + i);
  return SEAM_OK;
}

static const call_path path_of_one_rank = {end_call, .finish = store_results},
                       path_of_several = {start_within_node, .finish = store_results};

/* An all-reduce is cut only at multiples of 64 bytes, so each total stays whole. */
static seam_status bind_reduction(const collectives *c, collective_call *k, const dot_call *d) {
  const dot_arguments *a = d->given;
  const size_t bytes = is_invariant(d) ? sizeof(binned_total) : sizeof(double);
  const seam_work work = {.in = d->sums,
                          .out = d->sums,
                          .count = a->npairs * (int64_t)(bytes / sizeof(double)),
                          .type = SEAM_F64};
  TRY(works_bind(&k->works, c, &(collective_arguments){ALLREDUCE, SEAM_SUM, 1, &work, NULL}));
  k->works.signature = (call_signature){.digest = d->digest,
                                        .values = (int64_t)a->plan_slot,
                                        .nworks = (uint32_t)a->npairs,
                                        .kind = INNER_PRODUCT,
                                        .op = (uint8_t)a->op,
                                        .type = a->npairs ? (uint8_t)a->x->type : 0};
  if (is_invariant(d) && a->npairs > 0) k->works.at->kernel.two = binned_totals_merge;
  return SEAM_OK;
}

seam_status prepare_dot(collectives *c, collective_call *k, const void *arguments, bool split) {
  (void)split;
  const dot_arguments *a = arguments;
  dot_call d = {.given = a,
                .device = a->plan->options.value[OPTION_DEVICE] ? c->device : NULL,
                .where.call = a->call,
                .digest = scramble(~a->plan_slot << 8 | (uint8_t)a->op)};
  k->works.repeatable = false;
  k->path = c->team->size == 1 ? &path_of_one_rank : &path_of_several;
  TRY(check_arguments(&d));
  const size_t npairs = (size_t)a->npairs;
  TRY(scratch_reserve(&k->scratch, (npairs + 1) * sizeof *d.sums + d.nparts * sizeof *d.parts +
                                       d.nrows * sizeof *d.rows));
  d.sums = memset(k->scratch.memory.data, 0, npairs * sizeof *d.sums);
  d.parts = (dot_part *)(d.sums + npairs);
  d.rows = (row *)(d.parts + d.nparts);
  TRY(sum_locally(c, &d));
  const work_list *last = &k->works;
  if (last->signature.digest != d.digest || npairs == 0 || last->at->in != (char *)d.sums)
    TRY(bind_reduction(c, k, &d));
  k->results = a->results;
  return SEAM_OK;
}

void dot_state_free(dot_state *s) {
  device_pool_free(&s->pool);
  for (dot_mask *m = s->masks; m; m = s->masks) {
    s->masks = m->next;
    free(m);
  }
}
