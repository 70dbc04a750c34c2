/* Every transport, from the simplest up: its option word, and the `transport` that its file in
 * src/transport defines. */
#ifndef SEAM_BASE_TRANSPORTS_H
#define SEAM_BASE_TRANSPORTS_H

#define TRANSPORTS(X)                                                                              \
  X(TRANSPORT_MPI, "mpi", mpi_transport)                                                           \
  X(TRANSPORT_SHM, "shm", shm_transport)                                                           \
  X(TRANSPORT_NEIGHBOR, "neighbor", neighbor_transport)                                            \
  X(TRANSPORT_RMA, "rma", rma_transport)                                                           \
  X(TRANSPORT_CRYSTAL, "crystal", crystal_transport)                                               \
  X(TRANSPORT_NODE, "node", node_transport)                                                        \
  X(TRANSPORT_OPENSHMEM, "openshmem", openshmem_transport)                                         \
  X(TRANSPORT_CAF, "caf", caf_transport)                                                           \
  X(TRANSPORT_UTOFU, "utofu", utofu_transport)                                                     \
  X(TRANSPORT_DEVICE_MPI, "device-mpi", device_mpi_transport)                                      \
  X(TRANSPORT_DEVICE_CRYSTAL, "device-crystal", device_crystal_transport)                          \
  X(TRANSPORT_NCCL, "nccl", nccl_transport)                                                        \
  X(TRANSPORT_NVSHMEM, "nvshmem", nvshmem_transport)                                               \
  X(TRANSPORT_IPC, "ipc", ipc_transport)

#define TRANSPORT_ID(id, word, definition) id,
typedef enum { TRANSPORT_AUTO, TRANSPORTS(TRANSPORT_ID) TRANSPORT_COUNT } transport_id;

#endif
