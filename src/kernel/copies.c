/* Spectral elements share whole faces and edges, which need no indices. The element's shape is
 * guessed from the chains and every block is verified, so a wrong guess costs only speed. */
#include "kernel/copies.h"

#include "base/sort.h"
#include "kernel/builder.h"
#include "kernel/cache.h"

enum {
  FEWEST_POINTS = 4, /* along an element */
  MOST_POINTS = 32,
  SHORTEST_EDGE = 4, /* a shorter one is faster as a list */
  MAX_PATCHES = 18,
  SAMPLES = 32,
  VISITS = 1 << 15,
  LINE = 8 /* entries, if they are f64 */
};

/* The inner points of one face or edge, relative to their element. */
typedef struct {
  uint32_t first, along, across, rows;
} patch;

typedef struct {
  uint32_t size, row_length;
  int npatches;
  patch patches[MAX_PATCHES];
} element;

static element describe_element(uint32_t points, int dimension) {
  const uint32_t strides[3] = {1, points, points * points};
  element e = {.size = strides[dimension - 1] * points, .row_length = points - 2};
  for (int wanted = dimension - 1; wanted > (e.row_length < SHORTEST_EDGE); wanted--)
    /* Each digit says whether the patch is at an axis's start, along it, or at its end. */
    for (uint32_t code = 0; code < (dimension == 3 ? 27U : 9U); code++) {
      uint32_t first = 0, moves[3] = {0, 0, 0};
      int nmoves = 0;
      for (uint32_t axis = 0, digits = code; axis < (uint32_t)dimension; axis++, digits /= 3) {
        first += strides[axis] * (digits % 3 == 2 ? points - 1 : digits % 3);
        if (digits % 3 == 1) moves[nmoves++] = strides[axis];
      }
      if (nmoves == wanted)
        e.patches[e.npatches++] = (patch){first, moves[0], moves[1], nmoves == 2 ? points - 2 : 1};
    }
  return e;
}

/* One that does not fit, or could not be reversed, comes out wrong and is not verified. */
static int16_t stride(uint32_t from, uint32_t to) {
  return (int16_t)GREATER((int16_t)(to - from), -INT16_MAX);
}

/* The number of columns, if the patch holds the last copies of a block; else 0. */
static uint32_t match_patch(const chains *c, uint32_t first, const patch *p, uint32_t length,
                            fold_column *columns) {
  const uint32_t ncolumns = c->copies[first];
  if (ncolumns < 2 || ncolumns > (p->rows > 1 ? 2 : MAX_BLOCK_COLUMNS) ||
      c->copies[first + p->along] != ncolumns || c->copies[first + p->across] != ncolumns)
    return 0;
  uint32_t at[MAX_BLOCK_COLUMNS], along[MAX_BLOCK_COLUMNS], across[MAX_BLOCK_COLUMNS];
  chain_read(c, first, at);
  chain_read(c, first + p->along, along);
  chain_read(c, first + p->across, across);
  for (uint32_t j = 0; j < ncolumns; j++)
    columns[j] = (fold_column){at[j], stride(at[j], along[j]), stride(at[j], across[j])};
  for (int row = 0; row < (int)p->rows; row++)
    for (int i = 0; i < (int)length; i++) {
      uint32_t entry = first + (uint32_t)i * p->along + (uint32_t)row * p->across;
      if (c->copies[entry] != ncolumns) return 0;
      for (uint32_t j = ncolumns - 1; j-- > 0;) {
        entry = c->previous[entry];
        if (entry != at[j] + (uint32_t)(i * columns[j].along + row * columns[j].across)) return 0;
      }
    }
  return ncolumns;
}

/* The indices that blocks save for each point, in some sample elements. */
static double coverage(const chains *c, const element *e) {
  const uint32_t count = c->n / e->size, samples = LESSER(count, SAMPLES);
  size_t covered = 0;
  for (uint32_t s = 0; s < samples; s++) {
    const uint32_t base = (count == samples ? s : (uint32_t)(scramble(s + 1) % count)) * e->size;
    for (const patch *p = e->patches; p < e->patches + e->npatches; p++) {
      fold_column columns[MAX_BLOCK_COLUMNS];
      covered += (size_t)match_patch(c, base + p->first, p, e->row_length, columns) *
                 (p->rows * e->row_length - 1);
    }
  }
  return (double)covered / ((double)samples * e->size);
}

static element guess_element(const chains *c) {
  element best = {.size = 1};
  double best_coverage = 0.05;
  for (int dimension = 3; dimension >= 2; dimension--)
    for (uint32_t points = FEWEST_POINTS; points <= MOST_POINTS; points++) {
      if (2 * points * points * (dimension == 3 ? points : 1) > c->n) break;
      const element e = describe_element(points, dimension);
      const double share = coverage(c, &e);
      if (share > best_coverage) {
        best = e;
        best_coverage = share;
      }
    }
  return best;
}

/* Turns a block so that its rows run along memory where they can, which lets them use vectors. */
static step_kind orient(fold_column *c, uint32_t ncolumns, uint32_t length) {
  if (ncolumns > 2) {
    const bool aligned = c[0].along == 1 && c[1].along == 1 && c[2].along == 1;
    return aligned && ncolumns == 4 && c[3].along == 1 ? STEP_ALIGNED : STEP_STRIDED;
  }
  if ((abs(c[0].across) == 1) + (abs(c[1].across) == 1) >
      (abs(c[0].along) == 1) + (abs(c[1].along) == 1))
    for (uint32_t j = 0; j < 2; j++) c[j] = (fold_column){c[j].first, c[j].across, c[j].along};
  if (abs(c[0].along) != 1 && abs(c[1].along) == 1) {
    const fold_column first = c[0];
    c[0] = c[1];
    c[1] = first;
  }
  if (c[0].along == -1)
    for (uint32_t j = 0; j < 2; j++) {
      c[j].first += (uint32_t)c[j].along * (length - 1);
      c[j].along = (int16_t)-c[j].along;
    }
  if (c[0].along != 1) return STEP_STRIDED;
  return c[1].along == 1 ? STEP_ALIGNED : STEP_HALF;
}

static void add_blocks(chains *c, const element *e, uint32_t base, fold_builder *b) {
  for (const patch *p = e->patches; p < e->patches + e->npatches; p++) {
    fold_column columns[MAX_BLOCK_COLUMNS];
    const uint32_t first = base + p->first;
    const uint32_t ncolumns = match_patch(c, first, p, e->row_length, columns);
    if (ncolumns == 0) continue;
    fold_builder_block(b, orient(columns, ncolumns, e->row_length), p->rows, ncolumns, columns);
    for (uint32_t row = 0; row < p->rows; row++)
      for (uint32_t i = 0; i < e->row_length; i++)
        c->copies[first + i * p->along + row * p->across] = 0;
  }
}

/* Finds the lines that a tile goes back to after so long that they have left the core's caches. */
typedef struct {
  uint32_t now, distance; /* in entries swept */
  words far;
  struct visit {
    uint32_t line, time;
  } visits[1 + VISITS]; /* only recent ones matter, so lines share these; near entries the first */
} far_search;

/* Without branches, which would be mispredicted. */
static void find_far_entries(const fold_list *list, const void *context) {
  far_search *s = (far_search *)context;
  const size_t count = (size_t)list->count * list->nentries;
  const uint32_t now = s->now, distance = s->distance;
  if (!words_grow(&s->far, count)) return;
  uint32_t *next = s->far.at + s->far.count;
  for (size_t i = 0; i < count; i++) {
    const uint32_t entry = list->indices[i], is_far = now - entry >= distance, line = entry / LINE;
    struct visit *v = &s->visits[(line % VISITS + 1) & -is_far];
    *next = entry;
    next += is_far & ((v->line != line) | (now - v->time >= distance));
    *v = (struct visit){line, now};
  }
  s->far.count = (size_t)(next - s->far.at);
}

/* Each section's steps share the far entries of the next, by their numbers of words. */
static seam_status list_far_entries(fold_map *map) {
  far_search *s = NULL;
  TRY(ALLOCATE_ZEROED(s, 1));
  s->distance = (uint32_t)(cache_holds.own / 4 / sizeof(double));
  for (size_t i = 0; i < map->nsections; i++) {
    const size_t before = s->far.count;
    s->now = map->sections[LESSER(i + 1, map->nsections - 1)].swept;
    if (i + 1 < map->nsections) fold_section_visit(map, i + 1, find_far_entries, s);
    size_t left = LESSER(s->far.count - before, UINT16_MAX);
    map->sections[i].far = s->far.count = before + left;
    const char *end = (char *)section_start(map, i + 1);
    for (fold_step *step = section_start(map, i); left > 0; step = step_after(step))
      left -= step->nfar = (uint16_t)(left * (size_t)((char *)step_after(step) - (char *)step) /
                                      (size_t)(end - (char *)step));
  }
  const seam_status status = words_trim(&s->far);
  map->far = s->far.at;
  free(s);
  return status;
}

seam_status fold_compile_copies(chains *c, fold_map *map) {
  const element e = guess_element(c);
  const uint32_t tile = GREATER(SWEEP_TILE / e.size, 1) * e.size;
  fold_builder b = {.mode = FOLD_MERGE, .row_length = e.row_length, .tiling = TILED_BY_CALLER};
  /* A group runs with its last entry's tile, when the others have been in the cache already. */
  for (uint32_t first = 0; first < c->n; first += tile) {
    const uint32_t end = LESSER(first + tile, c->n);
    for (uint32_t base = first; e.npatches > 0 && base + e.size <= end; base += e.size)
      add_blocks(c, &e, base, &b);
    for (uint32_t last = first; last < end; last++)
      if (c->copies[last] > 1)
        chain_append(c, last, fold_builder_group(&b, 0, c->copies[last], c->copies[last]));
    fold_builder_end_tile(&b, end, LESSER(tile, c->n - end));
  }
  TRY(fold_builder_finish(&b, map));
  /* The fields are not known yet, so reckon with two f64 in an entry. */
  const bool has_far = map->nsections > 1 && outgrows_last_cache(2 * sizeof(double) * c->n);
  return has_far ? list_far_entries(map) : SEAM_OK;
}
