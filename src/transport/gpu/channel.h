/* What the device transports share.
 *
 * A transfer becomes a flight. The hosts compare its header over a host channel, which costs no
 * wait for any stream, and only then does a carrier queue or post the payloads. So no device ever
 * waits for a rank that has failed or makes another call. Once two ranks have seen each other's
 * headers match, both see the flight through, even if its call is dropped.
 *
 * Flights go one at a time, in the order of their beginning. */
#ifndef SEAM_TRANSPORT_GPU_CHANNEL_H
#define SEAM_TRANSPORT_GPU_CHANNEL_H

#include "comm/progress.h"
#include "device/share.h"
#include "transport/gpu/face.h"
#include "transport/gpu/pieces.h"

/* MPI messages to and from one rank. */
typedef struct {
  pieces out, in;
  size_t missing; /* bytes; a rank whose device has failed sends none */
  bool posted, received;
} mpi_leg;

/* One message among a flight's. */
typedef struct {
  size_t at, bytes, padded;
  bool by_mpi;
} portion;

/* One peer's share of a flight. */
typedef struct {
  portion out, in;
  bool matched;
  void *packed; /* an event, if the peers are packed apart */
  mpi_leg leg;
} haul;

typedef struct flight {
  gpu_channel *channel;
  transfer header;   /* also holds the fault */
  device_face *face; /* NULL if the call has a host field, or once it is released */
  device_stream stream;
  bool on_host;
  workspace out, in;
  size_t out_bytes, in_bytes;
  void *packed, *arrived, *unpacked; /* events */
  bool packs_apart, is_packed;
  bool in_slots;            /* the carrier's: packed straight into a window */
  int64_t header_sent_at;
  bool packs_late, is_sent; /* it holds the last launch of the packing; and has queued that */
  enum { SPARE, ACQUIRED, QUEUED, ANNOUNCED, CARRIED, DOWNLOADING, LANDED } stage;
  unsigned steps; /* the carrier's, from 0 */
  bool released, being_unpacked;
  seam_status status;
  char cause[ERROR_TEXT_SIZE];
  struct flight *behind, *next_made;
  haul hauls[];
} flight;

typedef struct flight_queue {
  progress_hook hook; /* its lock guards the flights and their channels */
  team *team;
  void *stream;
  void *aside; /* if shared: packs the flights that have to wait their turn */
  flight *first;
} flight_queue;

typedef struct {
  transport_id id;
  size_t size;       /* of its struct, which starts with a gpu_channel */
  bool shares_queue; /* devices wait for each other, so a context's plans need one order */
  bool records_graphs;
  /* Collective; fails on all ranks or none. May open c->headers, which is otherwise shm or mpi.
   * `disconnect` and `destroy` follow also a failure. */
  seam_status (*connect)(gpu_channel *c, const options *o, const peer_layout *peers);
  /* Optional. Chooses each message's way, before any is packed. */
  seam_status (*prepare)(gpu_channel *c, flight *f);
  /* Optional. Follows the packing, and may not wait for the headers. */
  seam_status (*depart)(gpu_channel *c, flight *f);
  /* Serves the matched peers, and is polled until it returns true. The messages are then in place
   * for what is queued next on the flight's stream. Failures go to flight_note. */
  bool (*carry)(gpu_channel *c, flight *f);
  /* The rest are optional. */
  seam_status (*pack_now)(gpu_channel *c, flight *f); /* if `prepare` may set f->packs_late */
  seam_status (*health)(gpu_channel *c);
  void (*disconnect)(gpu_channel *c); /* once idle everywhere; all ranks do before any destroys */
  void (*destroy)(gpu_channel *c);
} gpu_carrier;

enum { MOST_PEER_STREAMS = 32 };

struct gpu_channel {
  channel base;
  const gpu_carrier *carrier;
  team *team;
  device *device;
  device_pool pool;
  flight_queue *queue;
  const channel_setup *setup; /* while it connects */
  channel *headers;
  bool blocking_only; /* split transfers go by `headers`, as on the host */
  bool all_or_none;   /* any rank's fault shows in every rank's headers */
  tag_pair tags;
  size_t piece_limit;
  uint64_t patience; /* nanoseconds */
  bool mpi_is_aware;
  int npeers;
  const int32_t *ranks;
  bool packs_apart, unpacks_apart;
  int nstreams;
  void *peer_streams[MOST_PEER_STREAMS];
  flight *made;
  int aloft;          /* flights that are acquired and have not landed */
  const flight *ruin; /* the first that failed; all later ones end as it did */
  bool closing, closed;
  close_message last;
};

struct gpu_commons {
  flight_queue *queue;
  struct nccl_world *nccl;
};

/* Collective; fails on all ranks or none. Ends with an exchange of known values. */
seam_status gpu_channel_open(const gpu_carrier *carrier, const channel_setup *setup,
                             channel **made);

/* Why no device transport can run, or NULL. */
const char *gpu_obstacle(const team *t, const options *o);

/* ---- Queues ---- */

seam_status queue_join(gpu_channel *c);
void queue_leave(gpu_channel *c);

/* The rest need the lock. */
void queue_push(flight *f);

/* Sends its header if it is the first, and queues nothing that waits for a peer. */
void queue_announce(flight *f);

/* Whether a flight has yet to queue something that its peers' devices wait for. */
bool queue_owes_peers(const flight_queue *q);

/* Goes as far as it can without waiting. A failure leaves the first flight to be tried again. */
seam_status queue_advance(flight_queue *q);

/* Ends the flights whose headers have not left, and closes after the one that has. */
void queue_close(gpu_channel *c);

/* ---- For carriers ---- */

/* Keeps the first failure for the flight's call, and returns whether this is none. */
bool flight_note(flight *f, seam_status status);

/* Does nothing in a graph. */
seam_status flight_mark(const flight *f, void *stream, void **event);

/* Between a part of a flight's buffer and the same part of its mirror. */
seam_status flight_copy(const flight *f, const workspace *w, size_t at, size_t bytes,
                        bool to_device);

/* Whether an event has passed, or never will. */
bool flight_passed(flight *f, void *event);

void nccl_world_free(struct nccl_world *w);

#endif
