#include "runtimes.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS " \t\r\n\v\f=,;+"

static bool wants_openshmem, wants_caf, wants_nvshmem;
static void *openshmem, *caf, *nvshmem;

static bool is_word(const char *text, size_t length, const char *word) {
  return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

/* A name with a minus sign takes a candidate away, and so is no match. */
void runtimes_consider(const char *options) {
  const char *at = options;
  for (size_t n = 0; at && *(at += strspn(at, SEPARATORS)); at += n) {
    n = strcspn(at, SEPARATORS);
    wants_openshmem = wants_openshmem || is_word(at, n, "openshmem") || is_word(at, n, "shmem");
    wants_caf = wants_caf || is_word(at, n, "caf") || is_word(at, n, "coarray");
    wants_nvshmem = wants_nvshmem || is_word(at, n, "nvshmem");
  }
}

static void *load(bool wanted, const char *path) {
  if (!wanted || !path[0]) return NULL;
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (!library) (void)fprintf(stderr, "%s\n", dlerror());
  return library;
}

static void call(void *library, const char *name) {
  if (library) ((void (*)(void))dlsym(library, name))();
}

/* What Open MPI needs; the user's own settings stay. */
static void configure_open_mpi(void) {
  /* Its hooks on memory clash with those of UCX, under OpenSHMEM. */
  if (openshmem) setenv("OMPI_MCA_memory", "^patcher", 0);
  /* Its default components cannot make OpenCoarrays' first window on a single process. */
  const char *size = getenv("OMPI_COMM_WORLD_SIZE");
  if (caf && (!size || strcmp(size, "1") == 0)) setenv("OMPI_MCA_osc", "sm,pt2pt", 0);
}

/* No CUDA context is current yet, so NVSHMEM finishes starting in the one that Seam picks, and
 * which stays current until it has ended. If this fails, the transport says that it has not
 * started. */
static void start_nvshmem(void) {
  enum { WITH_MPI_COMM = 2, FIRST_VERSION = 1 << 16 };
  static MPI_Comm world;
  world = MPI_COMM_WORLD;
  struct { /* nvshmemx_init_attr_v1 */
    int version;
    MPI_Comm *comm;
    int arguments_version;
    char arguments[124];
  } attributes = {FIRST_VERSION + sizeof attributes, &world, FIRST_VERSION + 128, {0}};
  int (*start)(unsigned, void *) =
      (int (*)(unsigned, void *))dlsym(nvshmem, "nvshmemx_hostlib_init_attr");
  if (!start || start(WITH_MPI_COMM, &attributes) != 0) nvshmem = NULL;
}

/* Once a GPU-aware MPI has loaded HIP, Seam must take the current device for the program's choice.
 * So these programs choose, as any other would. */
static void spread_over_hip_devices(void) {
  static const char *const files[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
  MPI_Comm machine;
  int position = 0, count = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &position);
  MPI_Comm_free(&machine);
  for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
    void *hip = dlopen(files[i], RTLD_NOW | RTLD_NOLOAD);
    if (hip && ((int (*)(int *))dlsym(hip, "hipGetDeviceCount"))(&count) == 0 && count > 0)
      ((int (*)(int))dlsym(hip, "hipSetDevice"))(position % count);
  }
}

int runtimes_start(int *argc, char ***argv, int thread_level) {
  openshmem = load(wants_openshmem, OPENSHMEM_LIBRARY);
  caf = load(wants_caf, CAF_LIBRARY);
  nvshmem = load(wants_nvshmem, "libnvshmem_host.so.3");
  configure_open_mpi();
  int provided = MPI_THREAD_SINGLE;
  MPI_Init_thread(argc, argv, thread_level, &provided);
  spread_over_hip_devices();
  call(openshmem, "shmem_init");
  if (caf) ((void (*)(int *, char ***))dlsym(caf, "_gfortran_caf_init"))(argc, argv);
  if (nvshmem) start_nvshmem();
  return provided;
}

void runtimes_end(void) {
  call(nvshmem, "nvshmemx_hostlib_finalize");
  call(caf, "_gfortran_caf_finalize");
  call(openshmem, "shmem_finalize"); /* which may end MPI too */
  int ended = 0;
  MPI_Finalized(&ended);
  if (!ended) MPI_Finalize();
}
