/* Windows: memory that the user allocates, and that the node's other ranks read and write in place.
 * Where they cannot map one, it is plain memory. */
#ifndef SEAM_COLLECTIVE_WINDOW_H
#define SEAM_COLLECTIVE_WINDOW_H

#include "collective/works.h"
#include "comm/arena.h"

typedef struct user_window {
  struct user_window *next;
  char *memory;
  size_t bytes;
  uint64_t address;   /* by which the peers know it; 0 if they cannot map it */
  shared_block block; /* on the host, if they can */
} user_window;

/* All ranks list the same ones, also those in which they have no bytes. */
typedef struct {
  user_window base;
  int64_t number; /* 0 for the collective kernel's mailbox, which is not the user's */
  ipc_memory ipc;
} device_window;

/* What this rank has mapped of the others' host windows for one call, should that be repeated. All
 * ranks keep the same keys, so they know without asking whether all have mapped. */
typedef struct {
  uint64_t key; /* of the call, and of where its works lie on all ranks */
  uint64_t last_call;
  bool mapped;
  shared_block *blocks;
  size_t nblocks;
} call_mapping;

enum { KEPT_MAPPINGS = 16 };

typedef struct {
  user_window *on_host, *on_device; /* the newest first */
  uint64_t nfreed; /* on the host. It is part of every key, as freeing one unmaps everything. */
  call_mapping mappings[KEPT_MAPPINGS];
  /* For those on the device; equal on all ranks */
  int64_t last_number;
  uint64_t last_address;
  bool shareable; /* the options and the nodes allow the collective kernel */
  bool exported;  /* a peer may be mapping one */
} windows;

/* The addresses of a work's input and output. */
typedef uint64_t work_addresses[2];

/* Writes them for each work. False unless all lie in these windows, in a form that peers can use.
 */
bool windows_locate(const user_window *first, const work_list *list, work_addresses *addresses);

/* Collective; each fails on all ranks or none, `mine` included. */
seam_status host_window_allocate(collectives *c, seam_status mine, size_t bytes, void **memory);
seam_status device_window_allocate(collectives *c, seam_status mine, size_t bytes, void **memory);
seam_status device_window_free(collectives *c, void *memory);

/* The rest are local. */
seam_status host_window_free(windows *all, void *memory);
void host_windows_close(windows *all);

/* Forgets the mappings that no call from this number on has used. For all ranks alike. */
void host_windows_trim(windows *all, uint64_t first_call);

/* This process's mapping of an address that `rank` has located. */
const char *device_windows_find(const collectives *c, int rank, uint64_t address);

/* Ends this rank's mappings. Once all ranks have, clear `exported`, so that closing frees. */
void device_windows_unmap(collectives *c);
void device_windows_close(collectives *c);

#endif
