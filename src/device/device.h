/* Devices: one small table of functions for each programming interface, and what is built on it
 * once for all of them. Memory, streams and events are the interface's own handles. */
#ifndef SEAM_DEVICE_DEVICE_H
#define SEAM_DEVICE_DEVICE_H

#include "base/list.h"
#include "device/cache.h"
#include "device/library.h"
#include "device/tile.h"
#include "kernel/kernel.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct device device;

typedef struct {
  void *handle;
  char *host; /* of pinned memory: where the host finds it */
} device_memory;

typedef struct {
  void *handle;
  size_t offset; /* on the device */
  device_memory pinned;
  size_t pinned_offset, bytes;
  bool to_device;
} device_copy;

/* A kernel's arguments are its memory, and then one struct of constants. */
enum { MOST_KERNEL_MEMORY = 20 };
typedef struct {
  int64_t blocks;
  int nmemory;
  void *const *memory;
  const void *constants;
  size_t constant_bytes;
} kernel_launch;

/* Only `finish` and `release` wait for the caller's work. All may be called from any thread. */
typedef struct {
  /* Takes the caller's device: that of `stream`, or the current one. Sets the members from
   * d->state on. `detach` follows, also after a failure. */
  seam_status (*attach)(device *d, void *stream);
  void (*detach)(device *d);
  /* A failure of work that was queued earlier. */
  seam_status (*health)(device *d);

  /* Checks that the device can reach `bytes` of the field. Sets *address to a number that is equal
   * for equal bytes, however they are named. */
  seam_status (*locate)(device *d, const seam_field *f, size_t bytes, uintptr_t *address);
  /* Optional, and needs no `attach`. Whether a pointer is known to be out of the host's reach. */
  bool (*holds)(const device *d, const void *pointer);
  /* Leaves *m alone on failure. */
  seam_status (*allocate)(device *d, size_t bytes, bool pinned, device_memory *m);
  void (*release)(device *d, device_memory m); /* queued work may still use it, unless pinned */
  /* Optional, where `release` may wait. Releases memory that nothing uses, unless that could wait
   * for another rank; returns whether it did. */
  bool (*release_idle)(device *d, device_memory m);
  seam_status (*copy)(device *d, void *stream, const device_copy *c);

  /* May also give code for the cache. Only then is `load_code` needed, which may refuse any. */
  seam_status (*compile)(device *d, const char *source, void **program, binary *code);
  seam_status (*load_code)(device *d, binary code, void **program);
  void (*discard)(device *d, void *program);
  seam_status (*launch)(device *d, void *stream, void *program, const kernel_launch *k);

  /* Of high priority, and not ordered with any other. */
  seam_status (*create_stream)(device *d, void **stream);
  void (*destroy_stream)(device *d, void *stream);
  /* Checks a stream of the caller's, and says whether it is recording a graph. */
  seam_status (*inspect_stream)(device *d, void *stream, bool *capturing);
  seam_status (*finish)(device *d, void *stream);

  /* Marks what is queued so far. *event starts as NULL, and may be recorded again. */
  seam_status (*record)(device *d, void *stream, void **event);
  seam_status (*await)(device *d, void *stream, void *event);
  seam_status (*query)(device *d, void *event, bool *done);
  void (*destroy_event)(device *d, void *event);
} device_ops;

typedef struct {
  const char *help;
  /* Loads the vendor's libraries, once. Returns false with the reason why they cannot run here. */
  bool (*load)(char reason[REASON_SIZE]);
  const device_ops *ops;
  const void *vendor; /* for `ops` that serve several kinds */
} device_kind;

#define DECLARE_DEVICE(name) extern const device_kind name##_device;
FOR_EACH_DEVICE(DECLARE_DEVICE)
extern const device_ops gpu_ops; /* of CUDA and HIP */

/* The device memory of one owner, such as a plan. Starts zeroed but for its device. */
typedef struct {
  device *device;
  list blocks;
  bool has_claims; /* since the last trim */
  bool has_excess; /* enough is retired to be worth freeing */
} device_pool;

/* What solvers use most has a kernel of its own. The other operations share one for each lane type,
 * so that a program compiles few. */
typedef enum {
  FOLD_ANY_OP,
  FOLD_REPLACE,
  FOLD_SUM,
  FOLD_SUM_TILES, /* of entries with one lane; the kinds for wider ones follow */
  FOLD_KINDS = FOLD_SUM_TILES + MOST_TILE_WIDTH
} fold_kind;

enum { DEVICE_NAME_SIZE = 256 };

struct device {
  const device_kind *kind;
  const device_ops *ops;
  const char *interface;
  int position; /* the rank's position on its machine, which picks a device if the caller has not */

  void *state;
  void *stream, *chosen; /* the default, and what the caller has put in its place */
  void *own_stream;      /* for uploads that must not wait for the caller's */
  char name[DEVICE_NAME_SIZE];
  char compiler[DEVICE_NAME_SIZE]; /* its version and options */
  bool lacks_f64, divides_roughly;
  bool streams_share_memory; /* two may work at once on different parts of an array */

  atomic_bool ready;
  pthread_mutex_t lock; /* recursive; guards attaching, compiling and the bounce buffer */
  device_pool own;
  device_memory bounce;
  struct program *programs;
  _Atomic(void *) folds[LANE_COUNT][FOLD_KINDS]
                       [2]; /* the programs, by the members of a fold_variant */
};

/* `id` is a value of the option `device`. */
const device_kind *device_find(int id);

/* Why that kind cannot run here, or NULL. Starts the vendor's driver. */
const char *device_unavailable(int id);

/* Touches no device yet: the caller may choose one until the first use. */
seam_status device_create(int id, device **made);
void device_destroy(device *d);

/* Attaches on first use, and checks a known result. `stream` may be NULL. */
seam_status device_ready(device *d, void *stream);

typedef struct {
  void *handle;
  bool capturing;
} device_stream;

/* Readies the device, and takes the caller's stream or, for NULL, the context's. */
seam_status device_use(device *d, void *given, device_stream *stream);

static inline seam_status device_launch(device *d, void *stream, void *program,
                                        const seam_kernel *k) {
  const kernel_launch l = {k->blocks, COUNT_OF(k->memory), k->memory, k->numbers,
                           sizeof k->numbers};
  return d->ops->launch(d, stream, program, &l);
}

static inline bool device_holds(const device *d, const void *pointer) {
  return d->ops->holds && d->ops->holds(d, pointer);
}

/* What is queued next on `then` follows what `first` has now. */
seam_status device_order(device *d, void *first, void **event, void *then);

/* Destroys those that are not NULL. */
void device_drop_events(device *d, void *const *events, size_t count);
void device_drop_stream(device *d, void *stream);

/* Copies from or to any host memory, after what is queued on the stream, and waits. */
seam_status device_transfer(device *d, void *stream, void *handle, size_t offset, void *host,
                            size_t bytes, bool to_device);

/* ---- Pools and workspaces (pool.c) ---- */

/* Memory that lasts as long as the pool. `contents` may be NULL; uploading them waits for no stream
 * of the caller's. Pinned memory is zeroed. */
seam_status device_pool_take(device_pool *pool, size_t bytes, const void *contents, void **handle);
seam_status device_pool_pin(device_pool *pool, size_t bytes, device_memory *m);

/* Shrinks the workspaces to what their calls have needed since the last time. */
void device_pool_trim(device_pool *pool);

/* Waits for the memory's last use, and perhaps for the whole device. */
void device_pool_free(device_pool *pool);

/* Memory that one call after another uses, each on any stream. Starts zeroed, and must not move. */
typedef struct {
  struct device_block *block;
  /* Of the present claim: */
  void *handle;
  device_memory mirror; /* pinned */
  size_t bytes;         /* at least those claimed, and a multiple of WORKSPACE_UNIT */
  bool in_use;
} workspace;

enum { IN_DEVICE = 1, IN_PINNED = 2 };
enum { WORKSPACE_UNIT = 512 }; /* so that a second half starts aligned, whoever had it before */

/* Gives it `bytes` in each of these places, and makes the stream wait for its last use. A graph may
 * run at any time, so it gets device memory of its own, which lasts as long as the pool. */
seam_status workspace_claim(device_pool *pool, workspace *w, device_stream stream, size_t bytes,
                            int places);

/* Queues a copy between a part of it and the same part of its mirror. */
seam_status workspace_copy(device *d, const workspace *w, void *stream, size_t at, size_t bytes,
                           bool to_device);

/* The present use ends with what is queued on the stream. */
seam_status workspace_yield(device *d, workspace *w, void *stream);

/* Leaves its memory to the pool. Waits for nothing. */
void workspace_free(workspace *w);

/* ---- For the back ends ---- */

/* The end of `locate`, where memory is a handle: the field's buffer has `size` bytes, and lies at
 * `start` in `whole`. */
seam_status locate_in_buffer(const seam_field *f, size_t bytes, size_t size, const void *whole,
                             size_t start, uintptr_t *address);

#endif
