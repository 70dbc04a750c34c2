#include "kernel/map.h"

void fold_map_free(fold_map *map) {
  free(map->words);
  free(map->far);
  *map = (fold_map){0};
}

size_t fold_map_bytes(const fold_map *map) {
  const size_t nfar = map->far ? map->sections[map->nsections - 1].far : 0;
  return map->nsections * sizeof *map->sections + (map->nwords + nfar) * sizeof(uint32_t);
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

const fold_step *fold_map_contiguous(const fold_map *map) {
  const fold_step *step = (const fold_step *)map->words;
  const bool is_alone = step && step_after(step) == section_start(map, map->nsections);
  return is_alone && step->kind == STEP_ALIGNED && step->nsources && step->count == 1 ? step : NULL;
}

enum { BATCH = 1024 }; /* indices */

static void visit_counting(const fold_step *step, fold_list list, fold_visitor *visit,
                           const void *context) {
  const uint32_t size = list.nsources + list.nentries;
  const uint32_t counting = step->kind == STEP_NEXT_SOURCE ? 0 : size - 1;
  uint32_t indices[BATCH];
  list.indices = indices;
  for (uint32_t done = 0; done < step->count; done += list.count) {
    const uint32_t *listed = step_words(step) + (size_t)done * (size - 1);
    list.count = LESSER(step->count - done, BATCH / size);
    for (uint32_t j = 0; j < size; j++)
      for (uint32_t g = 0; g < list.count; g++)
        indices[g * size + j] =
            j == counting ? step->first + done + g : listed[g * (size - 1) + j - (j > counting)];
    visit(&list, context);
  }
}

static void visit_blocks(const fold_step *step, fold_list list, fold_visitor *visit,
                         const void *context) {
  typedef uint32_t group __attribute__((vector_size(MAX_BLOCK_COLUMNS * sizeof(uint32_t))));
  const uint32_t size = list.nsources + list.nentries, length = step->row_length;
  uint32_t indices[BATCH + MAX_BLOCK_COLUMNS], *next = indices;
  list.indices = indices;
  const fold_column *block = step_columns(step);
  for (uint32_t left = step->count; left > 0; left--, block += size) {
    group first = {0}, along = {0}, across = {0};
    for (uint32_t j = 0; j < MAX_BLOCK_COLUMNS; j++) {
      const fold_column c = block_column(block, list.nentries, LESSER(j, size - 1));
      first[j] = c.first, along[j] = (uint32_t)c.along, across[j] = (uint32_t)c.across;
    }
    for (uint32_t row = step->rows; row > 0; row--, first += across) {
      group at = first;
      for (uint32_t i = 0; i < length; i++, at += along) {
        memcpy(next, &at, sizeof at);
        if ((next += size) < indices + BATCH) continue;
        list.count = (uint32_t)(next - indices) / size;
        visit(&list, context);
        next = indices;
      }
    }
  }
  list.count = (uint32_t)(next - indices) / size;
  if (list.count > 0) visit(&list, context);
}

void fold_step_visit(fold_mode mode, const fold_step *step, fold_visitor *visit,
                     const void *context) {
  const fold_list list = {mode,           step->count,   step->nsources,
                          step->nentries, step->divisor, step_words(step)};
  if (step->kind >= STEP_ALIGNED)
    visit_blocks(step, list, visit, context);
  else if (step->kind >= STEP_NEXT_SOURCE)
    visit_counting(step, list, visit, context);
  else
    visit(&list, context);
}

void fold_section_visit(const fold_map *map, size_t section, fold_visitor *visit,
                        const void *context) {
  const fold_step *end = section_start(map, section + 1);
  for (const fold_step *step = section_start(map, section); step < end; step = step_after(step))
    fold_step_visit(map->mode, step, visit, context);
}

void fold_map_visit(const fold_map *map, fold_visitor *visit, const void *context) {
  for (size_t s = 0; s < map->nsections; s++) fold_section_visit(map, s, visit, context);
}
