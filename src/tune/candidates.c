#include "tune/candidates.h"

#include "transport/transport.h"

#include <stdio.h>

void candidate_spell(transport_id id, int64_t variant, char *text, size_t size) {
  const option_traits *option = variant ? &option_table[transport_find(id)->variant_option] : NULL;
  if (option)
    snprintf(text, size, "transport=%s %s=%s", transport_name(id), option->key,
             option->words[variant]);
  else
    snprintf(text, size, "transport=%s", transport_name(id));
}

static void add(timings *s, transport_id id, int64_t variant, const char *reason) {
  if (s->count == MOST_CANDIDATES) return;
  candidate *c = &s->at[s->count++];
  *c = (candidate){.id = id,
                   .variant = variant,
                   .serves_split = !reason && transport_find(id)->split_progress,
                   .unusable = reason != NULL};
  candidate_spell(id, variant, c->options, sizeof c->options);
  if (reason) snprintf(c->reason, sizeof c->reason, "%s", reason);
}

static void add_variants(const team *t, const options *o, transport_id id, timings *s) {
  const char *reason = transport_agreed_reason(t, o, id);
  const option_key key = reason ? NO_VARIANTS : transport_find(id)->variant_option;
  if (key == NO_VARIANTS || o->value[key] != 0)
    add(s, id, key == NO_VARIANTS ? 0 : o->value[key], reason);
  else
    for (int64_t variant = 1; option_table[key].words[variant]; variant++)
      add(s, id, variant, NULL);
}

/* The table's order: the links, then what the user named. */
enum { SHM_FIRST, MPI_NEXT, NAMED_NEXT, DEFAULTS_LAST, NO_CANDIDATE };

static int precedence(int64_t tune, transport_id id) {
  const bool by_default = transport_find(id)->by_default && tune_keeps_defaults(tune);
  if (!tune_names(tune, id) && (!by_default || tune_removes(tune, id))) return NO_CANDIDATE;
  if (id == TRANSPORT_SHM) return SHM_FIRST;
  if (id == TRANSPORT_MPI) return MPI_NEXT;
  return tune_names(tune, id) ? NAMED_NEXT : DEFAULTS_LAST;
}

/* The model is rough, so it must promise a real gain over the links, which also serve split calls.
 */
static double estimate(transport_id id, const traffic_counts *counts) {
  const transport *t = transport_find(id);
  const double time = (t->cost ? t : transport_find(TRANSPORT_MPI))->cost(counts);
  return t->split_progress ? time : 1.15 * time;
}

void candidates_list(const team *t, const options *o, const traffic_counts *counts, timings *s) {
  const int64_t tune = o->value[OPTION_TUNE];
  s->count = 0;
  for (int place = 0; place < NO_CANDIDATE; place++)
    for (transport_id id = TRANSPORT_AUTO + 1; id < TRANSPORT_COUNT; id++) {
      if (precedence(tune, id) != place) continue;
      const int first = s->count;
      const double time = estimate(id, counts);
      if (isfinite(time) || tune_names(tune, id)) add_variants(t, o, id, s);
      for (int i = first; i < s->count; i++) s->at[i].estimate = time;
    }
}

transport_id candidates_links(const team *t, const options *o) {
  const int64_t tune = o->value[OPTION_TUNE];
  const bool only_mpi = !tune_keeps_defaults(tune) && tune_names(tune, TRANSPORT_MPI) &&
                        !tune_names(tune, TRANSPORT_SHM);
  return only_mpi || tune_removes(tune, TRANSPORT_SHM) ||
                 transport_unavailable_reason(t, o, TRANSPORT_SHM)
             ? TRANSPORT_MPI
             : TRANSPORT_SHM;
}

bool candidates_need_device(const timings *s) {
  for (const candidate *c = s->at; c < s->at + s->count; c++)
    if (!c->unusable && transport_find(c->id)->space == SEAM_DEVICE) return true;
  return false;
}

void candidates_mention_unusable(const team *t, const options *o, const timings *s,
                                 uint32_t *mentioned) {
  const uint32_t before = *mentioned;
  for (const candidate *c = s->at; c < s->at + s->count; c++) {
    if (!c->unusable && !c->refused) continue;
    if (!tune_names(o->value[OPTION_TUNE], c->id) || before >> c->id & 1) continue;
    if (t->rank == 0) fprintf(stderr, "seam: tuning skips %s: %s\n", c->options, c->reason);
    *mentioned |= 1U << c->id;
  }
}

seam_status candidates_refuse(const timings *s) {
  REQUIRE(s->count > 0, "option tune removes every candidate");
  error_describe("no candidate of option tune can run");
  for (const candidate *c = s->at; c < s->at + s->count; c++)
    error_describe("%s; %s: %s", error_text(), transport_name(c->id), c->reason);
  return SEAM_ERR_UNAVAILABLE;
}
