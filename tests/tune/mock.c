#include "mock.h"

#include "watch.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct mock mock;

__attribute__((no_sanitize("address", "undefined"))) int clock_gettime(clockid_t clock_id,
                                                                       struct timespec *tp) {
  if (!mock.on || !is_seam_code(__builtin_return_address(0)))
    return (int)syscall(SYS_clock_gettime, clock_id, tp);
  mock.now += mock.per_reading;
  *tp = (struct timespec){1 + mock.now / SECONDS, mock.now % SECONDS};
  if (mock.alarm && mock.now > mock.alarm_time) {
    mock.alarm();
    mock.alarm = NULL;
  }
  return 0;
}

/* The harness stands in for the MPI_ names, so these stand in for the ones that it calls. */
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request) {
  if (datatype == MPI_BYTE && count >= PAYLOAD_BYTES) {
    mock.now += mock.per_send + mock.first_send;
    mock.first_send = 0;
    if (mock.garbles_sends) ((char *)buf)[count / 2] ^= 1;
  }
  return REAL(PMPI_Isend)(buf, count, datatype, dest, tag, comm, request);
}

int MPI_Ineighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                            const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                            const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                            MPI_Request *request) {
  mock.now += mock.per_collective + mock.per_communicator;
  mock.per_communicator = 0;
  return PMPI_Ineighbor_alltoallw(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts,
                                  rdispls, recvtypes, comm, request);
}

int MPI_Put(const void *origin_addr, int origin_count, MPI_Datatype origin_datatype,
            int target_rank, MPI_Aint target_disp, int target_count, MPI_Datatype target_datatype,
            MPI_Win win) {
  if (origin_count >= PAYLOAD_BYTES) mock.now += mock.per_put;
  return PMPI_Put(origin_addr, origin_count, origin_datatype, target_rank, target_disp,
                  target_count, target_datatype, win);
}

static FILE *transcript;
static int real_stderr;

void start_listening(void) {
  transcript = tmpfile();
  assert_non_null(transcript);
  real_stderr = dup(STDERR_FILENO);
  dup2(fileno(transcript), STDERR_FILENO);
}

const char *stop_listening(void) {
  static char text[4096];
  dup2(real_stderr, STDERR_FILENO);
  close(real_stderr);
  rewind(transcript);
  text[fread(text, 1, sizeof text - 1, transcript)] = '\0';
  (void)fclose(transcript);
  return text;
}

int count_occurrences(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text++) count++;
  return count;
}

seam_tuning tuning_of(const seam_gs *gs) {
  seam_tuning t;
  assert_ok(seam_gs_tuning(gs, &t));
  return t;
}

seam_candidate row_of(const seam_tuning *t, const char *transport) {
  for (int i = 0; i < t->ncandidates; i++)
    if (strcmp(t->candidates[i].transport, transport) == 0) return t->candidates[i];
  fail_msg("the table has no row for %s", transport);
  return (seam_candidate){0};
}

seam_gs *common_plan(seam_ctx *ctx, const char *options) {
  trying("\"%s\"", options ? options : "");
  pattern p = common_ids(PAYLOAD_BYTES / sizeof(double));
  seam_gs *gs = make_plan(ctx, &p, options);
  free_pattern(&p);
  return gs;
}
