/* Prints the shared files that Seam has mapped, and dies with a call in flight. See killed.sh. */
#define _GNU_SOURCE
#include <seam.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The lines of this process's memory map that describe shared mappings. */
static char *shared_mappings(void) {
  char line[4096], *text = NULL;
  size_t size;
  FILE *maps = fopen("/proc/self/maps", "r"), *out = open_memstream(&text, &size);
  if (!maps || !out) abort();
  while (fgets(line, sizeof line, maps))
    if (strstr(line, " rw-s ")) (void)fputs(line, out);
  (void)fclose(maps);
  (void)fclose(out);
  return text;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  char *before = shared_mappings();
  seam_ctx *ctx;
  seam_gs *gs;
  seam_request *request;
  const seam_field field = {.data = &(double){1}, .type = SEAM_F64};
  if (seam_ctx_create(MPI_COMM_WORLD, "transport=shm", &ctx) ||
      seam_gs_create(ctx, 1, (int64_t[]){1}, NULL, &gs) ||
      seam_gs_begin(gs, SEAM_SUM, 1, &field, NULL, &request))
    abort();

  /* The launcher might tidy up after the kill, so a file that still has a name is a failure. */
  char *after = shared_mappings(), *rest;
  for (char *line = strtok_r(after, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    const char *file = strchr(line, '/');
    if (!file || strstr(before, line)) continue;
    if (access(file, F_OK) == 0) abort();
    printf("mapped %s\n", file);
  }
  (void)fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  return raise(SIGKILL);
}
