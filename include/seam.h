/* Seam: gather-scatter and halo exchange for MPI programs.
 *
 * Conventions
 * - Fill structs with designated initialisers. Zero always means the default.
 * - A call that fails leaves its cause in seam_last_error(). Seam never aborts.
 * - "Collective" means that every rank of the context makes the call, in one order, from one
 *   thread at a time. Creation fails on all ranks or on none, and with SEAM_ERR_PEER if some rank
 *   makes another call.
 * - Options are one string of key=value items; `seam info` lists them. NULL means defaults.
 *
 * Order of every fold
 * Each rank folds its own contributions left to right, as they were listed at creation. Those
 * partial results are folded left to right by ascending rank, after the destination's old value
 * in a star forest. The bits of a result depend on nothing else, but for a NaN's sign and payload.
 */
#ifndef SEAM_H
#define SEAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SEAM_VERSION "0.1.0"
#define SEAM_API __attribute__((visibility("default")))

/* Limits. Input past one is refused at once, with SEAM_ERR_ARGUMENT. */
#define SEAM_MAX_ENTRIES INT32_MAX     /* entries, roots, leaves or leaf positions on one rank */
#define SEAM_MAX_FIELDS (1 << 20)      /* fields or works in one call */
#define SEAM_MAX_ENTRY_BYTES (1 << 30) /* bytes in one entry, over all the fields of a call */

typedef struct seam_ctx seam_ctx;
typedef struct seam_gs seam_gs;
typedef struct seam_sf seam_sf;
typedef struct seam_request seam_request;

typedef enum {
  SEAM_OK = 0,
  SEAM_ERR_ARGUMENT,    /* bad input on this rank or, in a creation, on any rank */
  SEAM_ERR_UNAVAILABLE, /* a transport, device or instruction set cannot run here */
  SEAM_ERR_PEER,        /* a peer failed, or made a different call */
  SEAM_ERR_MEMORY,
  SEAM_ERR_MPI,
  SEAM_ERR_STATE,  /* MPI is not running, or the call comes at the wrong time */
  SEAM_ERR_DEVICE, /* the device's driver or compiler reported a failure */
  SEAM_ERR_TIMEOUT /* a wait outlasted the option timeout */
} seam_status;

typedef enum {
  SEAM_F64 = 1,
  SEAM_F32,
  SEAM_I32,
  SEAM_I64,
  SEAM_U32,
  SEAM_U64,
  SEAM_I8,
  SEAM_U8,
  /* Narrow floats accumulate in f32 and round once, to nearest even. */
  SEAM_F16,
  SEAM_BF16,
  SEAM_F8_E4M3, /* OCP FP8: no infinity, largest value 448, overflow gives NaN */
  SEAM_F8_E5M2, /* OCP FP8: the upper byte of an f16 */
  SEAM_COMPLEX_F32,
  SEAM_COMPLEX_F64,
  /* Value-index pairs, laid out as `struct { value; index; }`. */
  SEAM_F64_I32, /* MPI_DOUBLE_INT */
  SEAM_F32_I32, /* MPI_FLOAT_INT */
  SEAM_I16_I32, /* MPI_SHORT_INT */
  SEAM_I32_I32, /* MPI_2INT */
  SEAM_I64_I32, /* MPI_LONG_INT */
  SEAM_I64_I64,
  SEAM_OPAQUE /* records of seam_field.size bytes */
} seam_type;

typedef enum {
  SEAM_SUM = 1, /* floats, complex numbers and integers; integers wrap */
  SEAM_PROD,    /* as SEAM_SUM; (a+bi)(c+di) is (ac-bd) + (ad+bc)i, with nothing fused */
  SEAM_MIN,     /* floats and integers; -0 is below +0, and a NaN is never dropped */
  SEAM_MAX,     /* as SEAM_MIN */
  SEAM_REPLACE, /* every type; the last term in the order wins */
  SEAM_MINLOC,  /* pairs; the value as SEAM_MIN, and the lowest index among ties or NaNs */
  SEAM_MAXLOC,  /* pairs; the value as SEAM_MAX, and the lowest index among ties or NaNs */
  SEAM_LAND,    /* integers; folding two terms gives 0 or 1 */
  SEAM_LOR,
  SEAM_LXOR,
  SEAM_BAND, /* integers */
  SEAM_BOR,
  SEAM_BXOR,
  /* Floats and complex numbers: the sum, divided by the number of its terms on all ranks. In a
   * star forest the destination's old value is one of them. */
  SEAM_MEAN,
  /* As SEAM_SUM, but the bits depend only on which values are summed, so they are the same on
   * any number of ranks and any partition. */
  SEAM_SUM_INVARIANT,
  /* 32- and 64-bit integers: the leading binary digits that the non-zero terms have in common,
   * read as unsigned. Equal to gslib's `gs_bpr`. */
  SEAM_COMMON_PREFIX
} seam_op;

typedef enum { SEAM_HOST = 0, SEAM_DEVICE } seam_space;

/* One array of values. Component c of entry i is at data[i * components + c] or, given a stride,
 * at data[c * stride + i]. Ranks agree on type, components and size; the rest is their own. */
typedef struct {
  void *data; /* a pointer, a cl_mem or an id<MTLBuffer>; may be NULL for no entries */
  seam_type type;
  int32_t components; /* values per entry; 0 means 1 */
  int64_t stride;     /* 0: an entry's components are adjacent; else values between components */
  seam_space space;
  int32_t size;   /* bytes in one SEAM_OPAQUE record */
  int64_t length; /* values in the array, checked against the plan; 0 skips the check */
  int64_t offset; /* bytes from `data` to the first value, as an OpenCL or Metal buffer needs */
  int64_t reserved[2];
} seam_field;

typedef struct {
  int32_t rank;
  int64_t index;
} seam_remote;

/* With ids=gslib, flagged entries contribute and are not written. No effect on other ids. */
#define SEAM_TRANSPOSE 1u

/* Settings of one exchange. NULL means no flags. */
typedef struct {
  uint32_t flags;
  void *stream; /* orders device fields; NULL means the context's (see seam_ctx_set_stream) */
  int64_t reserved[4];
} seam_call;

/* ---- Errors ---------------------------------------------------------------------------------
 * In an exchange, a rank with a bad argument returns SEAM_ERR_ARGUMENT with its data untouched,
 * and the ranks that wait for it get SEAM_ERR_PEER, as do neighbours that disagree on type, width
 * or operation. Such an error ends the plan: later exchanges on it fail at once with the same
 * status, and their peers are told. The plan can still be destroyed, and the context used. A rank
 * that only sends to a peer may learn of its fault some calls later, if it makes that many. */

/* This thread's last failure, in words. Valid until its next failure. */
SEAM_API const char *seam_last_error(void);

/* For a layer above Seam that finds a fault on one rank, and must not leave the others waiting:
 * this thread's next failure is described by a copy of `cause`, here and to the peers. Then make
 * the call that was due, with a negative count or a NULL result. A NULL `cause` withdraws it. */
SEAM_API void seam_explain_next_failure(const char *cause);

/* Names as the messages spell them ("SEAM_ERR_PEER", "f64", "sum"), or NULL for no such value. */
SEAM_API const char *seam_status_name(seam_status status);
SEAM_API const char *seam_type_name(seam_type type);
SEAM_API const char *seam_op_name(seam_op op);

/* The version of the library that is loaded. */
SEAM_API const char *seam_version(void);

/* ---- Contexts ------------------------------------------------------------------------------ */

/* Collective over `comm`, which Seam duplicates and never sends on. */
SEAM_API seam_status seam_ctx_create(MPI_Comm comm, const char *options, seam_ctx **ctx);

/* Collective; sets *ctx to NULL. Plans keep their context alive, so it may be destroyed before
 * them, on all ranks alike. */
SEAM_API seam_status seam_ctx_destroy(seam_ctx **ctx);

typedef enum { SEAM_OPTIONS = 1, SEAM_TRANSPORTS, SEAM_ISAS, SEAM_DEVICES } seam_topic;

typedef struct {
  const char *name;
  const char *help;
  const char *values; /* of an option: what it accepts */
  const char *reason; /* why this cannot run here; NULL if it can */
  bool selected;      /* named by the context's options; for an instruction set, in use */
  int64_t reserved[3];
} seam_feature;

/* Lists a topic's features, in memory that lives as long as the context. */
SEAM_API seam_status seam_ctx_features(seam_ctx *ctx, seam_topic topic, int *count,
                                       const seam_feature **features);

/* ---- Devices --------------------------------------------------------------------------------
 * With an option such as device=cuda, any field may have the space SEAM_DEVICE. A stream is a
 * cudaStream_t, a hipStream_t, a cl_command_queue or an id<MTLCommandQueue>. A call sees what was
 * queued on its stream before, and what is queued after the call, or after its seam_wait, sees the
 * result. Only a rank whose messages pass through the host, or that moves values between the two
 * spaces, waits for the stream in `begin`. The transports nccl, nvshmem and ipc wait for none.
 *
 * The first call that needs the device takes the one that is current or, with OpenCL and Metal,
 * that of the call's stream. Failing that, Seam picks one. None of these calls is collective. */

/* Sets the stream of calls that name none; the caller keeps it alive. NULL brings back the first:
 * the default stream or, with OpenCL and Metal, the queue that Seam first got or made. */
SEAM_API seam_status seam_ctx_set_stream(seam_ctx *ctx, void *stream);

typedef struct {
  const char *kind; /* "cuda", "hip", "opencl" or "metal" */
  const char *name; /* of the hardware; lives as long as the context */
  void *stream;     /* the context's */
  bool has_f64;
  int64_t reserved[4];
} seam_device_info;

SEAM_API seam_status seam_ctx_device(seam_ctx *ctx, seam_device_info *info);

/* The rest serves programs that must run on any device, such as tests and benchmarks. Exchanges
 * need none of it. Free the memory before the context; that sets *memory to NULL. */
SEAM_API seam_status seam_device_allocate(seam_ctx *ctx, int64_t bytes, void **memory);
SEAM_API seam_status seam_device_free(seam_ctx *ctx, void **memory);

/* These three wait for the stream. */
SEAM_API seam_status seam_device_write(seam_ctx *ctx, void *memory, int64_t offset,
                                       const void *from, int64_t bytes, const seam_call *call);
SEAM_API seam_status seam_device_read(seam_ctx *ctx, void *memory, int64_t offset, void *to,
                                      int64_t bytes, const seam_call *call);
SEAM_API seam_status seam_device_synchronize(seam_ctx *ctx, const seam_call *call);

#define SEAM_BLOCK_THREADS 256
#define SEAM_MAX_BLOCKS ((1 << 24) - 1)

typedef struct {
  const char *source; /* in the dialect of docs/devices.md; compiled once for each context */
  int64_t blocks;
  void *memory[4];
  uint64_t numbers[16];
  int64_t reserved[4];
} seam_kernel;

/* Queues the kernel. */
SEAM_API seam_status seam_device_launch(seam_ctx *ctx, const seam_kernel *kernel,
                                        const seam_call *call);

/* ---- Split calls ----------------------------------------------------------------------------
 * A `begin` copies the field descriptors and, unless a graph is capturing it, waits for nobody. Any
 * number may be in flight. All ranks begin a plan's calls in one order and one form, blocking or
 * split, and may wait for them in any order. A `begin` that fails sets *request to NULL. */

/* Makes progress, and says whether seam_wait would find all its messages. Only seam_wait ends the
 * call and reports its failure. A NULL request is ready. */
SEAM_API seam_status seam_test(seam_request *request, bool *ready);

/* Ends the call and sets *request to NULL, also on failure. Does nothing if it is NULL already. */
SEAM_API seam_status seam_wait(seam_request **request);

/* ---- Gather-scatter: entries with equal ids are combined, and every copy gets the result ---- */

#define SEAM_NO_ID (-1)

/* Collective. Ids run from 0 to INT64_MAX, and SEAM_NO_ID leaves an entry alone. With the option
 * ids=gslib, 0 does that, and a negative id is flagged: it receives but does not contribute. An
 * id with no contributor gets the operation's identity, which is finite, and zero for replace.
 * Unless `ids` is given, creation fails if id 0 has over 16 times the copies of any other id.
 * Copies what it needs. A rank with nothing passes 0 and NULL. */
SEAM_API seam_status seam_gs_create(seam_ctx *ctx, int64_t n, const int64_t *ids,
                                    const char *options, seam_gs **gs);

/* Combines the fields in place, with one message per peer; an id on more than 32 ranks goes along a
 * tree. The fields must not overlap. */
SEAM_API seam_status seam_gs_apply(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                                   const seam_call *call);

/* Reads only the entries that seam_gs_shared marks. The caller may go on writing all others until
 * seam_wait, which combines them. With an id on more than 32 ranks, the call completes once the
 * ranks that hold such ids are testing or waiting in Seam. */
SEAM_API seam_status seam_gs_begin(seam_gs *gs, seam_op op, int nfields, const seam_field *fields,
                                   const seam_call *call, seam_request **request);

/* Between seam_gs_begin and seam_wait: says that the entries below `end` are final and now Seam's.
 * It combines what they complete while they are still in cache, so that the wait needs no pass over
 * memory, and moves its messages along. Local, optional, and with the same bits; call it every
 * element or every few. Device fields wait until seam_wait. A bad argument changes nothing, and
 * does not end the plan. */
SEAM_API seam_status seam_gs_advance(seam_request *request, int64_t end);

/* Collective. results[k] is the sum of x[k] * y[k] over all ranks and components, counting each id
 * once, and each entry without an id once. The copies of an id are taken to be equal. The fields of
 * a pair have one type, f64 or f32, and one space; products are summed in f64. `results` is host
 * memory, and equal on all ranks. `op` is SEAM_SUM, whose bits do not depend on the transport,
 * instruction set, thread count or device, or SEAM_SUM_INVARIANT, whose bits do not depend on the
 * partition either.
 *
 * It is one of the context's collectives, and is ordered and fails as they do. Both forms have read
 * the fields when they return, for which they wait for the stream. */
SEAM_API seam_status seam_gs_dot(seam_gs *gs, seam_op op, int npairs, const seam_field *x,
                                 const seam_field *y, double *results, const seam_call *call);
SEAM_API seam_status seam_gs_dot_begin(seam_gs *gs, seam_op op, int npairs, const seam_field *x,
                                       const seam_field *y, double *results, const seam_call *call,
                                       seam_request **request);

/* Sets shared[i], for all n entries, to whether entry i's id also lives on another rank. */
SEAM_API seam_status seam_gs_shared(const seam_gs *gs, bool *shared);

/* Sets counts[i] to the number of entries, on all ranks, that have entry i's id; 1 for no id. */
SEAM_API seam_status seam_gs_multiplicity(const seam_gs *gs, int64_t *counts);

/* A compact numbering of the ids. Each has one owner, the lowest rank that holds it, and a rank's
 * ids get consecutive numbers in the order of their first entries. */
typedef struct {
  int64_t first; /* this rank owns the numbers from first to first + owned - 1 */
  int64_t owned;
  int64_t total;
} seam_numbering;

/* Collective. Sets numbers[i] to the number of entry i's id, or to SEAM_NO_ID. */
SEAM_API seam_status seam_gs_number(seam_gs *gs, int64_t *numbers, seam_numbering *numbering);

/* Collective. The forest whose roots are the ids that this rank owns, as seam_gs_number orders
 * them, and whose leaves are the entries: a broadcast turns an assembled vector into an
 * element-wise one, and a reduction assembles. */
SEAM_API seam_status seam_gs_forest(seam_gs *gs, const char *options, seam_sf **sf);

typedef struct {
  int64_t entries;      /* n at creation, or a forest's leaves */
  int64_t plan_bytes;   /* memory that the plan holds now, without message buffers */
  int32_t npeers;       /* other ranks that this one exchanges with */
  const int32_t *peers; /* ascending; lives as long as the plan, as do the next two */
  const int64_t *sent;  /* entries sent to each peer, untransposed or in a broadcast */
  const int64_t *received;
  const char *isa;      /* the instruction set of its kernels */
  int64_t device_bytes; /* as plan_bytes, on the device */
  int64_t reserved[7];
} seam_plan_info;

SEAM_API seam_status seam_gs_info(const seam_gs *gs, seam_plan_info *info);

/* The transport named or chosen; equal on all ranks. NULL for a NULL plan. */
SEAM_API const char *seam_gs_transport(const seam_gs *gs);

/* Collective. Times the transports again, for calls on fields of these types and widths; their data
 * is not used. Works with tune=off too, and keeps a transport that the options force. Fails on all
 * ranks or none, with SEAM_ERR_STATE if a call is in flight, and then leaves the plan as it was. */
SEAM_API seam_status seam_gs_tune(seam_gs *gs, int nfields, const seam_field *fields);

typedef struct {
  const char *transport;
  const char *options; /* that force this candidate */
  double seconds;      /* for one call's messages on the slowest rank; NaN if it was not timed */
  int32_t rounds;      /* in which it was timed */
  bool usable;
  const char *reason; /* why it is unusable or was not timed; else NULL */
  int64_t reserved[4];
} seam_candidate;

typedef struct {
  const char *options;         /* that pin the choice */
  const char *split_transport; /* not the chosen one, if that serves blocking calls only */
  const char *skipped;         /* why nothing was timed; else NULL */
  bool reused;                 /* the times are those of an earlier, like plan */
  double seconds;              /* that this rank spent on the choice */
  int64_t entry_bytes;         /* of the calls that were timed */
  int32_t ncandidates;
  const seam_candidate *candidates;
  int64_t reserved[4];
} seam_tuning;

/* The tuner's table, in memory that lives until the plan is tuned again or destroyed. */
SEAM_API seam_status seam_gs_tuning(const seam_gs *gs, seam_tuning *tuning);

/* SEAM_OK, or the failure that ended the plan, which seam_last_error then describes. */
SEAM_API seam_status seam_gs_status(const seam_gs *gs);

/* Collective; sets *gs to NULL. Calls in flight are dropped: their requests stay valid, and
 * seam_wait on them returns SEAM_ERR_STATE. */
SEAM_API seam_status seam_gs_destroy(seam_gs **gs);

/* The same for destructors and garbage collectors: local, on any thread, and waits for nobody. Once
 * every rank has released a plan, in any order, its memory returns when the context next creates or
 * destroys a plan, or with the context; if that was destroyed first, when its ranks create another.
 */
SEAM_API seam_status seam_gs_release(seam_gs **gs);

/* ---- Star forests: leaves anywhere hang from roots anywhere -------------------------------- */

/* Collective. Leaf i is stored at position leaves[i] (NULL means at i) and hangs from roots[i].
 * A position may be listed twice. Copies what it needs. */
SEAM_API seam_status seam_sf_create(seam_ctx *ctx, int64_t nroots, int64_t nleaves,
                                    const int64_t *leaves, const seam_remote *roots,
                                    const char *options, seam_sf **sf);

/* As seam_sf_create, with the roots numbered globally: rank 0's nroots first, then rank 1's. */
SEAM_API seam_status seam_sf_create_global(seam_ctx *ctx, int64_t nroots, int64_t nleaves,
                                           const int64_t *leaves, const int64_t *global_roots,
                                           const char *options, seam_sf **sf);

/* Collective. A forest for entries of varying size, where root r holds the values from
 * root_offsets[r] up to root_offsets[r + 1]. Writes nleaves + 1 leaf_offsets: the i-th listed leaf
 * holds its root's values from leaf_offsets[i] up to leaf_offsets[i + 1]. */
SEAM_API seam_status seam_sf_expand(seam_sf *sf, const int64_t *root_offsets, int64_t *leaf_offsets,
                                    const char *options, seam_sf **expanded);

/* Collective. Hangs b's leaves from a's roots, where b's roots are a's leaf positions. A leaf of b
 * whose root is no leaf of a is left out, and the rest keep their order. The forests share a
 * context, and `a` lists no position twice. */
SEAM_API seam_status seam_sf_compose(seam_sf *a, seam_sf *b, const char *options, seam_sf **ba);

/* Collective. Turns every edge round: the leaf positions, up to the highest, become the roots, and
 * each root that has a leaf becomes one, in ascending order. A root with two leaves is an error. */
SEAM_API seam_status seam_sf_invert(seam_sf *sf, const char *options, seam_sf **inverse);

/* Collective. Keeps the edges whose root and leaf position are both marked, in their order, and
 * renumbers nothing. `roots` has a mark for each root, and `leaves` one for each position up to the
 * highest. NULL marks all. */
SEAM_API seam_status seam_sf_restrict(seam_sf *sf, const bool *roots, const bool *leaves,
                                      const char *options, seam_sf **part);

/* In the exchanges below, the k-th fields of each list have one type and width, and may differ in
 * layout. Sources and destinations may overlap: the result is as if all sources were read first.
 * Between `begin` and seam_wait the sources stay readable and the destinations are Seam's. */

/* Folds each root into its leaves. SEAM_REPLACE is the ghost update. */
SEAM_API seam_status seam_sf_bcast(seam_sf *sf, seam_op op, int nfields, const seam_field *roots,
                                   const seam_field *leaves, const seam_call *call);
SEAM_API seam_status seam_sf_bcast_begin(seam_sf *sf, seam_op op, int nfields,
                                         const seam_field *roots, const seam_field *leaves,
                                         const seam_call *call, seam_request **request);

/* Folds the leaves into their roots. */
SEAM_API seam_status seam_sf_reduce(seam_sf *sf, seam_op op, int nfields, const seam_field *leaves,
                                    const seam_field *roots, const seam_call *call);
SEAM_API seam_status seam_sf_reduce_begin(seam_sf *sf, seam_op op, int nfields,
                                          const seam_field *leaves, const seam_field *roots,
                                          const seam_call *call, seam_request **request);

/* Reduces as seam_sf_reduce does, and writes to each leaf's position in `fetched` what its root
 * would hold if only the leaves before it in the order had been reduced. SEAM_MEAN and
 * SEAM_SUM_INVARIANT have no such order and are refused. A split call completes once its peers
 * are testing or waiting in Seam. */
SEAM_API seam_status seam_sf_fetch_and_op(seam_sf *sf, seam_op op, int nfields,
                                          const seam_field *leaves, const seam_field *roots,
                                          const seam_field *fetched, const seam_call *call);
SEAM_API seam_status seam_sf_fetch_and_op_begin(seam_sf *sf, seam_op op, int nfields,
                                                const seam_field *leaves, const seam_field *roots,
                                                const seam_field *fetched, const seam_call *call,
                                                seam_request **request);

/* Sets degrees[r], for all nroots roots, to the number of leaves on all ranks that hang from r. */
SEAM_API seam_status seam_sf_degrees(const seam_sf *sf, int64_t *degrees);

/* `gathered` has one entry for each leaf that hangs from this rank's roots: root by root, then by
 * the leaf's rank, then as listed. Gather copies the leaves there, and scatter copies them back. */
SEAM_API seam_status seam_sf_gather(seam_sf *sf, int nfields, const seam_field *leaves,
                                    const seam_field *gathered, const seam_call *call);
SEAM_API seam_status seam_sf_gather_begin(seam_sf *sf, int nfields, const seam_field *leaves,
                                          const seam_field *gathered, const seam_call *call,
                                          seam_request **request);
SEAM_API seam_status seam_sf_scatter(seam_sf *sf, int nfields, const seam_field *gathered,
                                     const seam_field *leaves, const seam_call *call);
SEAM_API seam_status seam_sf_scatter_begin(seam_sf *sf, int nfields, const seam_field *gathered,
                                           const seam_field *leaves, const seam_call *call,
                                           seam_request **request);

/* Reads the graph back as it was listed. Any output may be NULL; the arrays hold nleaves items. */
SEAM_API seam_status seam_sf_graph(const seam_sf *sf, int64_t *nroots, int64_t *nleaves,
                                   int64_t *leaves, seam_remote *roots);

/* The `count` roots of this rank that `rank`'s leaves hang from, as that rank listed them. `roots`
 * may be NULL, to learn the count. */
SEAM_API seam_status seam_sf_roots_of(const seam_sf *sf, int rank, int64_t *count, int64_t *roots);

/* As for gather-scatter. */
SEAM_API seam_status seam_sf_info(const seam_sf *sf, seam_plan_info *info);
SEAM_API const char *seam_sf_transport(const seam_sf *sf);
SEAM_API seam_status seam_sf_tune(seam_sf *sf, int nfields, const seam_field *fields);
SEAM_API seam_status seam_sf_tuning(const seam_sf *sf, seam_tuning *tuning);
SEAM_API seam_status seam_sf_status(const seam_sf *sf);
SEAM_API seam_status seam_sf_destroy(seam_sf **sf);
SEAM_API seam_status seam_sf_release(seam_sf **sf);

/* ---- Collectives: several independent works in one round -------------------------------------
 * All are collective, and the ranks agree on each work's count, type and size. Values are folded
 * within each node by ascending rank, then across the nodes in a fixed tree.
 * A rank with a bad argument gets SEAM_ERR_ARGUMENT and the others SEAM_ERR_PEER, as do ranks that
 * disagree. No output is then written, and the next call starts afresh.
 *
 * A split call completes once its peers are testing or waiting in Seam; unlike MPI_Iallreduce, it
 * does not move while a peer is in MPI_Recv. Until seam_wait it keeps the context alive, its inputs
 * stay as they are, and its outputs are Seam's.
 *
 * With CUDA and HIP, a call whose works are all on the devices of one node is one kernel, and waits
 * for no stream. A kernel that gives up on a peer fails all later collectives. */

/* In place, `in` equals `out`, or the shorter array is this rank's block of the longer one.
 * Otherwise no output may overlap another array of the call. */
typedef struct {
  const void *in; /* as seam_field.data */
  void *out;
  int64_t count; /* values; in an all-gather or a reduce-scatter, those of one rank's block */
  seam_type type;
  seam_space space;
  int32_t size;                  /* bytes in one SEAM_OPAQUE record */
  int64_t in_offset, out_offset; /* as seam_field.offset */
  int64_t reserved[3];
} seam_work;

/* Every rank gets the fold of all ranks' inputs. */
SEAM_API seam_status seam_allreduce(seam_ctx *ctx, seam_op op, int nworks, const seam_work *works,
                                    const seam_call *call);
SEAM_API seam_status seam_allreduce_begin(seam_ctx *ctx, seam_op op, int nworks,
                                          const seam_work *works, const seam_call *call,
                                          seam_request **request);

/* `out` has a block for each rank, and block r gets rank r's input. */
SEAM_API seam_status seam_allgather(seam_ctx *ctx, int nworks, const seam_work *works,
                                    const seam_call *call);
SEAM_API seam_status seam_allgather_begin(seam_ctx *ctx, int nworks, const seam_work *works,
                                          const seam_call *call, seam_request **request);

/* `in` has a block for each rank, and rank r gets the fold of all ranks' blocks r. */
SEAM_API seam_status seam_reduce_scatter(seam_ctx *ctx, seam_op op, int nworks,
                                         const seam_work *works, const seam_call *call);
SEAM_API seam_status seam_reduce_scatter_begin(seam_ctx *ctx, seam_op op, int nworks,
                                               const seam_work *works, const seam_call *call,
                                               seam_request **request);

/* Collective. Host memory that the ranks of a node map, aligned to 64 bytes; sizes may differ, and
 * 0 gives NULL. On one node, large works that lie in it on all ranks are not copied. */
SEAM_API seam_status seam_window_allocate(seam_ctx *ctx, int64_t bytes, void **memory);

/* Collective, with no collective in flight; sets *memory to NULL. The context frees the rest. */
SEAM_API seam_status seam_window_free(seam_ctx *ctx, void **memory);

/* The same two for memory on the context's device, which the ranks of a node map with CUDA.
 * Freeing waits for the device and for all ranks, including those whose memory is NULL. */
SEAM_API seam_status seam_device_window_allocate(seam_ctx *ctx, int64_t bytes, void **memory);
SEAM_API seam_status seam_device_window_free(seam_ctx *ctx, void **memory);

/* SEAM_OK, or the failure that ended the context's collectives, which seam_last_error then
 * describes. Waits for nothing: a kernel's failure shows once it has run. */
SEAM_API seam_status seam_ctx_status(const seam_ctx *ctx);

#ifdef __cplusplus
}
#endif
#endif
