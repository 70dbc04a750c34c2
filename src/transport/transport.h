/* Transports move bytes between a plan's peers, and know nothing of types or operations.
 *
 * A channel is one plan's use of one transport. It has a link to each peer, which can carry any
 * message, and perhaps a shortcut, which carries some of them faster. protocol.c runs the one
 * protocol over both. So a new transport is usually a shortcut, and only has to deliver what it
 * accepts. */
#ifndef SEAM_TRANSPORT_TRANSPORT_H
#define SEAM_TRANSPORT_TRANSPORT_H

#include "plan/route.h"
#include "transport/cost.h"
#include "transport/message.h"

typedef struct {
  team *team;
  const options *options;
  const peer_layout *peers; /* mutual, and they outlive the channel */
  bool shared_links;        /* links use shared memory within a node */
  bool blocking_only;       /* split transfers use only the links */
  /* If set, and the transport has only links, the same handshake opens a second channel in
   * *replies, for fetch-and-op's replies. Keep it until the first is drained. */
  struct channel **replies;
} channel_setup;

/* ---- Channels ---- */

typedef struct channel channel;

typedef struct {
  seam_status (*acquire)(channel *c, transfer *x);
  /* For a pair with `in_pieces`, ahead of start: this much of its payload is written. */
  seam_status (*send_part)(channel *c, message_pair *p, size_t ready);
  seam_status (*start)(channel *c, transfer *x);
  /* Waits for nobody. A peer's fault is no error here: the transfer is done, with a fault. */
  seam_status (*test)(channel *c, transfer *x, bool *done);
  /* Any time after acquire was called. Unless the transfer was done, the channel must be closed. */
  void (*release)(channel *c, transfer *x);
  /* Tells the peers why no more transfers will come. Waits for nobody; only the first counts. */
  void (*close)(channel *c, const char *cause);
  /* Returns the memory that has not been needed since the last time. */
  void (*trim)(channel *c);
  /* Collective, once closed and with all transfers released: waits until nothing is under way. */
  seam_status (*drain)(channel *c);
  /* After drain; or without, if no transfer was ever started or MPI has ended. */
  void (*destroy)(channel *c);
} channel_ops;

struct channel {
  const channel_ops *ops;
  channel *inner;   /* the channel that this one adds to, or NULL */
  bool idle;        /* transfers would do nothing on this rank, and must be skipped */
  bool test_blocks; /* testing a blocking transfer waits for the peers, even those that closed */
  bool in_memory;   /* on all ranks; then it needs no drain once all are known to have closed it */
  bool uses_mpi;    /* messages may stand still while this rank does not test */
};

static inline seam_status channel_acquire(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->acquire(c, x);
}

static inline seam_status channel_start(channel *c, transfer *x) {
  return c->idle ? SEAM_OK : c->ops->start(c, x);
}

static inline seam_status channel_test(channel *c, transfer *x, bool *done) {
  *done = c->idle;
  return c->idle ? SEAM_OK : c->ops->test(c, x, done);
}

static inline void channel_release(channel *c, transfer *x) {
  if (!c->idle) c->ops->release(c, x);
}

/* For a channel without a shortcut. If the peer's next message has come and its signature is not
 * x's, notes a fault in x. If a message is `sure` to come, starts to receive it. */
seam_status channel_check_next(channel *c, int peer, bool sure, transfer *x);

/* For transfers of Seam's own: starts one and waits for it. A peer's fault is SEAM_ERR_PEER. */
seam_status channel_complete(const team *t, channel *c, transfer *x);

/* For checking such transfers: no two pairs of ranks or passes get the same word. */
uint64_t known_word(int pass, int sender, int receiver);

/* Unless it is SEAM_OK, closes the channel with this thread's last failure. Returns the status. */
seam_status channel_tell_peers(channel *c, seam_status status);

/* Collective. Closes, drains and destroys a channel whose transfers are all released. Keeps this
 * thread's last failure. Takes NULL. */
void channel_discard(channel *c);

/* ---- Shortcuts ---- */

typedef struct shortcut shortcut;

/* Every transfer of the channel has a pair for each peer, in their order. x->state is the
 * shortcut's. */
typedef struct {
  /* Sets `outgoing`, with room for the payload behind it, in each pair whose message it will carry.
   */
  seam_status (*acquire)(shortcut *s, transfer *x);
  /* The messages are written. Sets x->owes_peers unless its part in the transfer is then over. */
  seam_status (*start)(shortcut *s, transfer *x);
  /* Sets `incoming` in each pair whose message it has brought, and `expected_on_link` where that is
   * the message's likely way. Clears x->owes_peers in the end. Blames any fault of its own. */
  seam_status (*test)(shortcut *s, transfer *x);
  /* As channel_ops. All but `destroy` are optional. */
  void (*release)(shortcut *s, transfer *x);
  void (*close)(shortcut *s, const char *cause);
  void (*trim)(shortcut *s);
  seam_status (*drain)(shortcut *s);
  void (*destroy)(shortcut *s);
} shortcut_ops;

struct shortcut {
  const shortcut_ops *ops;
  const bool *serves; /* for each peer, whether it ever carries its messages; NULL means all */
  uint32_t delivered; /* the last transfer whose messages will arrive without this rank's help */
  bool forwards;      /* for others, so a rank without peers takes part too */
  bool needs_all;     /* a peer that has closed holds up the messages of the others */
  bool test_blocks;
};

/* Collective; fails on all ranks or none. Takes the shortcut over, which may be NULL. */
seam_status channel_create(const channel_setup *setup, shortcut *s, channel **made);

/* ---- Transports ---- */

typedef struct {
  const char *help;
  /* Why the team cannot use the transport, or NULL. Local; if `by_default`, equal everywhere. */
  const char *(*unavailable_reason)(const team *t, const options *o);
  /* Collective; they fail on all ranks or none. A transport has at most one of the two: with
   * neither, it is the links alone. */
  seam_status (*open_shortcut)(const channel_setup *setup, shortcut **s);
  seam_status (*open_channel)(const channel_setup *setup, channel **c);
  /* Estimates a blocking exchange; without this, it counts as mpi. INFINITY if the transport has
   * nothing to offer on these nodes: then it is a candidate only if named. */
  double (*cost)(const traffic_counts *c);
  bool shared_links; /* it always has them */
  bool by_default;   /* the tuner tries it without being asked */
  bool slow_to_open; /* it needs a communicator or a window */
  seam_space space;  /* of the memory that it is made for */
  /* A split call completes once the peers have begun it and are inside any MPI or Seam call.
   * Without this, `auto` may use the transport for blocking calls only. */
  bool split_progress;
  /* The option that pins one of its variants, or NO_VARIANTS. The option's first word is `auto`,
   * which leaves the choice to the tuner or to the transport; each further word is a variant. One
   * that cannot run fails to open with SEAM_ERR_UNAVAILABLE, as does running out of windows. */
  option_key variant_option;
} transport;

#define NO_VARIANTS OPTION_TRANSPORT

/* NULL for TRANSPORT_AUTO. */
const transport *transport_find(transport_id id);
const char *transport_name(transport_id id);

/* Why the team cannot use a transport, or NULL. */
const char *transport_unavailable_reason(const team *t, const options *o, transport_id id);

/* Collective. The same, and also another rank's reason, such as a library that its node lacks. */
const char *transport_agreed_reason(const team *t, const options *o, transport_id id);

/* Collective. SEAM_ERR_UNAVAILABLE, with the reason, if a forced transport cannot run. */
seam_status transport_check(const team *t, const options *o);

/* Collective; fails on all ranks or none. For TRANSPORT_AUTO it opens shm, or else mpi, and writes
 * which to *id. */
seam_status channel_open(const channel_setup *setup, transport_id *id, channel **c);

/* SEAM_ERR_UNAVAILABLE, saying that the transport cannot run and why. */
seam_status transport_refuse(transport_id id, const char *reason);

/* Names the transport in a failure with SEAM_ERR_UNAVAILABLE, and passes any other status on. */
static inline seam_status transport_refuse_if_unavailable(transport_id id, seam_status status) {
  return status == SEAM_ERR_UNAVAILABLE ? transport_refuse(id, error_text()) : status;
}

/* The `unavailable_reason` of transports that need shared memory. */
const char *shm_unavailable_reason(const team *t, const options *o);

/* For transports that need a communicator or window for each plan: counts one more in this process,
 * or refuses. MPICH runs out of both near 2,000, and the program needs some too. */
enum { MOST_COUNTED_PLANS = 256 };
seam_status transport_count(transport_id id);
void transport_uncount(transport_id id);

bool team_is_whole_job(const team *t);
#define NOT_THE_WHOLE_JOB "it numbers processes globally, and the communicator is not the whole job"

#endif
