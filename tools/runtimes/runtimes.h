/* Starting and ending MPI, together with OpenSHMEM, NVSHMEM or the coarray runtime if options name
 * their transports. The library never starts those. Every rank must be given the same options. */
#ifndef SEAM_TOOLS_RUNTIMES_H
#define SEAM_TOOLS_RUNTIMES_H

/* Call before runtimes_start, with each text that may hold Seam's options, or NULL. */
void runtimes_consider(const char *options);

/* Returns MPI's thread level. A runtime that does not load is reported and left unstarted. */
int runtimes_start(int *argc, char ***argv, int thread_level);
void runtimes_end(void);

#endif
