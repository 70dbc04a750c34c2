/* Messages that MPI carries for a device channel: from device memory if it can, else from the
 * flight's mirrors. MPI knows no streams, so the host waits for the packing. */
#ifndef SEAM_TRANSPORT_GPU_LEGS_H
#define SEAM_TRANSPORT_GPU_LEGS_H

#include "transport/gpu/channel.h"

/* Why MPI may not be given the context's device pointers, or NULL. */
const char *gpu_aware_obstacle(const team *t, const options *o);

seam_status leg_reserve(const gpu_channel *c, mpi_leg *l, size_t out_bytes, size_t in_bytes);
void leg_free(mpi_leg *l);

/* Once the flight has failed, the pieces that are sent are empty, which fails the peer's too. */
void leg_send(flight *f, mpi_leg *l, int rank, char *data, size_t bytes);
void leg_receive(flight *f, mpi_leg *l, int rank, char *data, size_t bytes);

/* Sets l->received, and returns whether the sends are over too. */
bool leg_test(flight *f, mpi_leg *l, int rank);

/* For a flight's portions that go by MPI: after packing, and as a carrier's `carry`. */
seam_status legs_depart(gpu_channel *c, flight *f);
bool legs_carry(gpu_channel *c, flight *f);

#endif
