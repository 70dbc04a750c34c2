#include "kernel/builder.h"

#define WORDS_IN(type) (sizeof(type) / sizeof(uint32_t))

enum {
  TILE_INDICES = 4096,
  SECTION_GROUPS = 4096,
  SHORTEST_RUN = 4,   /* in a row */
  FULL_SEARCHES = 16, /* that find no run, after which only samples are searched */
  LONGEST_SKIP = 1024,
  MOST_SLACK = 64,          /* words that are not worth giving back */
  SMALLEST_INNER_RUN = 128, /* one that cuts a list in two */
  SMALLEST_RUN = 24,        /* in all its rows; below this, indices are cheaper than a step */
};

static fold_form find_form(fold_mode mode, const fold_step *step) {
#define FORM_SHAPE(kind, mode, sources, entries, ...) {STEP_##kind, FOLD_##mode, sources, entries},
  static const struct {
    uint8_t kind, mode, nsources, nentries;
  } shapes[FORM_COUNT] = {{0}, FOR_EACH_FORM(FORM_SHAPE, )};
  /* The forms commute, so kernel_run keeps a map in reverse order from them if it matters. */
  if (mode == FOLD_MERGE_BEHIND || (mode == FOLD_CHAIN && step->nsources == 1)) mode = FOLD_MERGE;
  /* A lone source that is a partial result is no plain copy: a mean divides it. */
  if (mode == FOLD_ASSIGN && step->nsources == 1 && step->divisor > 1) return FORM_GENERAL;
  for (fold_form form = 1; form < FORM_COUNT; form++)
    if (shapes[form].kind == step->kind && shapes[form].mode == mode &&
        shapes[form].nsources == step->nsources && shapes[form].nentries == step->nentries)
      return form;
  return mode == FOLD_CHAIN ? FORM_GENERAL : form_for_many(mode, step);
}

static fold_step *step_at(const fold_builder *b, size_t word) {
  return (fold_step *)(b->steps.at + word);
}

static void end_section(fold_builder *b, uint32_t swept) {
  if (b->unmarked == 0) return;
  const fold_mark mark = {b->steps.count / WORDS_IN(fold_step),
                          b->words.count,
                          b->far_shared,
                          b->work,
                          (uint32_t)b->groups,
                          swept};
  words_append(&b->marks, &mark, WORDS_IN(fold_mark));
  b->unmarked = 0;
}

static void emit_step(fold_builder *b, fold_step step, step_kind kind, size_t count) {
  if (b->tiling != TILED_BY_CALLER && b->unmarked >= SECTION_GROUPS) end_section(b, 0);
  b->unmarked += count;
  const size_t groups = kind >= STEP_ALIGNED ? count * step.rows * step.row_length : count;
  if (kind != STEP_RUNS) b->groups += groups;
  b->work += groups * ((size_t)step.nsources + step.nentries);
  step.kind = (uint8_t)kind;
  step.count = (uint32_t)count;
  step.form = (uint8_t)find_form(b->mode, &step);
  words_append(&b->steps, &step, WORDS_IN(fold_step));
}

/* One index of each group: every `step`-th word from `at` or, without `at`, the group's number. */
typedef struct {
  const uint32_t *at;
  size_t step;
} column;

static inline uint32_t index_in(column c, size_t group) {
  return c.at ? c.at[group * c.step] : (uint32_t)group;
}

static inline int32_t distance(column c, size_t from, size_t to) {
  return (int32_t)(index_in(c, to) - index_in(c, from));
}

/* The first group from `at` on whose index is not that of `lag` groups before it, plus `move`. */
static size_t follow_column(column c, size_t at, size_t end, size_t lag, int32_t move) {
  enum { SHORT = 16, STRIDE = 128 };
  if (!c.at) return move == (int32_t)lag ? end : at;
  for (const size_t start = at; at < end && distance(c, at - lag, at) == move; at++)
    /* Once a run has lasted, whole vectors at a time. */
    for (size_t span = 0; c.step == 1 && at - start >= SHORT && (at - start) % SHORT == 0;
         at += span) {
      span = LESSER(LESSER(at - start, STRIDE), (end - at - 1) / SHORT * SHORT);
      uint32_t differs = span == 0;
      for (size_t i = at + 1; i <= at + span; i++)
        differs |= c.at[i] - c.at[i - lag] - (uint32_t)move;
      if (differs) break;
    }
  return at;
}

static bool counts_up(column c, size_t first, size_t end) {
  return follow_column(c, first + 1, end, 1, 1) == end;
}

static step_kind choose_list(const fold_builder *b, fold_step shape, const column *columns,
                             size_t first, size_t end) {
  shape.kind = STEP_NEXT_SOURCE;
  if (shape.nsources == 1 && find_form(b->mode, &shape) && counts_up(columns[0], first, end))
    return STEP_NEXT_SOURCE;
  shape.kind = STEP_NEXT_ENTRY;
  if (shape.nentries == 1 && find_form(b->mode, &shape) &&
      counts_up(columns[shape.nsources], first, end))
    return STEP_NEXT_ENTRY;
  return STEP_LIST;
}

/* Whether the first groups keep opening new pages, which the hardware does not see coming. */
static bool is_scattered(const column *columns, size_t ncolumns, size_t first, size_t end) {
  enum { SAMPLE = 128, PAGE_BITS = 9, SLOTS = 64 };
  uint32_t recent[SLOTS] = {0};
  size_t opened = 0;
  for (size_t g = first; g < LESSER(end, first + SAMPLE); g++)
    for (size_t j = 0; j < ncolumns; j++) {
      const uint32_t page = index_in(columns[j], g) >> PAGE_BITS;
      opened += recent[page % SLOTS] != page;
      recent[page % SLOTS] = page;
    }
  return opened > SAMPLE * 3 / 8 * GREATER(ncolumns, 2);
}

/* Writes `count` groups from the `first` on, each with an index from every column. */
static void interleave(const column *c, size_t ncolumns, size_t first, size_t count,
                       uint32_t *restrict out) {
  bool already = c[0].at != NULL;
  for (size_t j = 0; already && j < ncolumns; j++)
    already = c[j].at == c[0].at + j && c[j].step == ncolumns;
  if (already) {
    memcpy(out, c[0].at + first * ncolumns, count * ncolumns * sizeof *out);
  } else if (ncolumns == 2 && c[0].at && c[1].at && c[0].step == 1 && c[1].step == 1) {
    for (size_t g = 0; g < count; g++)
      out[2 * g] = c[0].at[first + g], out[2 * g + 1] = c[1].at[first + g];
  } else {
    for (size_t j = 0; j < ncolumns; j++)
      for (size_t g = 0; g < count; g++) out[g * ncolumns + j] = index_in(c[j], first + g);
  }
}

/* For groups with sources, and at most MAX_COLUMNS indices. */
static void emit_list(fold_builder *b, fold_step shape, const column *columns, size_t first,
                      size_t end) {
  const step_kind kind = choose_list(b, shape, columns, first, end);
  const size_t size = (size_t)shape.nsources + shape.nentries, listed = size - (kind != STEP_LIST);
  /* A message's lines are in another core's cache, however orderly they are. */
  shape.scattered = kind != STEP_LIST || is_scattered(columns, size, first, end);
  emit_step(b, shape, kind, end - first);
  if (kind != STEP_LIST)
    words_push(&b->words, index_in(columns[kind == STEP_NEXT_SOURCE ? 0 : size - 1], first));
  if (!words_grow(&b->words, (end - first) * listed)) return;
  uint32_t *out = b->words.at + b->words.count;
  interleave(columns + (kind == STEP_NEXT_SOURCE), listed, first, end - first, out);
  /* A sample will do: it only decides on prefetching. */
  for (size_t i = 0; i < (end - first) * listed; i += 61) b->highest = GREATER(b->highest, out[i]);
  b->words.count += (end - first) * listed;
}

void fold_builder_reserve(fold_builder *b, size_t indices) {
  words_grow(&b->words, indices + indices / SECTION_GROUPS + 1);
}

static void emit_columns(fold_builder *b, fold_step shape, const column *columns, size_t first,
                         size_t end) {
  for (; first < end; first += SECTION_GROUPS)
    emit_list(b, shape, columns, first, LESSER(first + SECTION_GROUPS, end));
}

/* As follow_column, for both columns. They take turns, so that neither runs far past the other's
 * end. */
static size_t follow(const column *c, size_t at, size_t end, size_t lag, int32_t source,
                     int32_t entry) {
  for (size_t reach = 8; at < end; reach *= 2) {
    const size_t stop = LESSER(at + reach, end);
    at = follow_column(c[1], at, follow_column(c[0], at, stop, lag, source), lag, entry);
    if (at < stop) break;
  }
  return at;
}

/* The longest row that starts at the first of two or more pairs, and the rows like it that follow.
 */
static fold_run find_run(const column *c, size_t first, size_t end) {
  fold_run run = {.rows = 1,
                  .source = {index_in(c[0], first), distance(c[0], first, first + 1), 0},
                  .entry = {index_in(c[1], first), distance(c[1], first, first + 1), 0}};
  /* A contiguous row stays whole, as it may be copied or sent in one piece. */
  const size_t most = run.source.along == 1 && run.entry.along == 1 ? end : first + SECTION_GROUPS;
  const size_t next = follow(c, first + 2, LESSER(end, most), 1, run.source.along, run.entry.along);
  run.length = (uint32_t)(next - first);
  if (run.length < SHORTEST_RUN || next == end || next == most) return run;
  run.source.across = distance(c[0], first, next);
  run.entry.across = distance(c[1], first, next);
  end = LESSER(end, next + SECTION_GROUPS);
  run.rows =
      (uint32_t)((follow(c, next, end, run.length, run.source.across, run.entry.across) - first) /
                 run.length);
  return run;
}

static void emit_run(fold_builder *b, fold_step shape, const fold_run *run) {
  fold_step *last = b->steps.count ? step_at(b, b->steps.count) - 1 : NULL;
  if (last && last->kind == STEP_RUNS && last->divisor == shape.divisor &&
      b->unmarked < SECTION_GROUPS)
    last->count++;
  else
    emit_step(b, shape, STEP_RUNS, 1);
  words_append(&b->words, run, WORDS_IN(fold_run));
  b->unmarked += (size_t)run->length * run->rows;
  b->groups += (size_t)run->length * run->rows;
  b->work += 2 * (size_t)run->length * run->rows;
}

static void emit_pairs(fold_builder *b, fold_step shape, const column *columns, size_t count) {
  size_t listed = 0;
  /* Only the whole list, or a long part of it, can be a run. */
  for (size_t at = 0, misses = 0; count - at >= (at ? SMALLEST_INNER_RUN : SMALLEST_RUN);) {
    const fold_run run = find_run(columns, at, count);
    const size_t size = (size_t)run.length * run.rows;
    if (size < (size == count ? SMALLEST_RUN : SMALLEST_INNER_RUN)) {
      /* Where there has been no structure for a while, only sample. */
      at += run.length - 1 +
            (++misses > FULL_SEARCHES && misses % 4 == 0 ? LESSER(4 * misses, LONGEST_SKIP) : 0);
      at = LESSER(at, count);
      continue;
    }
    emit_columns(b, shape, columns, listed, at);
    emit_run(b, shape, &run);
    listed = at += size;
    misses = 0;
  }
  if (count - listed > SECTION_GROUPS)
    fold_builder_reserve(b, (count - listed) * (columns[0].at && columns[1].at ? 2 : 1));
  emit_columns(b, shape, columns, listed, count);
}

void fold_builder_pairs(fold_builder *b, size_t count, const uint32_t *sources,
                        const uint32_t *entries) {
  emit_pairs(b, (fold_step){.nsources = 1, .nentries = 1, .divisor = 1},
             (column[]){{sources, 1}, {entries, 1}}, count);
}

void fold_builder_many_to_one(fold_builder *b, size_t count, uint32_t size, const uint32_t *sources,
                              const uint32_t *entries) {
  const fold_step shape = {.nsources = size, .nentries = 1, .divisor = 1};
  if (size == 1) {
    fold_builder_pairs(b, count, sources, entries);
  } else if (size < MAX_COLUMNS) {
    column columns[MAX_COLUMNS] = {{0}};
    for (size_t j = 0; j < size; j++) columns[j] = (column){sources + j, size};
    columns[size] = (column){entries, 1};
    emit_columns(b, shape, columns, 0, count);
  } else {
    for (size_t g = 0; g < count; g++) {
      if (g % SECTION_GROUPS == 0)
        emit_step(b, shape, STEP_LIST, LESSER(count - g, SECTION_GROUPS));
      words_append(&b->words, sources + g * size, size);
      words_push(&b->words, entries[g]);
    }
  }
}

static void emit_bucket(fold_builder *b, const bucket *k) {
  const size_t size = (size_t)k->shape.nsources + k->shape.nentries;
  if (k->shape.kind != STEP_LIST || k->shape.nsources == 0 || size > MAX_COLUMNS) {
    emit_step(b, k->shape, k->shape.kind, k->shape.count);
    words_append(&b->words, k->words.at, k->words.count);
    return;
  }
  column columns[MAX_COLUMNS] = {{0}};
  for (size_t j = 0; j < size; j++) columns[j] = (column){k->words.at + j, size};
  if (size == 2)
    emit_pairs(b, k->shape, columns, k->shape.count);
  else
    emit_columns(b, k->shape, columns, 0, k->shape.count);
}

static size_t count_prefetches(const fold_step *step) {
  const size_t count = step->count, size = (size_t)step->nsources + step->nentries;
  if (step->kind != STEP_SWEPT)
    return count * step->rows * (size_t)prefetches_for(step->row_length * (int)size);
  if (size > MAX_COLUMNS) return count * (size_t)prefetches_for(MAX_COLUMNS);
  return size <= SMALL_GROUP ? (count + 1) / 2 : count * (size_t)prefetches_for_group((int)size);
}

static void share_prefetching(fold_builder *b, size_t first_word, uint32_t next, uint32_t span) {
  size_t total = 0, done = 0;
  for (size_t at = first_word; at < b->steps.count; at += WORDS_IN(fold_step))
    total += count_prefetches(step_at(b, at));
  const size_t nfar = total ? LESSER(b->far.count - b->far_shared, UINT16_MAX) : 0;
  b->far.count = b->far_shared += nfar;
  for (size_t at = first_word; total > 0 && at < b->steps.count; at += WORDS_IN(fold_step)) {
    fold_step *step = step_at(b, at);
    const size_t before = done;
    done += count_prefetches(step);
    step->prefetch_from = next + (uint32_t)(span * before / total);
    step->prefetch_pace = (uint16_t)LESSER((16 * (size_t)span + total - 1) / total, UINT16_MAX);
    step->nfar = (uint16_t)(nfar * done / total - nfar * before / total);
  }
}

static uint64_t order_of(const bucket *k) {
  return (uint64_t)(UINT8_MAX - k->shape.rows) << 40 | (uint64_t)k->shape.nentries << 8 |
         (UINT8_MAX - k->shape.kind);
}

/* The same order in every tile lets the processor predict which kernel comes next. */
static void sort_buckets(fold_builder *b) {
  for (int i = 1; i < b->nbuckets; i++)
    for (int j = i; j > 0 && order_of(&b->buckets[j - 1]) > order_of(&b->buckets[j]); j--) {
      const bucket later = b->buckets[j - 1];
      b->buckets[j - 1] = b->buckets[j];
      b->buckets[j] = later;
    }
}

void fold_builder_end_tile(fold_builder *b, uint32_t next, uint32_t span) {
  const size_t first_word = b->steps.count;
  if (b->tiling == TILED_BY_CALLER) sort_buckets(b);
  for (bucket *k = b->buckets; k < b->buckets + b->nbuckets; k++) {
    if (k->words.failed)
      b->words.failed = true;
    else
      emit_bucket(b, k);
    k->words.count = 0;
  }
  if (b->tiling == TILED_BY_CALLER) {
    share_prefetching(b, first_word, next, span);
    if (next > 0) end_section(b, next);
  }
  b->nbuckets = b->recent = 0;
  b->pending = 0;
}

static inline bool holds(const bucket *k, step_kind kind, uint32_t rows, uint32_t nsources,
                         uint32_t nentries, uint32_t divisor) {
  return k->shape.nentries == nentries && k->shape.nsources == nsources && k->shape.kind == kind &&
         k->shape.rows == rows && k->shape.divisor == divisor;
}

static inline words *add(fold_builder *b, step_kind kind, uint32_t rows, uint32_t nsources,
                         uint32_t nentries, uint32_t divisor) {
  if (b->nbuckets == 0 || !holds(&b->buckets[b->recent], kind, rows, nsources, nentries, divisor)) {
    /* Tiles end only where the shape changes, so that no run is cut. */
    if (b->nbuckets == MAX_BUCKETS || b->tiling == TILED_BY_SHAPE ||
        (b->tiling == TILED_BY_SIZE && b->pending >= TILE_INDICES))
      fold_builder_end_tile(b, 0, 0);
    int at = 0;
    while (at < b->nbuckets && !holds(&b->buckets[at], kind, rows, nsources, nentries, divisor))
      at++;
    if (at == b->nbuckets)
      b->buckets[b->nbuckets++].shape = (fold_step){.kind = (uint8_t)kind,
                                                    .rows = (uint8_t)rows,
                                                    .row_length = (uint8_t)b->row_length,
                                                    .nsources = nsources,
                                                    .nentries = nentries,
                                                    .divisor = divisor};
    b->recent = at;
  }
  b->pending += (size_t)nsources + nentries;
  b->buckets[b->recent].shape.count++;
  return &b->buckets[b->recent].words;
}

words *fold_builder_group(fold_builder *b, uint32_t nsources, uint32_t nentries, uint32_t divisor) {
  return add(b, b->tiling == TILED_BY_CALLER ? STEP_SWEPT : STEP_LIST, 0, nsources, nentries,
             divisor);
}

void fold_builder_block(fold_builder *b, step_kind kind, uint32_t rows, uint32_t ncolumns,
                        const fold_column *columns) {
  words_append(add(b, kind, rows, 0, ncolumns, ncolumns), columns,
               ncolumns * WORDS_IN(fold_column));
}

static void *trim(words *w) {
  buffer b = {w->at, 0};
  if (w->capacity - w->count > MOST_SLACK)
    w->failed = w->failed || buffer_resize(&b, w->count * sizeof *w->at) != SEAM_OK;
  return b.data;
}

seam_status fold_builder_finish(fold_builder *b, fold_map *map) {
  fold_builder_end_tile(b, 0, 0);
  end_section(b, UINT32_MAX);
  for (bucket *k = b->buckets; k < b->buckets + MAX_BUCKETS; k++)
    if (k->words.at) words_free(&k->words);
  *map = (fold_map){.mode = b->mode,
                    .nsteps = b->steps.count / WORDS_IN(fold_step),
                    .nwords = b->words.count,
                    .nsections = b->marks.count / WORDS_IN(fold_mark),
                    .sections = trim(&b->marks),
                    .nfar = b->far.count,
                    .far = trim(&b->far),
                    .steps = trim(&b->steps),
                    .words = trim(&b->words)};
  if (b->tiling == TILED_BY_CALLER && map->nsections > 0 && !b->marks.failed)
    map->sweep = map->sections[map->nsections - 1].swept;
  map->reach = GREATER(map->sweep, b->highest);
  if (!b->steps.failed && !b->words.failed && !b->far.failed && !b->marks.failed) return SEAM_OK;
  fold_map_free(map);
  return SEAM_ERR_MEMORY;
}
