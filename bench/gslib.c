#include "gslib.h"

#include "job.h"

#include <dlfcn.h>
#include <string.h>

enum { GS_DOUBLE = 0, GS_ADD = 0, GS_BPR = 4, GS_PAIRWISE = 1, GS_CRYSTAL_ROUTER, GS_ALL_REDUCE };

typedef struct {
  unsigned rank, size;
  MPI_Comm comm;
} gslib_comm;

typedef void gslib_fields_call(void *data, unsigned nfields, int type, int op, unsigned transpose,
                               void *handle, void *buffer);

struct gslib {
  void *(*setup)(const int64_t *ids, unsigned n, const gslib_comm *comm, int unique, int method,
                 int verbose);
  void (*free)(void *handle);
  void (*one)(void *data, int type, int op, unsigned transpose, void *handle, void *buffer);
  gslib_fields_call *many, *vec;
};

static void find(void *library, const char *path, const char *name, void *function) {
  void *symbol = dlsym(library, name);
  job_require(symbol, "'%s' is not a default build of gslib: it lacks %s", path, name);
  memcpy(function, &symbol, sizeof symbol);
}

const gslib *gslib_load(const char *path) {
  gslib *loaded = job_allocate(1, sizeof *loaded);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  job_require(library, "cannot load gslib: %s", library ? "" : dlerror());
  find(library, path, "gslib_gs_setup", &loaded->setup);
  find(library, path, "gslib_gs_free", &loaded->free);
  find(library, path, "gslib_gs", &loaded->one);
  find(library, path, "gslib_gs_many", &loaded->many);
  find(library, path, "gslib_gs_vec", &loaded->vec);
  return loaded;
}

const char *gslib_create(void *plan) {
  gslib_plan *p = plan;
  const mesh_points *points = &p->problem->points;
  gslib_comm comm = {(unsigned)job_rank(), (unsigned)job_size(), MPI_COMM_WORLD};
  if (p->library)
    p->handle = p->library->setup(points->ids, (unsigned)points->n, &comm, 0,
                                  p->all_reduce ? GS_ALL_REDUCE
                                  : p->crystal  ? GS_CRYSTAL_ROUTER
                                                : GS_PAIRWISE,
                                  0);
  return NULL;
}

void gslib_destroy(void *plan) {
  gslib_plan *p = plan;
  if (p->handle) p->library->free(p->handle);
  p->handle = NULL;
}

const char *gslib_sum(void *plan) {
  gslib_plan *p = plan;
  p->library->one(p->problem->values, GS_DOUBLE, GS_ADD, 0, p->handle, NULL);
  return NULL;
}

const char *gslib_sum_many(void *plan) {
  gslib_plan *p = plan;
  void *fields[MAX_FIELDS];
  for (int f = 0; f < p->problem->nfields; f++)
    fields[f] = p->problem->values + f * p->problem->points.n;
  p->library->many(fields, (unsigned)p->problem->nfields, GS_DOUBLE, GS_ADD, 0, p->handle, NULL);
  return NULL;
}

const char *gslib_sum_vec(void *plan) {
  gslib_plan *p = plan;
  p->library->vec(p->problem->values, (unsigned)p->problem->nfields, GS_DOUBLE, GS_ADD, 0,
                  p->handle, NULL);
  return NULL;
}

bool gslib_has_kernel(seam_type type, seam_op op) {
  return type <= SEAM_I64 && (op <= SEAM_MAX || op == SEAM_COMMON_PREFIX);
}

void gslib_apply(const gslib_plan *p, const seam_field *f, seam_op op, bool transposed) {
  /* Both libraries list these four types and these four operations first, in one order. */
  const int type = (int)f->type - SEAM_F64;
  const int code = op == SEAM_COMMON_PREFIX ? GS_BPR : (int)op - SEAM_SUM;
  if (f->components > 1)
    p->library->vec(f->data, (unsigned)f->components, type, code, transposed, p->handle, NULL);
  else
    p->library->one(f->data, type, code, transposed, p->handle, NULL);
}
