/* Counts libseam's MPI calls, through the profiling interface. */
#include "watch.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FROM_SEAM is_seam_code(__builtin_return_address(0))

int tag_bound = LEAST_TAG_BOUND;

static _Thread_local traffic seen;
static atomic_int objects;

traffic seam_traffic(void) {
  traffic result = seen;
  seen = (traffic){0};
  return result;
}

int seam_mpi_objects(void) { return objects; }

static int64_t bytes_of(int count, MPI_Datatype type) {
  MPI_Count size;
  PMPI_Type_size_x(type, &size);
  return count * size;
}

static void note_envelope(int tag, MPI_Comm comm) {
  if (tag > seen.largest_tag) seen.largest_tag = tag;
  seen.on_world += comm == MPI_COMM_WORLD;
}

static void note_send(int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  if (to == MPI_PROC_NULL) return;
  int64_t bytes = bytes_of(count, type);
  note_envelope(tag, comm);
  seen.sends++;
  seen.bytes += bytes;
  seen.destinations |= UINT64_C(1) << to % 64;
  if (bytes > seen.largest_send) seen.largest_send = bytes;
}

static void note_dense_collective(int count, MPI_Datatype type, MPI_Comm comm) {
  int size;
  PMPI_Comm_size(comm, &size);
  seen.collectives++;
  seen.collective_bytes += size * bytes_of(count, type);
}

#define WRAP(name, parameters, arguments, note)                                                    \
  int MPI_##name parameters {                                                                      \
    if (FROM_SEAM) (note);                                                                         \
    return PMPI_##name arguments;                                                                  \
  }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
#define MESSAGE int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm
WRAP(Send, (const void *data, MESSAGE), (data, n, type, peer, tag, comm),
     note_send(n, type, peer, tag, comm))
WRAP(Isend, (const void *data, MESSAGE, MPI_Request *r), (data, n, type, peer, tag, comm, r),
     note_send(n, type, peer, tag, comm))
WRAP(Issend, (const void *data, MESSAGE, MPI_Request *r), (data, n, type, peer, tag, comm, r),
     note_send(n, type, peer, tag, comm))
WRAP(Sendrecv,
     (const void *out, int n, MPI_Datatype type, int to, int tag, void *in, int m,
      MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *s),
     (out, n, type, to, tag, in, m, in_type, from, in_tag, comm, s),
     note_send(n, type, to, tag, comm))
WRAP(Recv, (void *data, MESSAGE, MPI_Status *s), (data, n, type, peer, tag, comm, s),
     note_envelope(tag, comm))
WRAP(Irecv, (void *data, MESSAGE, MPI_Request *r), (data, n, type, peer, tag, comm, r),
     note_envelope(tag, comm))
WRAP(Iprobe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Status *s),
     (peer, tag, comm, found, s), (note_envelope(tag, comm), seen.probes++))
WRAP(Improbe, (int peer, int tag, MPI_Comm comm, int *found, MPI_Message *m, MPI_Status *s),
     (peer, tag, comm, found, m, s), note_envelope(tag, comm))

#define REDUCTION const void *in, void *out, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm
WRAP(Allreduce, (REDUCTION), (in, out, n, type, op, comm), seen.collectives++)
WRAP(Iallreduce, (REDUCTION, MPI_Request *r), (in, out, n, type, op, comm, r), seen.collectives++)
WRAP(Barrier, (MPI_Comm comm), (comm), seen.collectives++)
WRAP(Ibarrier, (MPI_Comm comm, MPI_Request *r), (comm, r), seen.collectives++)
WRAP(Bcast, (void *data, int n, MPI_Datatype type, int root, MPI_Comm comm),
     (data, n, type, root, comm), seen.collectives++)

#define DENSE const void *in, int n, MPI_Datatype t, void *out, int m, MPI_Datatype u, MPI_Comm comm
WRAP(Allgather, (DENSE), (in, n, t, out, m, u, comm), note_dense_collective(m, u, comm))
WRAP(Alltoall, (DENSE), (in, n, t, out, m, u, comm), note_dense_collective(m, u, comm))
WRAP(Iallgather, (DENSE, MPI_Request *r), (in, n, t, out, m, u, comm, r), seen.collectives++)
WRAP(Ialltoall, (DENSE, MPI_Request *r), (in, n, t, out, m, u, comm, r), seen.collectives++)

WRAP(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made), objects++)
WRAP(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made), (comm, colour, key, made),
     objects += colour != MPI_UNDEFINED)
WRAP(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
     (comm, type, key, info, made), objects += type != MPI_UNDEFINED)
WRAP(Dist_graph_create_adjacent,
     (MPI_Comm comm, int n, const int *from, const int *v, int m, const int *to, const int *w,
      MPI_Info info, int reorder, MPI_Comm *made),
     (comm, n, from, v, m, to, w, info, reorder, made), objects++)
WRAP(Comm_free, (MPI_Comm * comm), (comm), objects--)

#define WINDOW MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm
WRAP(Win_create, (void *base, WINDOW, MPI_Win *w), (base, size, unit, info, comm, w), objects++)
WRAP(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *w), (info, comm, w), objects++)
WRAP(Win_allocate, (WINDOW, void *base, MPI_Win *w), (size, unit, info, comm, base, w), objects++)
WRAP(Win_allocate_shared, (WINDOW, void *base, MPI_Win *w), (size, unit, info, comm, base, w),
     objects++)
WRAP(Win_free, (MPI_Win * w), (w), objects--)

int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *found) {
  int result = PMPI_Comm_get_attr(comm, key, value, found);
  if (key == MPI_TAG_UB && *found) *(int **)value = &tag_bound;
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int sched_yield(void) {
  seen.yields += FROM_SEAM;
  return (int)syscall(SYS_sched_yield);
}
