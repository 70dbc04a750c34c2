#include "kernel/map.h"

void fold_map_free(fold_map *map) {
  free(map->steps);
  free(map->words);
  free(map->far);
  free(map->sections);
  *map = (fold_map){0};
}

size_t fold_map_bytes(const fold_map *map) {
  return map->nsections * sizeof *map->sections + map->nsteps * sizeof *map->steps +
         (map->nwords + map->nfar) * sizeof(uint32_t);
}

const fold_run *fold_map_contiguous(const fold_map *map) {
  if (map->nsteps != 1 || map->steps->kind != STEP_RUNS || map->steps->count != 1) return NULL;
  const fold_run *run = (const fold_run *)map->words;
  return run->rows == 1 && run->source.along == 1 && run->entry.along == 1 ? run : NULL;
}

enum { BATCH = 1024 };

typedef struct {
  fold_list list;
  fold_visitor *visit;
  const void *context;
  uint32_t indices[BATCH];
} batch;

static void deliver(batch *b) {
  if (b->list.count > 0) b->visit(&b->list, b->context);
  b->list.count = 0;
}

static inline uint32_t *next_groups(batch *b, uint32_t count) {
  const size_t size = b->list.nsources + b->list.nentries;
  if ((b->list.count + count) * size > BATCH) deliver(b);
  b->list.count += count;
  return b->indices + (b->list.count - count) * size;
}

static const uint32_t *spell_counting(batch *b, const fold_step *step, const uint32_t *at) {
  const uint32_t first = *at++, size = step->nsources + step->nentries;
  const uint32_t counting = step->kind == STEP_NEXT_SOURCE ? 0 : size - 1;
  for (uint32_t g = 0; g < step->count; g++) {
    uint32_t *group = next_groups(b, 1);
    for (uint32_t j = 0; j < size; j++) group[j] = j == counting ? first + g : *at++;
  }
  return at;
}

static uint32_t locate(uint32_t first, int32_t along, uint32_t i, int32_t across, uint32_t row) {
  return first + (uint32_t)along * i + (uint32_t)across * row;
}

static const uint32_t *spell_runs(batch *b, const fold_step *step, const uint32_t *at) {
  const fold_run *run = (const fold_run *)at;
  for (; run < (const fold_run *)at + step->count; run++)
    for (uint32_t row = 0; row < run->rows; row++)
      for (uint32_t i = 0; i < run->length; i++) {
        uint32_t *group = next_groups(b, 1);
        group[0] = locate(run->source.first, run->source.along, i, run->source.across, row);
        group[1] = locate(run->entry.first, run->entry.along, i, run->entry.across, row);
      }
  return (const uint32_t *)run;
}

static const uint32_t *spell_rows(batch *b, const fold_step *step, const uint32_t *at) {
  const fold_column *c = (const fold_column *)at;
  const uint32_t size = step->nentries, length = step->row_length;
  for (uint32_t block = 0; block < step->count; block++, c += size) {
    /* A pair's columns may be swapped to suit the kernels; the listed order is ascending. */
    const uint32_t swapped = size == 2 && c[0].first > c[1].first;
    for (uint32_t row = 0; row < step->rows; row++) {
      uint32_t *groups = next_groups(b, length);
      for (uint32_t j = 0; j < size; j++) {
        const fold_column column = c[j ^ swapped];
        for (uint32_t i = 0; i < length; i++)
          groups[i * size + j] = locate(column.first, column.along, i, column.across, row);
      }
    }
  }
  return (const uint32_t *)c;
}

const uint32_t *fold_step_visit(const fold_map *map, const fold_step *step, const uint32_t *at,
                                fold_visitor *visit, const void *context) {
  const fold_list list = {map->mode,      step->count,   step->nsources,
                          step->nentries, step->divisor, at};
  if (step->kind == STEP_LIST) {
    visit(&list, context);
    return at + (size_t)list.count * ((size_t)list.nsources + list.nentries);
  }
  batch b;
  b.list = list;
  b.list.count = 0;
  b.list.indices = b.indices;
  b.visit = visit;
  b.context = context;
  if (step->kind == STEP_RUNS)
    at = spell_runs(&b, step, at);
  else if (step->kind >= STEP_ALIGNED)
    at = spell_rows(&b, step, at);
  else
    at = spell_counting(&b, step, at);
  deliver(&b);
  return at;
}

void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context) {
  const uint32_t *at = map->words;
  for (size_t i = 0; i < map->nsteps; i++)
    at = fold_step_visit(map, &map->steps[i], at, visit, context);
}
