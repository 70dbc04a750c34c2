/* What a plan says about itself: the report at its end, and the peers that a wait is missing. */
#include "exchange/plan.h"

#include <stdio.h>

static const struct {
  const char *name;
  double unit;
  int decimals;
} rows[TALLY_COUNT] = {[TALLY_PEERS] = {"peers", 1, 0},
                       [TALLY_CALLS] = {"calls", 1, 0},
                       [TALLY_BYTES] = {"bytes sent", 1, 0},
                       [TALLY_PACKING] = {"packing, ms", MILLISECOND, 3},
                       [TALLY_WAITING] = {"waiting, ms", MILLISECOND, 3},
                       [TALLY_FOLDING] = {"folding, ms", MILLISECOND, 3}};

seam_status plan_report(plan *p) {
  const team *t = p->team;
  int64_t most[2][TALLY_COUNT], sum[TALLY_COUNT];
  p->tally[TALLY_PEERS] = p->peers->count;
  for (int i = 0; i < TALLY_COUNT; i++) {
    most[0][i] = -p->tally[i];
    most[1][i] = sum[i] = p->tally[i];
  }
  TRY(team_reduce(t, most[0], 2 * TALLY_COUNT, MPI_MAX));
  TRY(team_reduce(t, sum, TALLY_COUNT, MPI_SUM));
  if (t->rank != 0) return SEAM_OK;

  char text[1024]; /* written at once, so that other ranks' output does not cut it up */
  const bool divided = p->split_transport != p->transport;
  int used = snprintf(
      text, sizeof text,
      "seam: plan %d (%s) on %d rank%s, transport %s%s%s\n  %-12s %14s %14s %14s\n", p->number,
      p->replies ? "star forest" : "gather-scatter", t->size, t->size == 1 ? "" : "s",
      transport_name(p->transport), divided ? ", split calls " : "",
      divided ? transport_name(p->split_transport) : "", "per rank", "least", "mean", "most");
  for (int i = 0; i < TALLY_COUNT; i++) {
    const double unit = rows[i].unit;
    const int decimals = rows[i].decimals;
    used += snprintf(text + used, sizeof text - (size_t)used, "  %-12s %14.*f %14.*f %14.*f\n",
                     rows[i].name, decimals, (double)-most[0][i] / unit, GREATER(decimals, 1),
                     (double)sum[i] / t->size / unit, decimals, (double)most[1][i] / unit);
  }
  fputs(text, stderr);
  return SEAM_OK;
}

/* Lists the peers whose message has not come, and returns their number. */
static int list_missing(const plan *p, const exchange_round *r, char *text, size_t size) {
  enum { LISTED = 16 };
  int count = 0;
  size_t used = 0;
  for (int i = 0; i < p->peers->count && r->transfer.parcels; i++)
    if (!r->transfer.parcels[i].done && count++ < LISTED)
      used +=
          (size_t)snprintf(text + used, size - used, "%s%d", used ? ", " : "", p->peers->ranks[i]);
  if (count > LISTED) snprintf(text + used, size - used, " and %d more", count - LISTED);
  return count;
}

void request_describe_wait(const void *request, char *text, size_t size) {
  const seam_request *r = request;
  const plan *p = r->plan;
  char ranks[240] = "";
  plan_lock(p);
  const exchange_round *round = r->fetching && r->fetch->answered ? &r->fetch->reply : &r->round;
  const int count = list_missing(p, round, ranks, sizeof ranks);
  plan_unlock(p);
  snprintf(text, size, "%s%s in a call on plan %d",
           count == 0   ? "ranks other than its peers"
           : count == 1 ? "rank "
                        : "ranks ",
           ranks, p->number);
}
