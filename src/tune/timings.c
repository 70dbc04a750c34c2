#include "tune/timings.h"

#include <math.h>

static const double NEAR_TIE = 1.03, CLEAR_LOSS = 1.3;
enum { ROUNDS_BEFORE_DROPPING = 3 };

void candidate_record(candidate *c, double seconds) {
  int at = c->rounds++;
  for (; at > 0 && c->times[at - 1] > seconds; at--) c->times[at] = c->times[at - 1];
  c->times[at] = seconds;
}

/* The lower quartile, since noise only ever adds time. */
double candidate_time(const candidate *c) { return c->rounds ? c->times[c->rounds / 4] : NAN; }

static bool eligible(const timings *s, int i, bool for_split, uint32_t excluded) {
  return !s->at[i].unusable && !(excluded >> i & 1) && (s->at[i].serves_split || !for_split);
}

static double best_time(const timings *s, bool for_split, uint32_t excluded) {
  double best = INFINITY;
  for (int i = 0; i < s->count; i++)
    if (eligible(s, i, for_split, excluded) && candidate_time(&s->at[i]) < best)
      best = candidate_time(&s->at[i]);
  return best;
}

/* One that can serve split calls stays until it loses to another that can. */
void timings_drop_losers(timings *s) {
  const double best[2] = {best_time(s, false, 0), best_time(s, true, 0)};
  for (candidate *c = s->at; c < s->at + s->count; c++)
    if (c->rounds >= ROUNDS_BEFORE_DROPPING && c->times[0] > CLEAR_LOSS * best[c->serves_split])
      c->dropped = true;
}

/* Transports are numbered from the simplest up. */
static bool is_simpler(const candidate *a, const candidate *b) {
  return a->id != b->id ? a->id < b->id : a->variant < b->variant;
}

int timings_choose(const timings *s, bool for_split, uint32_t excluded) {
  const double best = best_time(s, for_split, excluded);
  int chosen = -1;
  for (int i = 0; i < s->count; i++) {
    if (!eligible(s, i, for_split, excluded)) continue;
    if (isinf(best)) return i;
    if (candidate_time(&s->at[i]) <= NEAR_TIE * best &&
        (chosen < 0 || is_simpler(&s->at[i], &s->at[chosen])))
      chosen = i;
  }
  return chosen;
}
