#include "tune/timings.h"

#include "base/memory.h"

#include <math.h>

static const double NEAR_TIE = 1.03, CLEAR_WIN = 1.1, CLEAR_LOSS = 1.3, FAR_BEHIND = 4;
enum { ROUNDS_TO_BE_SURE = 3 };

void candidate_record(candidate *c, double seconds) {
  int at = c->rounds++;
  for (; at > 0 && c->times[at - 1] > seconds; at--) c->times[at] = c->times[at - 1];
  c->times[at] = seconds;
}

/* The lower quartile, since noise only ever adds time. */
double candidate_time(const candidate *c) { return c->rounds ? c->times[c->rounds / 4] : NAN; }

static bool eligible(const timings *table, int i, bool for_split, uint32_t excluded) {
  return !table->at[i].unusable && !(excluded >> i & 1) &&
         (table->at[i].serves_split || !for_split);
}

static double best_time(const timings *table, bool for_split, uint32_t excluded) {
  double best = INFINITY;
  for (int i = 0; i < table->count; i++)
    if (eligible(table, i, for_split, excluded) && candidate_time(&table->at[i]) < best)
      best = candidate_time(&table->at[i]);
  return best;
}

/* One that can serve split calls stays until it loses to another that can. */
void timings_drop_losers(timings *table, double too_long) {
  const double best[2] = {best_time(table, false, 0), best_time(table, true, 0)};
  for (candidate *c = table->at; c < table->at + table->count; c++) {
    if (c->rounds >= ROUNDS_TO_BE_SURE && c->times[0] > CLEAR_LOSS * best[c->serves_split])
      c->dropped = true;
    if (c->rounds > 0 && c->times[0] > too_long && c->times[0] > FAR_BEHIND * best[0])
      c->dropped = true;
  }
}

/* Transports are numbered from the simplest up. */
static bool is_simpler(const candidate *a, const candidate *b) {
  return a->id != b->id ? a->id < b->id : a->variant < b->variant;
}

/* One lucky turn is not enough, unless it is the only one. Fewer rounds need a wider margin. */
static bool clearly_beats(const candidate *c, const candidate *other) {
  const double margin = c->rounds >= ROUNDS_TO_BE_SURE ? CLEAR_WIN
                        : c->rounds > 1                ? CLEAR_LOSS
                                                       : FAR_BEHIND;
  return c->rounds > 0 && other->rounds > 0 &&
         margin * c->times[GREATER(c->rounds / 4, c->rounds > 1)] < candidate_time(other);
}

static int fastest(const timings *table, bool for_split, uint32_t excluded) {
  const double best = best_time(table, for_split, excluded);
  int chosen = -1;
  for (int i = 0; i < table->count; i++)
    if (eligible(table, i, for_split, excluded) &&
        candidate_time(&table->at[i]) <= NEAR_TIE * best &&
        (chosen < 0 || is_simpler(&table->at[i], &table->at[chosen])))
      chosen = i;
  return chosen;
}

int timings_choose(const timings *table, bool for_split, uint32_t excluded) {
  int favourite = -1;
  for (int i = 0; i < table->count; i++)
    if (eligible(table, i, for_split, excluded) &&
        (favourite < 0 || table->at[i].estimate < table->at[favourite].estimate))
      favourite = i;
  for (int i = 0; favourite >= 0 && i < table->count; i++)
    if (!clearly_beats(&table->at[i], &table->at[favourite])) excluded |= 1U << i;
  const int winner = fastest(table, for_split, excluded);
  return winner >= 0 ? winner : favourite;
}
