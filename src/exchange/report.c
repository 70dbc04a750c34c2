/* What a plan says about itself: the report at its end, and the peers that a wait is missing. */
#include "exchange/plan.h"

#include <stdio.h>

static const struct {
  const char *name;
  double unit;
  int decimals;
} rows[TALLY_COUNT] = {[TALLY_ENTRIES] = {"entries", 1, 0},
                       [TALLY_PEERS] = {"peers", 1, 0},
                       [TALLY_CALLS] = {"calls", 1, 0},
                       [TALLY_BYTES] = {"bytes sent", 1, 0},
                       [TALLY_PACKING] = {"packing, ms", MILLISECOND, 3},
                       [TALLY_WAITING] = {"waiting, ms", MILLISECOND, 3},
                       [TALLY_FOLDING] = {"folding, ms", MILLISECOND, 3}};

enum { LABEL_SIZE = NAME_SIZE + 24 };

static const char *label_of(const plan *p, char text[LABEL_SIZE]) {
  const char *name = p->options.name;
  snprintf(text, LABEL_SIZE, "plan %d%s%s%s", p->number, *name ? " \"" : "", name,
           *name ? "\"" : "");
  return text;
}

seam_status plan_report(plan *p) {
  const team *t = p->team;
  int64_t most[2][TALLY_COUNT], sum[TALLY_COUNT];
  p->tally[TALLY_PEERS] = plan_all_peers(p)->count;
  for (int i = 0; i < TALLY_COUNT; i++) {
    most[0][i] = -p->tally[i];
    most[1][i] = sum[i] = p->tally[i];
  }
  TRY(team_reduce(t, most[0], 2 * TALLY_COUNT, MPI_MAX));
  TRY(team_reduce(t, sum, TALLY_COUNT, MPI_SUM));
  if (t->rank != 0) return SEAM_OK;

  char text[2048]; /* written at once, so that other ranks' output does not cut it up */
  char label[LABEL_SIZE];
  const bool differs = p->split_transport != p->transport;
  int used =
      snprintf(text, sizeof text,
               "seam: %s (%s) on %d rank%s, transport %s%s%s\n  %-12s %14s %14s %14s %14s\n",
               label_of(p, label), p->is_forest ? "star forest" : "gather-scatter", t->size,
               t->size == 1 ? "" : "s", transport_name(p->transport),
               differs ? ", split calls " : "", differs ? transport_name(p->split_transport) : "",
               "per rank", "least", "mean", "most", "total");
  for (int i = 0; i < TALLY_COUNT; i++) {
    const double unit = rows[i].unit, total = (double)sum[i] / unit;
    const int decimals = rows[i].decimals;
    used +=
        snprintf(text + used, sizeof text - (size_t)used, "  %-12s %14.*f %14.*f %14.*f %14.*f\n",
                 rows[i].name, decimals, (double)-most[0][i] / unit, GREATER(decimals, 1),
                 total / t->size, decimals, (double)most[1][i] / unit, decimals, total);
  }
  fputs(text, stderr);
  return SEAM_OK;
}

void plan_describe_wait(const plan *p, const peer_layout *peers, const transfer *x, char *text,
                        size_t size) {
  enum { LISTED = 12 };
  char ranks[180] = "", label[LABEL_SIZE];
  int count = 0;
  size_t used = 0;
  for (const message_pair *m = x->pairs; m < x->pairs + x->npairs; m++)
    if (!m->done && count++ < LISTED)
      used += (size_t)snprintf(ranks + used, sizeof ranks - used, "%s%d", used ? ", " : "",
                               peers->ranks[m->peer]);
  if (count > LISTED) snprintf(ranks + used, sizeof ranks - used, " and %d more", count - LISTED);
  snprintf(text, size, "%s%s in a call on %s",
           count == 0   ? "ranks other than its peers"
           : count == 1 ? "rank "
                        : "ranks ",
           ranks, label_of(p, label));
}
