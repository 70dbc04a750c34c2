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

size_t fold_map_cut(const fold_map *map, size_t first, size_t end, size_t i, size_t parts) {
  const size_t before = first ? map->sections[first - 1].work : 0;
  const size_t wanted = before + (map->sections[end - 1].work - before) * i / parts;
  while (first < end) {
    const size_t middle = first + (end - first) / 2;
    if (map->sections[middle].work <= wanted)
      first = middle + 1;
    else
      end = middle;
  }
  return first;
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

static const uint32_t *expand_counting(batch *b, const fold_step *step, const uint32_t *at) {
  const uint32_t first = *at++, size = step->nsources + step->nentries;
  const uint32_t counting = step->kind == STEP_NEXT_SOURCE ? 0 : size - 1;
  for (uint32_t done = 0, count = 0; done < step->count; done += count) {
    count = LESSER(step->count - done, BATCH / size);
    uint32_t *groups = next_groups(b, count);
    for (uint32_t g = 0; g < count; g++) groups[g * size + counting] = first + done + g;
    for (uint32_t j = 0; j < size - 1; j++)
      for (uint32_t g = 0; g < count; g++)
        groups[g * size + j + (counting == 0)] = at[g * (size - 1) + j];
    at += (size_t)count * (size - 1);
  }
  return at;
}

static uint32_t locate(struct run_side side, uint32_t row, uint32_t i) {
  return side.first + (uint32_t)side.across * row + (uint32_t)side.along * i;
}

static const uint32_t *expand_runs(batch *b, const fold_step *step, const uint32_t *at) {
  const fold_run *run = (const fold_run *)at;
  for (; run < (const fold_run *)at + step->count; run++)
    for (uint32_t row = 0; row < run->rows; row++)
      for (uint32_t i = 0; i < run->length;) {
        const struct run_side source = run->source, entry = run->entry;
        const uint32_t end = i + LESSER(run->length - i, BATCH / 2);
        for (uint32_t *group = next_groups(b, end - i); i < end; i++, group += 2) {
          group[0] = locate(source, row, i);
          group[1] = locate(entry, row, i);
        }
      }
  return (const uint32_t *)run;
}

static const uint32_t *expand_rows(batch *b, const fold_step *step, const uint32_t *at) {
  const fold_column *c = (const fold_column *)at;
  const uint32_t size = step->nentries, length = step->row_length;
  for (uint32_t block = 0; block < step->count; block++, c += size) {
    for (uint32_t row = 0; row < step->rows; row++) {
      uint32_t *groups = next_groups(b, length);
      for (uint32_t j = 0; j < size; j++) {
        const fold_column column = block_column(c, size, j);
        for (uint32_t i = 0; i < length; i++) groups[i * size + j] = column_entry(column, row, i);
      }
    }
  }
  return (const uint32_t *)c;
}

const uint32_t *fold_step_visit(const fold_map *map, const fold_step *step, const uint32_t *at,
                                fold_visitor *visit, const void *context) {
  const fold_list list = {map->mode,      step->count,   step->nsources,
                          step->nentries, step->divisor, at};
  if (step->kind <= STEP_MANY) {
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
    at = expand_runs(&b, step, at);
  else if (step->kind >= STEP_ALIGNED)
    at = expand_rows(&b, step, at);
  else
    at = expand_counting(&b, step, at);
  deliver(&b);
  return at;
}

void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context) {
  const uint32_t *at = map->words;
  for (size_t i = 0; i < map->nsteps; i++)
    at = fold_step_visit(map, &map->steps[i], at, visit, context);
}
