/* What gather-scatter plans and star forests share: their channels, their calls, and their end. */
#ifndef SEAM_EXCHANGE_PLAN_H
#define SEAM_EXCHANGE_PLAN_H

#include "exchange/round.h"

/* What report=on counts on each rank. Times are in nanoseconds. */
enum {
  TALLY_ENTRIES,
  TALLY_PEERS,
  TALLY_CALLS,
  TALLY_BYTES,
  TALLY_PACKING,
  TALLY_WAITING,
  TALLY_FOLDING,
  TALLY_COUNT
};

/* A request keeps its binding for the next call, so calls that tend to alternate have pools of
 * their own. */
typedef enum { POOL_FORWARD, POOL_REVERSE, POOL_FETCH, REQUEST_POOLS } request_pool;

/* A channel's transfers start in one order on all ranks. Fetch-and-op's replies, and the steps
 * along the tree of crowded ids, start as messages arrive, so each has its own channel. */
enum { CHANNEL_MAIN, CHANNEL_REPLIES, CHANNEL_TREE, PLAN_CHANNELS };

typedef struct {
  request_queue queue;
  seam_status status;
  bool timed;          /* for the report */
  bool allows_direct;  /* links may use the user's arrays, as no call ends before its messages */
  bool call_has_ended; /* since the last began */
  unsigned bursts;     /* calls that began after another had ended */
  channel *channels[PLAN_CHANNELS];
  struct exchange *blocking[REQUEST_POOLS]; /* taken for good, as only one is ever in use */
  pool requests[REQUEST_POOLS], scratch;
  list in_flight; /* the split calls */
  team *team;
  isa_id isa;
  transport_id transport, split_transport;
  const peer_layout *peers;     /* on the main channel */
  const peer_layout *all_peers; /* NULL unless there are more */
  device_plan *device;          /* or NULL */
  bool is_forest, stopped;
  int number; /* among the plans of this process, from 1 */
  options options;
  int64_t tally[TALLY_COUNT];
  char cause[ERROR_TEXT_SIZE];
} plan;

static inline const peer_layout *plan_all_peers(const plan *p) {
  return p->all_peers ? p->all_peers : p->peers;
}

/* An open channel, and the transports that serve its blocking and its split calls. */
typedef struct {
  channel *channel;
  transport_id transport, split_transport;
} channel_choice;

/* Local. The plan starts zeroed, and must not move afterwards. */
void plan_init(plan *p, team *t, const options *o, bool is_forest);

/* Collective; fails on all ranks or none. Gives the plan this channel, in place of any that it has;
 * no call may be in flight. Takes the channel over, and keeps the old one on failure. */
seam_status plan_connect(plan *p, const peer_layout *peers, channel_choice chosen);

/* Local. Drops the calls in flight, and tells the peers that no more will come. */
void plan_stop(plan *p);

/* Collective, once every rank is known to have stopped the plan, or never to have used it. Drains
 * the channels and frees what the plan holds. */
seam_status plan_close(plan *p);

/* Under the lock. Ends the plan with this thread's last failure, tells the peers, and returns the
 * status. `x` is the transfer that failed, if any. */
seam_status plan_fail(plan *p, seam_status status, const transfer *x);

/* SEAM_OK, or the failure that ended the plan. */
seam_status plan_status(const plan *p);

/* Puts the plan's name, if it has one, before this thread's last failure. Returns the status. */
seam_status plan_name_failure(const plan *p, seam_status status);

/* Under the lock. Returns the memory that no call has needed since the last time. */
void plan_trim(plan *p);

/* Collective. Rank 0 prints the tally. */
seam_status plan_report(plan *p);

/* Names the peers whose messages a transfer lacks. */
void plan_describe_wait(const plan *p, const peer_layout *peers, const transfer *x, char *text,
                        size_t size);

#endif
