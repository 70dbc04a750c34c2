/* A route is what a front end makes of its pattern: the fold maps of one kind of exchange, each
 * between two places, in the order that they run. */
#ifndef SEAM_PLAN_ROUTE_H
#define SEAM_PLAN_ROUTE_H

#include "comm/team.h"
#include "kernel/builder.h"

/* A plan's peers, and the entries that it exchanges with them untransposed or in a broadcast. */
typedef struct {
  int count;
  int32_t *ranks; /* ascending, without this rank */
  int64_t *sent, *received;
} peer_layout;

seam_status peer_layout_allocate(peer_layout *peers, size_t most);
void peer_layout_free(peer_layout *peers);

/* A place from 0 up is the message from or to that peer. */
enum { PLACE_SOURCE = -1, PLACE_DESTINATION = -2, PLACE_SCRATCH = -3 };

/* Until the last, every pass reads the source. */
typedef enum {
  PHASE_PACK,    /* before the messages leave */
  PHASE_OVERLAP, /* while they travel; in a split call, once the caller waits */
  PHASE_UNPACK,  /* once all have come */
  PHASE_COUNT
} phase;

typedef enum {
  ROUTE_DIRECT, /* the fastest; a destination may be folded into more than once */
  ROUTE_ONCE,   /* all sources are read first, and each destination is written once */
  ROUTE_RAW,    /* as ROUTE_ONCE, and sources travel one by one instead of as partial results */
  ROUTE_STYLES
} route_style;

typedef struct {
  fold_map map;
  int from, to;
  bool borrowed;     /* the map belongs to the pattern */
  uint32_t *written; /* made by pass_written_entries */
} fold_pass;

/* For a pass to a message: how many of its leading entries are final after each section. NULL if
 * there is no memory to work that out. */
const uint32_t *pass_written_entries(const fold_pass *pass);

typedef struct {
  size_t sent, received; /* entries */
  /* Where the message is a plain copy of consecutive entries of the field, the first; else -1. */
  int64_t first_sent, first_received;
} route_peer;

typedef struct {
  struct {
    buffer passes;
    size_t count;
  } phases[PHASE_COUNT];
  size_t scratch;      /* entries */
  bool packs_in_order; /* the n-th group of a pass to a message writes its n-th entry */
  bool has_ranges;     /* some peer has a first entry */
  int npeers;
  route_peer peers[];
} route;

void route_free(route *r);
size_t route_bytes(const route *r);

/* Builds a route. A failure shows when it is finished. */
typedef struct {
  route *route;
  seam_status status;
  words targets, terms; /* for each entry of the scratch */
} route_builder;

seam_status route_begin(route_builder *b, int npeers);

/* Finishes `maps` as the phase's next pass. */
void route_add(route_builder *b, phase when, int from, int to, fold_builder *maps);
void route_borrow(route_builder *b, phase when, int from, int to, const fold_map *map);

/* Where several ranks' partial results meet, they are put in the scratch, in ascending order of
 * rank, and then joined. Returns the scratch entry for one that has `terms` terms. */
uint32_t route_add_partial(route_builder *b, uint32_t target, uint32_t terms);

/* Adds the pass that folds those into each target's entries, which `append` lists. */
typedef void entry_lister(const void *context, uint32_t target, words *entries);
void route_join(route_builder *b, fold_mode mode, entry_lister *append, const void *context);

/* Frees the builder, and on failure the route too. */
seam_status route_finish(route_builder *b, route **r);

#endif
