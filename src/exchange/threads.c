#include "exchange/threads.h"

#include "transport/module.h"

static struct {
  void (*share)(size_t count, void (*run)(const void *work, size_t i), const void *work);
} openmp;

static module library = {.file = "libseam_openmp.so",
                         .beside_libseam = true,
                         .absence = "Seam was built without OpenMP",
                         .names = (const char *const[]){"seam_openmp_share", NULL},
                         .table = &openmp};

seam_status threads_load(void) {
  const char *reason = module_load(&library);
  return reason ? FAIL(SEAM_ERR_UNAVAILABLE, "threads cannot run: %s", reason) : SEAM_OK;
}

void threads_share(size_t count, void (*run)(const void *work, size_t i), const void *work) {
  openmp.share(count, run, work);
}
