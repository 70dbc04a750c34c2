/* Getting a descriptor for a file that another process of this machine has open. */
#ifndef SEAM_COMM_DESCRIPTORS_H
#define SEAM_COMM_DESCRIPTORS_H

#include "base/error.h"

/* What one process tells the others. Zeroed if it has no file. */
typedef struct {
  int64_t process, descriptor, inode, device;
  uint64_t socket_name[2];
} file_identity;

seam_status file_identify(int descriptor, file_identity *file);

/* Through /proc, which does not work across user or PID namespaces. */
seam_status descriptor_open(const file_identity *file, int *descriptor);

/* Through Unix sockets, which does not work across network namespaces. None of these waits. A
 * failure of the first two shows in the third. */
int descriptor_socket(const file_identity *own);
void descriptor_send(int socket, const file_identity *own, const file_identity *to);
bool descriptor_receive(int socket, const file_identity *file, int *descriptor);

#endif
