#include "kernel/builder.h"

#include "kernel/forms.h"

#define WORDS_IN(type) (sizeof(type) / sizeof(uint32_t))

enum {
  MAX_BUCKETS = 32,
  TILE_INDICES = 4096,
  SECTION_GROUPS = 4096,
  SHORTEST_ROW = 4,         /* of pairs, if it is one of several */
  SMALLEST_RUN = 24,        /* pairs in all its rows; below this, indices are cheaper than a step */
  SMALLEST_INNER_RUN = 128, /* one that cuts a list in two */
  LONGEST_SKIP = 1024
};

/* ---- Steps ---- */

#define FORM_KEY(kind, mode, sources, entries, length)                                             \
  ((kind) << 26 | (mode) << 24 | (sources) << 16 | (entries) << 8 | (length))
#define FORM_CASE(kind, mode, sources, entries, length, ...)                                       \
  case FORM_KEY(STEP_##kind, FOLD_##mode, sources, entries, length):                               \
    return FORM_##kind##_##mode##_##sources##_##entries##_##length;

static uint8_t find_form(fold_mode mode, const fold_step *s, step_kind kind, uint32_t nsources,
                         uint32_t nentries, uint32_t length) {
  /* The forms commute, so kernel_run keeps a map in reverse order from them if it matters. */
  if (mode == FOLD_MERGE_BEHIND || (mode == FOLD_CHAIN && s->nsources == 1)) mode = FOLD_MERGE;
  /* A lone source that is a partial result is no plain copy: a mean divides it. */
  if (mode == FOLD_ASSIGN && nsources == 1 && s->divisor > 1) return FORM_NONE;
  switch (FORM_KEY(kind, mode, LESSER(nsources, ANY), LESSER(nentries, ANY), LESSER(length, ANY))) {
    FOR_EACH_FORM(FORM_CASE, )
    FOR_EACH_ORDER_FORM(FORM_CASE, )
  }
  return FORM_NONE;
}

static void end_section(fold_builder *b, uint32_t swept, words *marks) {
  b->mark.swept = swept;
  words_append(marks, &b->mark, WORDS_IN(fold_mark));
  b->unmarked = 0;
}

/* Returns the step, whose words the caller then writes, or NULL on failure. */
static fold_step *add_step(fold_builder *b, fold_step s, size_t nwords) {
  if (b->tiling != TILED_BY_CALLER && b->unmarked >= SECTION_GROUPS) end_section(b, 0, &b->marks);
  nwords = round_up(nwords, 2);
  if (!words_grow(&b->words, WORDS_IN(fold_step) + nwords)) return NULL;
  const bool is_block = s.kind >= STEP_ALIGNED;
  s.form = find_form(b->mode, &s, s.kind, s.nsources, s.nentries, is_block ? s.row_length : ANY);
  if (is_block) s.general_form = find_form(b->mode, &s, s.kind, s.nsources, s.nentries, ANY);
  if (s.kind <= STEP_SWEPT)
    s.general_form = find_form(b->mode, &s, STEP_LIST, s.nsources ? ANY : 0, ANY, ANY);
  s.nwords = (uint32_t)nwords;
  const size_t groups = is_block ? (size_t)s.count * s.rows * s.row_length : s.count;
  b->unmarked += groups;
  b->mark.groups += (uint32_t)groups;
  b->mark.work += groups * ((size_t)s.nsources + s.nentries);
  fold_step *added = memcpy(b->words.at + b->words.count, &s, sizeof s);
  b->mark.word = b->words.count += WORDS_IN(fold_step) + nwords;
  return added;
}

void fold_builder_reserve(fold_builder *b, size_t indices) {
  words_grow(&b->words, indices + indices / 32); /* some for the steps and sections */
}

/* ---- Lists ---- */

/* The groups' sources or their entries. Group g's start at at[g * step]; without `at`, it has the
 * one index g. */
typedef struct {
  const uint32_t *at;
  size_t step;
} side;

static inline uint32_t index_in(side s, size_t group, size_t j) {
  return s.at ? s.at[group * s.step + j] : (uint32_t)group;
}

static inline uint32_t distance(side s, size_t from, size_t to) {
  return index_in(s, to, 0) - index_in(s, from, 0);
}

/* Whether the index moves by `along` on each of `moves` steps from the group `first`. */
static inline bool moves_by(side s, size_t first, size_t moves, int16_t along) {
  const uint32_t move = (uint32_t)(int32_t)along;
  if (distance(s, first, first + moves) != (uint32_t)moves * move) return false;
  uint32_t differs = 0;
  for (size_t g = first; s.at && g < first + moves; g++) differs |= distance(s, g, g + 1) - move;
  return !differs;
}

/* Whether the hardware would not see a list's indices coming: they all lie in one array and skip
 * lines of it, or the first ones keep opening new pages. Each group has `size` of them. */
static bool is_scattered(const fold_step *list, size_t size, uint32_t highest) {
  enum { SAMPLE = 128, LINE = 8, PAGE_BITS = 9, SLOTS = 64 };
  if (highest >> PAGE_BITS < SLOTS) return false;
  const uint32_t *w = step_words(list);
  const size_t span = (size_t)labs((long)w[(list->count - 1) * size] - (long)w[0]);
  if (list->kind != STEP_LIST && span > LINE * size * list->count) return true;
  uint32_t recent[SLOTS] = {0};
  size_t opened = 0;
  for (size_t i = 0; i < LESSER(list->count, SAMPLE) * size; i++) {
    const uint32_t page = w[i] >> PAGE_BITS;
    opened += recent[page % SLOTS] != page;
    recent[page % SLOTS] = page;
  }
  return opened > SAMPLE * 3 / 8 * GREATER(size, 2);
}

/* Writes `count` groups from the `first` on, with widths[i] indices from each side. */
static void interleave(const side *sides, const size_t *widths, size_t first, size_t count,
                       uint32_t *restrict out) {
  const size_t size = widths[0] + widths[1];
  const side a = sides[widths[0] == 0], b = sides[1];
  if (a.at && a.step == size && (!widths[0] || !widths[1] || b.at == a.at + widths[0])) {
    memcpy(out, a.at + first * size, count * size * sizeof *out);
  } else if (size == 2 && a.at && b.at && a.step == 1 && b.step == 1) {
    for (size_t g = 0; g < count; g++)
      out[2 * g] = a.at[first + g], out[2 * g + 1] = b.at[first + g];
  } else {
    for (int i = 0; i < 2; i++)
      for (size_t j = 0; j < widths[i]; j++, out++)
        for (size_t g = 0; g < count; g++) out[g * size] = index_in(sides[i], first + g, j);
  }
}

/* A side of one column that counts up is not listed, if there is a form for that. */
static void add_list(fold_builder *b, fold_step s, const side *sides, size_t first, size_t count) {
  size_t widths[2] = {s.nsources, s.nentries};
  for (int i = 0; i < 2 && s.kind == STEP_LIST; i++) {
    const step_kind kind = i == 0 ? STEP_NEXT_SOURCE : STEP_NEXT_ENTRY;
    if (widths[i] == 1 && moves_by(sides[i], first, count - 1, 1) &&
        find_form(b->mode, &s, kind, s.nsources, s.nentries, ANY))
      s.kind = (uint8_t)kind, s.first = index_in(sides[i], first, 0), widths[i] = 0;
  }
  s.count = (uint32_t)count;
  const size_t listed = count * (widths[0] + widths[1]);
  fold_step *step = add_step(b, s, listed);
  if (!step) return;
  uint32_t *out = (uint32_t *)step_words(step);
  interleave(sides, widths, first, count, out);
  /* A sample will do: it only decides on prefetching. */
  for (size_t i = 0; i < listed; i += 61) b->highest = GREATER(b->highest, out[i]);
  b->highest = GREATER(b->highest, s.first + s.count);
  step->scattered = is_scattered(step, widths[0] + widths[1], b->highest);
}

static void add_lists(fold_builder *b, fold_step s, const side *sides, size_t first, size_t end) {
  if (end - first > SECTION_GROUPS)
    fold_builder_reserve(b, (end - first) * ((sides[0].at ? s.nsources : 0) + !!sides[1].at));
  for (; first < end; first += SECTION_GROUPS)
    add_list(b, s, sides, first, LESSER(end - first, SECTION_GROUPS));
}

/* ---- Runs: rows of pairs that are equally long, and move by equal strides ---- */

typedef struct {
  int16_t along[2];
  size_t length, count;
} run;

static inline bool continues(const side *sides, const run *r, size_t first, size_t moves) {
  return moves_by(sides[0], first, moves, r->along[0]) &&
         moves_by(sides[1], first, moves, r->along[1]);
}

/* The longest row that starts at the first of two or more pairs, and those like it that follow. */
static run find_run(const side *sides, size_t first, size_t end) {
  run r = {.length = 1, .count = 1};
  for (int i = 0; i < 2; i++) r.along[i] = (int16_t)distance(sides[i], first, first + 1);
  /* A contiguous row stays whole, as it may be copied or sent in one piece. */
  const size_t in_section = LESSER(end - first, SECTION_GROUPS);
  const size_t longest = r.along[0] == 1 && r.along[1] == 1 ? end - first : in_section;
  /* The longer a row has lasted, the more of it is checked at once, in vectors. */
  for (size_t moves = 1; moves > 0 && r.length < longest;) {
    moves = LESSER(moves, longest - r.length);
    const bool goes_on = continues(sides, &r, first + r.length - 1, moves);
    r.length += goes_on ? moves : 0;
    moves = goes_on ? LESSER(4 * moves, 256) : moves / 4 + (moves > 1 && moves < 4);
  }
  for (; r.length >= SHORTEST_ROW && (r.count + 1) * r.length <= in_section; r.count++) {
    const size_t row = first + r.count * r.length, last = row + r.length - 1;
    if (!continues(sides, &r, row, r.length - 1)) break;
    if (last + 1 < end && continues(sides, &r, last, 1)) break;
  }
  return r;
}

static void add_run(fold_builder *b, fold_step s, const side *sides, size_t first, const run *r) {
  s.kind = r->along[0] == 1 && r->along[1] == 1 ? STEP_ALIGNED : STEP_STRIDED;
  s.rows = 1;
  s.row_length = (uint32_t)r->length;
  s.count = (uint32_t)r->count;
  const fold_step *step = add_step(b, s, 2 * r->count * WORDS_IN(fold_column));
  for (size_t j = 0; step && j < 2 * r->count; j++)
    ((fold_column *)step_columns(step))[j] =
        (fold_column){index_in(sides[j % 2], first + j / 2 * r->length, 0), r->along[j % 2], 0};
}

/* Adds groups of one shape, as lists and, if they are pairs, as runs. */
static void add_groups(fold_builder *b, fold_step s, const side *sides, size_t count) {
  size_t listed = 0;
  for (size_t at = 0, misses = 0; s.nsources == 1 && s.nentries == 1 &&
                                  at + (at ? SMALLEST_INNER_RUN : SMALLEST_RUN) <= count;) {
    const run r = find_run(sides, at, count);
    const size_t size = r.length * r.count;
    if (size < count && size < SMALLEST_INNER_RUN) {
      /* Where there has been no structure for a while, only sample. A skip may end within a row. */
      at += r.length + (++misses % 4 == 0 ? LESSER(misses * misses, LONGEST_SKIP) : 0);
      continue;
    }
    add_lists(b, s, sides, listed, at);
    add_run(b, s, sides, at, &r);
    listed = at += size;
    misses = 0;
  }
  add_lists(b, s, sides, listed, count);
}

void fold_builder_many_to_one(fold_builder *b, size_t count, uint32_t size, const uint32_t *sources,
                              const uint32_t *entries) {
  add_groups(b, (fold_step){.nsources = size, .nentries = 1, .divisor = 1},
             (side[]){{sources, size}, {entries, 1}}, count);
}

/* ---- Tiles ---- */

typedef struct bucket {
  fold_step shape;
  words words;
} bucket;

static void empty_bucket(fold_builder *b, bucket *k) {
  const size_t size = (size_t)k->shape.nsources + k->shape.nentries;
  if (k->words.failed) {
    b->words.failed = true;
  } else if (k->shape.kind == STEP_LIST) {
    const side sides[2] = {{k->words.at, size}, {k->words.at + k->shape.nsources, size}};
    add_groups(b, k->shape, sides, k->shape.count);
  } else {
    fold_step *step = add_step(b, k->shape, k->words.count);
    if (step) memcpy(step + 1, k->words.at, k->words.count * sizeof(uint32_t));
  }
  k->words.count = 0;
}

/* In eighths. */
static size_t count_prefetches(const fold_step *s) {
  const size_t indices =
      s->rows ? (size_t)s->nentries * s->count * s->rows * s->row_length : s->nwords;
  return indices * 8 / prefetch_period(s->kind);
}

static void share_prefetching(fold_step *first, const fold_step *end, uint32_t next, size_t span) {
  size_t total = 0, done = 0;
  for (const fold_step *s = first; s < end; s = step_after(s)) total += count_prefetches(s);
  for (fold_step *s = first; total > 0 && s < end; done += count_prefetches(s), s = step_after(s)) {
    s->prefetch_from = next + (uint32_t)(span * done / total);
    s->prefetch_pace = (uint16_t)LESSER((span * 16 * 8 + total - 1) / total, UINT16_MAX);
  }
}

void fold_builder_end_tile(fold_builder *b, uint32_t next, uint32_t span) {
  const size_t first = b->words.count;
  for (int i = 0; i < b->nbuckets; i++) empty_bucket(b, &b->buckets[i]);
  b->nbuckets = b->recent = 0;
  b->pending = 0;
  if (next == 0 || b->unmarked == 0) return;
  share_prefetching((fold_step *)(b->words.at + first), (fold_step *)(b->words.at + b->words.count),
                    next, span);
  end_section(b, next, &b->marks);
}

static inline bool is_like(const fold_step *a, const fold_step *b) {
  return a->nentries == b->nentries && a->nsources == b->nsources && a->kind == b->kind &&
         a->rows == b->rows && a->divisor == b->divisor;
}

/* The same order in every tile lets the processor predict which kernel comes next. */
static bool runs_before(const fold_step *a, const fold_step *b) {
  if (a->rows != b->rows) return a->rows > b->rows;
  return a->nentries != b->nentries ? a->nentries < b->nentries : a->kind > b->kind;
}

/* Makes `recent` the bucket of a shape that differs from the last group's. False on failure. */
static bool find_bucket(fold_builder *b, const fold_step *shape) {
  if (b->words.failed || (!b->buckets && ALLOCATE_ZEROED(b->buckets, MAX_BUCKETS) != SEAM_OK))
    return b->words.failed = true, false;
  /* Tiles end only where the shape changes, so that no run is cut. */
  if (b->nbuckets == MAX_BUCKETS || b->tiling == TILED_BY_SHAPE ||
      (b->tiling == TILED_BY_SIZE && b->pending >= TILE_INDICES))
    fold_builder_end_tile(b, 0, 0);
  for (b->recent = 0; b->recent < b->nbuckets; b->recent++)
    if (is_like(&b->buckets[b->recent].shape, shape)) return true;
  const bucket added = {*shape, b->buckets[b->nbuckets++].words};
  for (; b->recent > 0 && runs_before(shape, &b->buckets[b->recent - 1].shape); b->recent--)
    b->buckets[b->recent] = b->buckets[b->recent - 1];
  b->buckets[b->recent] = added;
  return true;
}

static inline words *add_to_bucket(fold_builder *b, const fold_step shape) {
  if ((b->nbuckets == 0 || !is_like(&b->buckets[b->recent].shape, &shape)) &&
      !find_bucket(b, (fold_step[]){shape}))
    return &b->words; /* which has failed, and is thrown away */
  b->pending += (size_t)shape.nsources + shape.nentries;
  b->buckets[b->recent].shape.count++;
  return &b->buckets[b->recent].words;
}

words *fold_builder_group(fold_builder *b, uint32_t nsources, uint32_t nentries, uint32_t divisor) {
  return add_to_bucket(b, (fold_step){.kind = b->tiling == TILED_BY_CALLER ? STEP_SWEPT : STEP_LIST,
                                      .nsources = nsources,
                                      .nentries = nentries,
                                      .divisor = divisor});
}

void fold_builder_block(fold_builder *b, step_kind kind, uint32_t rows, uint32_t ncolumns,
                        const fold_column *columns) {
  const fold_step shape = {.kind = (uint8_t)kind,
                           .rows = rows & 127,
                           .row_length = b->row_length,
                           .nentries = ncolumns,
                           .divisor = ncolumns};
  words_append(add_to_bucket(b, shape), columns, ncolumns * WORDS_IN(fold_column));
}

seam_status fold_builder_finish(fold_builder *b, fold_map *map) {
  words *w = &b->words;
  fold_builder_end_tile(b, 0, 0);
  for (int i = 0; b->buckets && i < MAX_BUCKETS; i++) free(b->buckets[i].words.at);
  free(b->buckets);
  const size_t nwords = w->count;
  words_append(w, b->marks.at, b->marks.count);
  if (b->unmarked > 0) end_section(b, UINT32_MAX, w);
  free(b->marks.at);
  w->failed |= b->marks.failed;
  if (words_trim(w) != SEAM_OK) {
    free(w->at);
    return *map = (fold_map){0}, SEAM_ERR_MEMORY;
  }
  *map = (fold_map){.mode = b->mode,
                    .sweep = b->tiling == TILED_BY_CALLER ? b->mark.swept : 0,
                    .nwords = nwords,
                    .nsections = (w->count - nwords) / WORDS_IN(fold_mark),
                    .words = w->at};
  map->reach = GREATER(map->sweep, b->highest);
  if (map->words) map->sections = (fold_mark *)(map->words + nwords);
  return SEAM_OK;
}
