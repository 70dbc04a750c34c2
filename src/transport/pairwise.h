/* A channel made of one independent link per peer, so that each peer may be reached its own way. */
#ifndef SEAM_TRANSPORT_PAIRWISE_H
#define SEAM_TRANSPORT_PAIRWISE_H

#include "comm/lanes.h"
#include "transport/transport.h"

typedef struct peer_link peer_link;

/* As channel_ops, for one parcel. */
typedef struct {
  /* Optional. Once every rank has its links: `greeting` is that of the other end. */
  seam_status (*connect)(peer_link *l, uint64_t greeting);
  seam_status (*acquire)(peer_link *l, transfer *x, parcel *p);
  seam_status (*start)(peer_link *l, transfer *x, parcel *p);
  seam_status (*test)(peer_link *l, transfer *x, parcel *p); /* sets p->done */
  void (*release)(peer_link *l, parcel *p);                  /* only if p->state is set */
  void (*close)(peer_link *l, const farewell *last);         /* `last` outlives the link */
  seam_status (*drain)(peer_link *l, bool *drained);         /* waits for nobody */
  void (*destroy)(peer_link *l);
} link_ops;

struct peer_link {
  const link_ops *ops;
  int rank;
  uint64_t greeting;
};

typedef struct {
  team *team;
  const options *options;
  const lane *lane; /* open by the time of `connect` */
} link_setting;

/* Local. A link that is set on failure is destroyed by the caller. */
typedef seam_status link_maker(const link_setting *setting, int rank, peer_link **l);

seam_status pairwise_open(team *t, const options *o, const peer_layout *peers, link_maker *make,
                          channel **c);

link_maker mpi_link_create;

#endif
