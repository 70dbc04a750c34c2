/* A mailbox's slots as kernels find them; the host and the kernels both include this.
 *
 * A rank has two slots for each peer that can reach it, which that peer fills in turn. Nobody
 * acknowledges: a rank that has signalled one call has read the call before. Which is next is kept
 * on the device, so that a graph can be replayed. Every place is a distance from the table of
 * links.
 */
#ifndef SEAM_DEVICE_SLOTS_H
#define SEAM_DEVICE_SLOTS_H

#ifndef ON_DEVICE
#include <stdint.h>
#endif

/* Lies just before a slot's payload. */
typedef struct {
  uint64_t epoch;   /* of the call that the payload belongs to */
  uint64_t gave_up; /* the sender has given up, so no payload counts */
} slot_header;

typedef struct {
  uint64_t next;  /* the payload to write or read next */
  uint64_t room;  /* in bytes; a larger message goes another way */
  uint64_t at[2]; /* by the epoch's parity */
} slot_pair;

typedef struct {
  slot_pair out, in;
  uint64_t epoch; /* calls that have arrived */
  uint32_t has_slots, failed;
} slot_link;

/* The slot kernel's numbers. The mask has a bit for each link that takes part. */
enum { SLOTS_STEP, SLOTS_LINKS, SLOTS_TIMEOUT, SLOTS_OFFSET, SLOTS_WORDS, SLOTS_BLOCKS };
enum { SLOTS_MASK = 8, MOST_LINKS = 512 };
enum {
  STEP_SIGNAL = 1, /* tells the peers that their slots are filled */
  STEP_AWAIT = 2,  /* waits for theirs, and flips to the next slots; may go with the first */
  STEP_FLIP = 4,   /* only flips, where something else has waited */
  STEP_FILL = 8,   /* copies one message from m1 into its slot; SLOTS_LINKS is its link */
  STEP_EMPTY = 16  /* the reverse */
};

/* The error word that a failed wait leaves for the host: the cause, and the link above that. */
enum { ERROR_LATE = 1, ERROR_PEER_GAVE_UP, ERROR_LINK = 4 };

#endif
