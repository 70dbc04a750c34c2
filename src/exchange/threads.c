#include "exchange/threads.h"

#include "transport/layer.h"

static struct {
  void (*share)(size_t count, void (*run)(const void *work, size_t i), const void *work);
} openmp;

static layer module = {.file = "libseam_openmp.so",
                       .beside_libseam = true,
                       .absence = "Seam was built without OpenMP",
                       .names = (const char *const[]){"seam_openmp_share", NULL},
                       .table = &openmp};

seam_status threads_load(void) {
  const char *obstacle = layer_load(&module);
  return obstacle ? FAIL(SEAM_ERR_UNAVAILABLE, "threads cannot run: %s", obstacle) : SEAM_OK;
}

void threads_share(size_t count, void (*run)(const void *work, size_t i), const void *work) {
  openmp.share(count, run, work);
}
