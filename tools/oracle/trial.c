/* One seeded exchange: its arrays, what they must hold afterwards, and the comparison. */
#include "device.h"
#include "graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The versions of one array, all in one layout. */
typedef struct {
  int64_t entries; /* with some spare ones, which must stay untouched */
  seam_field live, before, low, high;
  seam_field unshared; /* of a split gather-scatter: all bits set in those entries */
  device_copy copy;
} array;

struct oracle_trial {
  const oracle_graph *graph;
  oracle_case c;
  array arrays[ORACLE_SIDES][ORACLE_MAX_FIELDS]; /* unused ones have no data */
  seam_field fields[ORACLE_SIDES][ORACLE_MAX_FIELDS];
  seam_request *request;
  seam_status status;
  char trouble[640]; /* the first failure of a call or a copy */
};

static _Thread_local char failure[1024];

const char *oracle_failure(void) { return failure; }

static bool is_gs(const oracle_case *c) { return c->exchange <= ORACLE_GS_TRANSPOSED; }
static int components_of(const seam_field *f) { return f->components ? f->components : 1; }
static size_t bytes_of(const seam_field *f) { return (size_t)f->length * oracle_size(f); }

static oracle_side source_side(const oracle_case *c) {
  return is_gs(c) || c->in_place ? ORACLE_DESTINATIONS : ORACLE_SOURCES;
}

static uint64_t array_seed(const oracle_case *c, int rank, oracle_side side, int field) {
  return oracle_mix(c->seed, ((uint64_t)rank * ORACLE_SIDES + side) * 256 + (uint64_t)field);
}

/* What any rank's entry holds before the call. */
static void initial_value(const oracle_case *c, oracle_side side, int field, seam_remote entry,
                          int component, void *to) {
  uint64_t at = (uint64_t)(entry.index * components_of(&c->fields[field]) + component);
  uint64_t seed = oracle_mix(array_seed(c, entry.rank, side, field), at);
  oracle_generate(&c->fields[field], c->op, c->extremes, seed, to);
}

static seam_field copy_field(seam_field field) {
  void *data = oracle_alloc(field.length, oracle_size(&field));
  if (field.data) memcpy(data, field.data, bytes_of(&field));
  field.data = data;
  return field;
}

static void create_array(oracle_trial *t, oracle_side side, int k, int64_t entries) {
  const oracle_case *c = &t->c;
  uint64_t state = array_seed(c, t->graph->rank, side, k);
  bool strided = c->layout == ORACLE_ANY_LAYOUT ? oracle_below(&state, 2) : c->layout;
  int components = components_of(&c->fields[k]);
  array *a = &t->arrays[side][k];
  a->entries = entries + oracle_below(&state, 3);
  a->before = copy_field((seam_field){.type = c->fields[k].type,
                                      .components = c->fields[k].components,
                                      .size = c->fields[k].size,
                                      .stride = strided ? a->entries : 0,
                                      .length = a->entries * components});
  for (int64_t i = 0; i < a->entries; i++)
    for (int j = 0; j < components; j++)
      initial_value(c, side, k, (seam_remote){t->graph->rank, i}, j, oracle_at(&a->before, i, j));
  a->live = copy_field(a->before);
  a->low = copy_field(a->before);
  a->high = copy_field(a->before);
  t->fields[side][k] = a->live;
  if (a->entries == 0) t->fields[side][k].data = NULL;
}

/* `terms` and `ranks` have room for the recipe. */
static void follow_recipe(const oracle_case *c, int k, const recipe *r, int component, char *terms,
                          int *ranks, void *low, void *high) {
  size_t size = oracle_size(&c->fields[k]);
  int64_t n = 0;
  if (r->has_old) {
    initial_value(c, ORACLE_DESTINATIONS, k, r->old, component, terms);
    ranks[n++] = ORACLE_OLD_VALUE;
  }
  for (int64_t i = 0; i < r->count; i++) {
    initial_value(c, source_side(c), k, r->terms[i], component, terms + (size_t)n * size);
    ranks[n++] = r->terms[i].rank;
  }
  oracle_fold(&c->fields[k], c->op, n, ranks, terms, low, high);
}

static void predict(oracle_trial *t, oracle_side side, int k, const recipe_book *book) {
  const array *a = &t->arrays[side][k];
  size_t size = oracle_size(&a->low);
  int64_t most = 0;
  for (int64_t i = 0; i < book->ndestinations; i++)
    if (book->recipes[i].count > most) most = book->recipes[i].count;
  char *terms = oracle_alloc(most + 1, size);
  int *ranks = oracle_alloc(most + 1, sizeof(int));
  for (int64_t i = 0; i < book->ndestinations; i++) {
    const recipe *r = &book->recipes[i];
    for (int j = 0; r->written && j < components_of(&a->low); j++) {
      void *low = oracle_at(&a->low, i, j), *high = oracle_at(&a->high, i, j);
      if (r->same_as) {
        memcpy(low, oracle_at(&a->low, r->same_as - book->recipes, j), size);
        memcpy(high, oracle_at(&a->high, r->same_as - book->recipes, j), size);
      } else {
        follow_recipe(&t->c, k, r, j, terms, ranks, low, high);
      }
    }
  }
  free(terms);
  free(ranks);
}

static void mark_unshared(array *a, const recipe_book *book) {
  a->unshared = a->live;
  a->unshared.data = oracle_alloc(a->live.length, oracle_size(&a->live));
  for (int64_t i = 0; i < book->ndestinations; i++)
    for (int j = 0; !book->recipes[i].shared && j < components_of(&a->live); j++)
      memset(oracle_at(&a->unshared, i, j), 0xff, oracle_size(&a->live));
}

oracle_trial *oracle_prepare(const oracle_graph *graph, const oracle_case *c) {
  oracle_trial *t = oracle_alloc(1, sizeof *t);
  t->graph = graph;
  t->c = *c;
  bool fetches = c->exchange == ORACLE_FETCH_AND_OP;
  bool one_array = source_side(c) == ORACLE_DESTINATIONS;
  const recipe_book *book = &graph->books[fetches ? ORACLE_REDUCE : c->exchange];
  bool longer = one_array && book->nsources > book->ndestinations;
  for (int k = 0; k < c->nfields; k++) {
    create_array(t, ORACLE_DESTINATIONS, k, longer ? book->nsources : book->ndestinations);
    predict(t, ORACLE_DESTINATIONS, k, book);
    if (c->split && is_gs(c)) mark_unshared(&t->arrays[ORACLE_DESTINATIONS][k], book);
    if (one_array)
      t->fields[ORACLE_SOURCES][k] = t->fields[ORACLE_DESTINATIONS][k];
    else
      create_array(t, ORACLE_SOURCES, k, book->nsources);
    if (!fetches) continue;
    create_array(t, ORACLE_FETCHED, k, book->nsources);
    predict(t, ORACLE_FETCHED, k, &graph->books[ORACLE_FETCH_AND_OP]);
  }
  return t;
}

void oracle_trial_free(oracle_trial *trial) {
  for (int side = 0; side < ORACLE_SIDES; side++) {
    for (int k = 0; k < trial->c.nfields; k++) {
      const array *a = &trial->arrays[side][k];
      free(a->live.data);
      free(a->before.data);
      free(a->low.data);
      free(a->high.data);
      free(a->unshared.data);
    }
  }
  free(trial);
}

const seam_field *oracle_fields(const oracle_trial *trial, oracle_side side) {
  return trial->fields[side];
}

void oracle_reset(oracle_trial *trial) {
  for (int side = 0; side < ORACLE_SIDES; side++) {
    for (int k = 0; k < trial->c.nfields; k++) {
      const array *a = &trial->arrays[side][k];
      if (a->live.data) memcpy(a->live.data, a->before.data, bytes_of(&a->live));
    }
  }
}

/* ---- Running ---- */

/* Spoils the entries that seam_gs_begin must not read; doing it again restores them. */
static void invert_unshared(const oracle_trial *t) {
  for (int k = 0; k < t->c.nfields; k++) {
    const array *a = &t->arrays[ORACLE_DESTINATIONS][k];
    uint8_t *bytes = a->live.data;
    const uint8_t *mask = a->unshared.data;
    for (size_t b = 0, count = mask ? bytes_of(&a->live) : 0; b < count; b++) bytes[b] ^= mask[b];
  }
}

static seam_status call_blocking(const oracle_trial *t, void *plan, const seam_call *call) {
  const seam_field *from = t->fields[ORACLE_SOURCES], *to = t->fields[ORACLE_DESTINATIONS];
  seam_op op = t->c.op;
  int n = t->c.nfields;
  switch (t->c.exchange) {
  case ORACLE_BCAST: return seam_sf_bcast(plan, op, n, from, to, call);
  case ORACLE_REDUCE: return seam_sf_reduce(plan, op, n, from, to, call);
  case ORACLE_FETCH_AND_OP:
    return seam_sf_fetch_and_op(plan, op, n, from, to, t->fields[ORACLE_FETCHED], call);
  case ORACLE_GATHER: return seam_sf_gather(plan, n, from, to, call);
  case ORACLE_SCATTER: return seam_sf_scatter(plan, n, from, to, call);
  default: return seam_gs_apply(plan, op, n, to, call);
  }
}

/* Passes descriptors that are gone by the time of the wait, since `begin` must copy them. */
static seam_status call_split(oracle_trial *t, void *plan, const seam_call *call) {
  static _Thread_local seam_field copies[ORACLE_SIDES][ORACLE_MAX_FIELDS];
  memcpy(copies, t->fields, sizeof copies);
  const seam_field *from = copies[ORACLE_SOURCES], *to = copies[ORACLE_DESTINATIONS];
  seam_request **request = &t->request;
  seam_op op = t->c.op;
  int n = t->c.nfields;
  seam_status status;
  switch (t->c.exchange) {
  case ORACLE_BCAST: status = seam_sf_bcast_begin(plan, op, n, from, to, call, request); break;
  case ORACLE_REDUCE: status = seam_sf_reduce_begin(plan, op, n, from, to, call, request); break;
  case ORACLE_FETCH_AND_OP:
    status =
        seam_sf_fetch_and_op_begin(plan, op, n, from, to, copies[ORACLE_FETCHED], call, request);
    break;
  case ORACLE_GATHER: status = seam_sf_gather_begin(plan, n, from, to, call, request); break;
  case ORACLE_SCATTER: status = seam_sf_scatter_begin(plan, n, from, to, call, request); break;
  default: status = seam_gs_begin(plan, op, n, to, call, request);
  }
  memset(copies, 0, sizeof copies);
  return status;
}

static void note_trouble(oracle_trial *t, const char *cause) {
  if (cause && !t->trouble[0]) (void)snprintf(t->trouble, sizeof t->trouble, "%s", cause);
}

/* Applies device_copy_read or device_copy_write to all arrays. */
static void move_copies(oracle_trial *t,
                        const char *(*move)(const device_copy *, const seam_field *)) {
  for (int side = 0; side < ORACLE_SIDES; side++)
    for (array *a = t->arrays[side]; a < t->arrays[side] + t->c.nfields; a++)
      note_trouble(t, move(&a->copy, &a->live));
}

/* Gives the arrays copies on the device or takes them away, and points the fields at them. */
static void place_arrays(oracle_trial *t, bool with_copies) {
  for (int side = 0; side < ORACLE_SIDES; side++) {
    for (int k = 0; k < t->c.nfields; k++) {
      array *a = &t->arrays[side][k];
      if (!a->live.data) continue;
      device_copy_free(&a->copy);
      if (with_copies)
        note_trouble(t,
                     device_copy_create(&a->copy, &t->c, &a->live,
                                        oracle_mix(t->c.seed, (uint64_t)t->graph->rank),
                                        array_seed(&t->c, t->graph->rank, (oracle_side)side, k)));
      seam_field *f = &t->fields[side][k];
      f->space = a->copy.ctx ? SEAM_DEVICE : SEAM_HOST;
      f->offset = a->copy.offset * f->space;
      if (f->data) f->data = a->copy.ctx ? a->copy.memory : a->live.data;
      if (side == (int)source_side(&t->c)) t->fields[ORACLE_SOURCES][k] = *f;
    }
  }
}

void oracle_start(oracle_trial *trial, void *plan) {
  const seam_call transposed = {.flags = SEAM_TRANSPOSE};
  const seam_call *call = trial->c.exchange == ORACLE_GS_TRANSPOSED ? &transposed : NULL;
  oracle_reset(trial);
  invert_unshared(trial);
  trial->trouble[0] = '\0';
  place_arrays(trial, true);
  move_copies(trial, device_copy_write);
  trial->status = trial->c.split ? call_split(trial, plan, call) : call_blocking(trial, plan, call);
}

/* ---- Comparing ---- */

static bool refuse(const oracle_trial *t, const char *what) {
  static const char *const exchanges[] = {"gather-scatter", "transposed gather-scatter",
                                          "broadcast",      "reduce",
                                          "fetch-and-op",   "gather",
                                          "scatter"};
  const oracle_case *c = &t->c;
  (void)snprintf(failure, sizeof failure,
                 "rank %d: %s%s %s with %s, %d field(s), seed %" PRIu64 ": %s", t->graph->rank,
                 c->split ? "split" : "blocking", c->in_place ? " in-place" : "",
                 exchanges[c->exchange], seam_op_name(c->op), c->nfields, c->seed, what);
  return false;
}

typedef struct {
  char text[2 * 16 + 1];
} hex;

/* Up to 16 bytes of a value, the last one first. */
static hex in_hex(const seam_field *field, int64_t entry, int component) {
  const uint8_t *bytes = oracle_at(field, entry, component);
  size_t size = oracle_size(field) < 16 ? oracle_size(field) : 16;
  hex h = {""};
  for (size_t b = 0; b < size; b++) (void)snprintf(h.text + 2 * b, 3, "%02x", bytes[size - 1 - b]);
  return h;
}

static bool refuse_value(const oracle_trial *t, int side, int k, int64_t at) {
  static const char *const sides[] = {"source", "destination", "fetched"};
  const array *a = &t->arrays[side][k];
  int64_t stride = a->live.stride, components = components_of(&a->live);
  int64_t i = stride ? at % stride : at / components;
  int j = (int)(stride ? at / stride : at % components);
  char what[512];
  (void)snprintf(what, sizeof what,
                 "%s field %d (%s x %" PRId64 ", stride %" PRId64 "), entry %" PRId64
                 ", component %d, went from 0x%s to 0x%s, not to 0x%s",
                 sides[side], k, seam_type_name(a->live.type), components, stride, i, j,
                 in_hex(&a->before, i, j).text, in_hex(&a->live, i, j).text,
                 in_hex(&a->low, i, j).text);
  return refuse(t, what);
}

static bool verify_array(const oracle_trial *t, int side, int k) {
  const array *a = &t->arrays[side][k];
  const char *live = a->live.data, *low = a->low.data, *high = a->high.data;
  if (!live || memcmp(live, low, bytes_of(&a->live)) == 0) return true;
  size_t size = oracle_size(&a->live);
  for (size_t at = 0, end = bytes_of(&a->live); at < end; at += size)
    if (memcmp(live + at, low + at, size) != 0 &&
        !oracle_between(&a->live, low + at, live + at, high + at))
      return refuse_value(t, side, k, (int64_t)(at / size));
  return true;
}

bool oracle_verify(const oracle_trial *trial) {
  for (int side = 0; side < ORACLE_SIDES; side++)
    for (int k = 0; k < trial->c.nfields; k++)
      if (!verify_array(trial, side, k)) return false;
  return true;
}

bool oracle_finish(oracle_trial *trial) {
  if (trial->c.split && is_gs(&trial->c)) {
    move_copies(trial, device_copy_read);
    invert_unshared(trial);
    move_copies(trial, device_copy_write);
  }
  if (trial->status == SEAM_OK) trial->status = seam_wait(&trial->request);
  if (trial->status == SEAM_OK)
    move_copies(trial, device_copy_read);
  else
    note_trouble(trial, seam_last_error());
  place_arrays(trial, false);
  return trial->trouble[0] ? refuse(trial, trial->trouble) : oracle_verify(trial);
}

bool oracle_pin_to_host(oracle_trial *trial, void *plan) {
  oracle_use_device(NULL);
  oracle_start(trial, plan);
  if (!oracle_finish(trial)) return false;
  for (const array *a = trial->arrays[ORACLE_DESTINATIONS];
       a < trial->arrays[ORACLE_DESTINATIONS] + trial->c.nfields; a++) {
    memcpy(a->low.data, a->live.data, bytes_of(&a->live));
    memcpy(a->high.data, a->live.data, bytes_of(&a->live));
  }
  return true;
}

bool oracle_check(const oracle_graph *graph, const oracle_case *c, void *plan) {
  oracle_trial *trial = oracle_prepare(graph, c);
  oracle_start(trial, plan);
  bool right = oracle_finish(trial);
  oracle_trial_free(trial);
  return right;
}
