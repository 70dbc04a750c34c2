#include "tune/trial.h"

#include "tune/device_trial.h"

enum { LINE = 64 };

seam_status trial_create(trial *t, const team *members, const traffic *what, bool on_device) {
  const int npeers = what->peers->count;
  *t = (trial){.team = members, .traffic = what};
  t->transfer = (transfer){{.entry_bytes = what->entry_bytes}, npeers, .blocking = true};
  TRY(ALLOCATE(t->transfer.pairs, npeers));
  TRY(ALLOCATE(t->offsets, npeers));
  size_t bytes = 0;
  for (int i = 0; i < npeers; i++) {
    size_t entries = 0;
    for (const trial_flow *f = what->flows; f < what->flows + what->nflows; f++)
      entries = GREATER(entries, GREATER(f->route->peers[i].sent, f->route->peers[i].received));
    t->offsets[i] = bytes;
    bytes += (entries * what->entry_bytes + LINE - 1) / LINE * LINE;
  }
  TRY(ALLOCATE(t->sent, bytes));
  TRY(ALLOCATE(t->received, bytes));
  return on_device ? device_trial_create(members, what, &t->on_device) : SEAM_OK;
}

void trial_free(trial *t) {
  free(t->transfer.pairs);
  free(t->offsets);
  free(t->sent);
  free(t->received);
  device_trial_free(t->on_device);
}

static void address_messages(trial *t, const trial_flow *f) {
  const size_t entry_bytes = t->traffic->entry_bytes;
  for (int i = 0; i < f->route->npeers; i++) {
    const route_peer *sizes = &f->route->peers[i];
    message_pair *p = &t->transfer.pairs[i];
    *p = (message_pair){.peer = i,
                        .out_bytes = sizes->sent * entry_bytes,
                        .in_bytes = sizes->received * entry_bytes};
    if (f->direct_sources && sizes->first_sent >= 0) p->direct_out = t->sent + t->offsets[i];
    if (f->direct_destinations && sizes->first_received >= 0)
      p->direct_in = t->received + t->offsets[i];
  }
  t->transfer.may_be_direct = f->direct_destinations;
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

static seam_status send_messages(trial *t, const route_peer *peers, channel *c) {
  transfer *x = &t->transfer;
  const int npeers = t->traffic->peers->count;
  TRY(channel_acquire(c, x));
  for (int i = 0; i < npeers; i++)
    copy(x->pairs[i].out, t->sent + t->offsets[i], x->pairs[i].out_bytes, peers[i].first_sent >= 0);
  TRY(channel_complete(t->team, c, x));
  for (int i = 0; i < npeers; i++)
    copy(t->received + t->offsets[i], x->pairs[i].in, x->pairs[i].in_bytes,
         peers[i].first_received >= 0);
  return SEAM_OK;
}

static seam_status send_flow(trial *t, const trial_flow *f, channel *c) {
  address_messages(t, f);
  const seam_status status = send_messages(t, f->route->peers, c);
  channel_release(c, &t->transfer);
  return channel_tell_peers(c, status);
}

seam_status trial_run(trial *t, channel *c, int64_t times) {
  if (t->on_device) return channel_tell_peers(c, device_trial_run(t->on_device, c, times));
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
  const route_peer *sizes = f->route->peers;
  for (int i = 0; i < peers->count; i++)
    write_message(t->sent + t->offsets[i], sizes[i].sent * entry_bytes,
                  known_word(pass, t->team->rank, peers->ranks[i]));
  TRY(send_flow(t, f, c));
  for (int i = 0; i < peers->count; i++)
    if (!is_message(t->received + t->offsets[i], sizes[i].received * entry_bytes,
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
  return t->on_device ? channel_tell_peers(c, device_trial_verify(t->on_device, c)) : SEAM_OK;
}
