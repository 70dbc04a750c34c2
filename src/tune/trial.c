#include "tune/trial.h"

#include "tune/rehearsal.h"

enum { LINE = 64 };

seam_status trial_create(trial *t, const team *members, const traffic *what, bool on_device) {
  const int npeers = what->peers->count;
  *t = (trial){.team = members, .traffic = what};
  t->transfer.signature.entry_bytes = what->entry_bytes;
  TRY(ALLOCATE(t->transfer.parcels, npeers));
  TRY(ALLOCATE(t->offsets, npeers));
  size_t bytes = 0;
  for (int i = 0; i < npeers; i++) {
    size_t entries = 0;
    for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++)
      entries = GREATER(entries, GREATER(f->route->legs[i].sent, f->route->legs[i].received));
    t->offsets[i] = bytes;
    bytes += (entries * what->entry_bytes + LINE - 1) / LINE * LINE;
  }
  TRY(ALLOCATE(t->outbox, bytes));
  TRY(ALLOCATE(t->inbox, bytes));
  return on_device ? rehearsal_create(members, what, &t->on_device) : SEAM_OK;
}

void trial_free(trial *t) {
  free(t->transfer.parcels);
  free(t->offsets);
  free(t->outbox);
  free(t->inbox);
  rehearsal_free(t->on_device);
}

static void address_parcels(trial *t, const trial_flow *f) {
  const size_t entry_bytes = t->traffic->entry_bytes;
  for (int i = 0; i < f->route->npeers; i++) {
    const leg *l = &f->route->legs[i];
    parcel *p = &t->transfer.parcels[i];
    *p = (parcel){.out_bytes = l->sent * entry_bytes, .in_bytes = l->received * entry_bytes};
    if (f->lends_sources && l->first_sent >= 0) p->direct_out = t->outbox + t->offsets[i];
    if (f->lends_destinations && l->first_received >= 0) p->direct_in = t->inbox + t->offsets[i];
  }
  t->transfer.fault.found = false;
}

/* A range is copied whole. Anything else moves a word at a time, as folds do: that costs far more
 * on memory that a peer has cached, and transports differ in whether they hand out such memory. */
static void copy(void *to, const void *from, size_t bytes, bool is_range) {
  if (bytes == 0 || to == from) return;
  const size_t nwords = is_range ? 0 : bytes / sizeof(uint64_t), done = nwords * sizeof(uint64_t);
  for (size_t i = 0; i < nwords; i++) ((volatile uint64_t *)to)[i] = ((const uint64_t *)from)[i];
  if (done < bytes) memcpy((char *)to + done, (const char *)from + done, bytes - done);
}

static seam_status carry(trial *t, const leg *legs, channel *c) {
  transfer *x = &t->transfer;
  const int npeers = t->traffic->peers->count;
  TRY(channel_acquire(c, x));
  for (int i = 0; i < npeers; i++)
    copy(x->parcels[i].out, t->outbox + t->offsets[i], x->parcels[i].out_bytes,
         legs[i].first_sent >= 0);
  TRY(channel_complete(t->team, c, x));
  for (int i = 0; i < npeers; i++)
    copy(t->inbox + t->offsets[i], x->parcels[i].in, x->parcels[i].in_bytes,
         legs[i].first_received >= 0);
  return SEAM_OK;
}

static seam_status send_flow(trial *t, const trial_flow *f, channel *c) {
  address_parcels(t, f);
  const seam_status status = carry(t, f->route->legs, c);
  channel_release(c, &t->transfer);
  return channel_tell_peers(c, status);
}

seam_status trial_run(trial *t, channel *c, int64_t times) {
  if (t->on_device) return channel_tell_peers(c, rehearsal_run(t->on_device, c, times));
  for (; times > 0; times--)
    for (int k = 0; k < t->traffic->nflows; k++) TRY(send_flow(t, &t->traffic->flows[k], c));
  return SEAM_OK;
}

/* A message's words count up from the first, so no two places look alike. */
static void write_message(void *to, size_t bytes, uint64_t first) {
  uint64_t *word = to;
  for (size_t i = 0; i < (bytes + sizeof first - 1) / sizeof first; i++) word[i] = first + i;
}

static bool is_message(const void *from, size_t bytes, uint64_t first) {
  const uint64_t *word = from, whole = bytes / sizeof first, last = first + whole;
  uint64_t wrong = 0;
  for (size_t i = 0; i < whole; i++) wrong |= word[i] ^ (first + i);
  return !wrong && memcmp(word + whole, &last, bytes % sizeof first) == 0;
}

static seam_status verify_flow(trial *t, const trial_flow *f, channel *c, int pass) {
  const peer_layout *peers = t->traffic->peers;
  const size_t entry_bytes = t->traffic->entry_bytes;
  const leg *legs = f->route->legs;
  for (int i = 0; i < peers->count; i++)
    write_message(t->outbox + t->offsets[i], legs[i].sent * entry_bytes,
                  known_word(pass, t->team->rank, peers->ranks[i]));
  TRY(send_flow(t, f, c));
  for (int i = 0; i < peers->count; i++)
    if (!is_message(t->inbox + t->offsets[i], legs[i].received * entry_bytes,
                    known_word(pass, peers->ranks[i], t->team->rank)))
      return channel_tell_peers(
          c, FAIL(SEAM_ERR_UNAVAILABLE, "it delivered wrong data from rank %d", peers->ranks[i]));
  return SEAM_OK;
}

seam_status trial_verify(trial *t, channel *c) {
  enum { PASSES = 3 }; /* enough to use each of a transport's alternating buffers */
  const int nflows = t->traffic->nflows;
  for (int pass = 0; pass < PASSES * nflows; pass++)
    TRY(verify_flow(t, &t->traffic->flows[pass % nflows], c, pass));
  return t->on_device ? channel_tell_peers(c, rehearsal_verify(t->on_device, c)) : SEAM_OK;
}
