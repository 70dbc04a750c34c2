/* How a call whose fields are all on the device uses a device transport: its messages stay there,
 * and streams order everything. Any other call uses the same channel as it would a host one. */
#ifndef SEAM_TRANSPORT_GPU_PAYLOADS_H
#define SEAM_TRANSPORT_GPU_PAYLOADS_H

#include "device/fold.h"
#include "transport/gpu/context.h"
#include "transport/transport.h"

/* Messages lie one after another in the order of the peers, with entries padded to this. */
enum { MESSAGE_ALIGNMENT = 8 };

enum { MOST_PEER_STREAMS = 32 };

/* For a transport that runs each peer's kernels apart. */
typedef struct {
  int count;
  void *at[MOST_PEER_STREAMS];
} peer_streams;

static inline void *peer_stream(const peer_streams *s, int peer) { return s->at[peer % s->count]; }

/* Makes them all follow what `stream` has now. */
seam_status peer_streams_fork(device *d, const peer_streams *s, void *stream, void **event);

typedef struct {
  void *memory;
  void *slots; /* if not NULL, a message that fits its slot (device/slots.h) is there instead */
  bool apart;  /* each peer's kernels go on its own stream */
} device_messages;

typedef struct {
  device_stream caller; /* this and the next are set before `acquire`, which sets the rest */
  /* Optional, and taken away again by most transports. The last launch of the packing is left here,
   * for the transport to queue once the headers match, with its signal and wait in that kernel. */
  fold_batch *held;
  void *stream; /* for packing; it follows what the caller has queued */
  const peer_streams *streams;
  device_messages out, in;
  /* Events, once the transfer is started and once it is done; NULL in a graph. With `in.apart`, a
   * message_pair that is done needs no event. */
  void *packed, *arrived;
  bool unpacked; /* set before `release` if the caller's stream reads the messages */
} device_payloads;

typedef struct gpu_channel gpu_channel;

/* The device channel that serves a channel's blocking or split transfers, or NULL. */
gpu_channel *gpu_channel_of(const channel *c, bool split);

bool gpu_channel_records_graphs(const gpu_channel *c);

/* For any channel: a wait on the device that has failed. */
seam_status gpu_channel_health(const channel *base);

#endif
