#include "kernel/dot.h"

#include "kernel/invariant.h"

INLINE f64 load(const dot_rows *r, const char *at) {
  f64 wide;
  f32 narrow;
  if (r->f32) return memcpy(&narrow, at, sizeof narrow), narrow;
  return memcpy(&wide, at, sizeof wide), wide;
}

INLINE f64 product_at(const dot_rows *r, size_t i) {
  if (!(r->mask[i / 32] >> i % 32 & 1)) return 0;
  return load(r, r->x + i * r->x_step) * load(r, r->y + i * r->y_step);
}

/* How many of a chunk's values the vector loops can take. */
static size_t whole_vectors(const dot_rows *r, size_t count) {
  const size_t size = r->f32 ? sizeof(f32) : sizeof(f64);
  return r->x_step == size && r->y_step == size ? count / DOT_LANES * DOT_LANES : 0;
}

static f64 sum_chunk(const dot_loops *loops, const dot_rows *r, size_t first, size_t count) {
  const size_t whole = whole_vectors(r, count);
  if (whole == count) return loops->plain(r, first, whole, NULL);
  f64 rest[DOT_LANES] = {0};
  for (size_t i = whole; i < count; i++) rest[i % DOT_LANES] += product_at(r, first + i);
  return loops->plain(r, first, whole, rest);
}

/* Guesses that the top bin stays, and repeats the chunk, which is in cache by then, if not. False
 * for terms that are too large for the vector loop, or not finite. */
static bool bin_vectors(const dot_loops *loops, const dot_rows *r, size_t first, size_t count,
                        binned_sum *s) {
  while (s->top < LAST_BIN) {
    binned_sum more = {.top = s->top};
    const int top = bin_of_exponent(loops->binned(r, first, count, s->top, more.bins));
    if (top <= s->top) return binned_merge(s, more), true;
    if (top == LAST_BIN) break;
    binned_raise(s, top);
  }
  return false;
}

static void bin_chunk(const dot_loops *loops, const dot_rows *r, size_t first, size_t count,
                      binned_sum *s) {
  size_t done = whole_vectors(r, count);
  if (done && !bin_vectors(loops, r, first, done, s)) done = 0;
  for (; done < count; done++) binned_add(s, product_at(r, first + done));
}

dot_part dot_group(isa_id isa, const dot_rows *r, size_t group) {
  const dot_loops *loops = dot_loops_of(isa);
  const size_t end = LESSER((group + 1) * DOT_GROUP, r->count);
  dot_part part = {.binned = {.top = r->invariant ? BINS - 1 : 0}};
  for (size_t at = group * DOT_GROUP, count = 0; at < end; at += count) {
    /* A binned sum has no order, and starts with a few terms to find their scale. */
    const size_t most = r->invariant && count == 0 ? 2 * DOT_LANES : DOT_CHUNK;
    count = LESSER(end - at, most);
    if (r->invariant)
      bin_chunk(loops, r, at, count, &part.binned);
    else
      part.plain += sum_chunk(loops, r, at, count);
  }
  return part;
}

/* ---- Totals ---- */

__extension__ typedef __int128 wide;

static wide bin_at(const binned_total *t, int64_t bin) {
  const int64_t i = t->top - bin;
  return i < 0 || i >= BINS ? 0 : t->bins[i].high * ((wide)1 << 64) + t->bins[i].low;
}

static binned_total merged(const binned_total *a, const binned_total *b) {
  binned_total t = {GREATER(a->top, b->top), a->not_finite | b->not_finite, {{0, 0}}};
  for (int i = 0; i < BINS; i++) {
    const wide sum = bin_at(a, t.top - i) + bin_at(b, t.top - i);
    t.bins[i].low = (uint64_t)sum;
    t.bins[i].high = (int64_t)(sum >> 64);
  }
  return t;
}

void binned_total_add(binned_total *total, const binned_sum *part) {
  binned_total more = {part->top, part->not_finite, {{0, 0}}};
  for (int i = 0; i < BINS; i++) {
    more.bins[i].low = (uint64_t)part->bins[i];
    more.bins[i].high = -(part->bins[i] < 0);
  }
  *total = merged(total, &more);
}

void binned_totals_merge(const char *a, const char *b, char *to, char *also, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(binned_total)) {
    binned_total both[2];
    memcpy(&both[0], a + at, sizeof *both);
    memcpy(&both[1], b + at, sizeof *both);
    const binned_total sum = merged(&both[0], &both[1]);
    memcpy(to + at, &sum, sizeof sum);
    if (also) memcpy(also + at, &sum, sizeof sum);
  }
}

f64 binned_total_value(const binned_total *t) {
  if (t->not_finite == (HAS_PLUS_INFINITY | HAS_MINUS_INFINITY)) return NAN;
  if (t->not_finite) return t->not_finite == HAS_PLUS_INFINITY ? INFINITY : -INFINITY;
  const wide unit = (wide)1 << BIN_BITS, plenty = (wide)1 << 78;
  wide digits[BINS], value = 0;
  for (int i = BINS - 1; i >= 0; i--) {
    value = bin_at(t, t->top - i) + (value >> BIN_BITS);
    digits[i] = value & (unit - 1);
  }
  /* Digits that no longer fit can only break a tie. */
  int exponent = BIN_BITS * (int)t->top - 1074;
  for (int i = 1; i < BINS; i++) {
    const bool fits = -plenty < value && value < plenty;
    value = fits ? value * unit + digits[i] : value | (digits[i] != 0);
    exponent -= fits ? BIN_BITS : 0;
  }
  return times_power_of_two((f64)value, exponent);
}
