#include "comm/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The socket's name is random, so that no stranger's socket has it. */
seam_status file_identify(int descriptor, file_identity *file) {
  struct stat s;
  if (fstat(descriptor, &s) != 0 || getentropy(file->socket_name, sizeof file->socket_name) != 0)
    return FAIL(SEAM_ERR_UNAVAILABLE, "cannot offer shared memory: %s", strerror(errno));
  file->process = getpid();
  file->descriptor = descriptor;
  file->inode = (int64_t)s.st_ino;
  file->device = (int64_t)s.st_dev;
  return SEAM_OK;
}

static bool is_file(const struct stat *s, const file_identity *file) {
  return (int64_t)s->st_ino == file->inode && (int64_t)s->st_dev == file->device;
}

seam_status descriptor_open(const file_identity *file, int *descriptor) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%" PRId64 "/fd/%" PRId64, file->process, file->descriptor);
  /* In another PID namespace the path may name a stranger's file, which must not be opened. */
  struct stat s;
  if (stat(path, &s) == 0 && !is_file(&s, file))
    return FAIL(SEAM_ERR_UNAVAILABLE, "the ranks of this node are in different PID namespaces");
  if ((*descriptor = open(path, O_RDWR | O_CLOEXEC)) >= 0) return SEAM_OK;
  return FAIL(SEAM_ERR_UNAVAILABLE, "cannot open a peer's memory at %s: %s", path, strerror(errno));
}

/* A name that starts with a zero byte is in no file system. */
static struct sockaddr_un address_of(const file_identity *file) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "seam-%" PRIx64 "-%" PRIx64,
           file->socket_name[0], file->socket_name[1]);
  return address;
}

int descriptor_socket(const file_identity *own) {
  const struct sockaddr_un address = address_of(own);
  const int s = socket(AF_UNIX, SOCK_DGRAM, 0);
  if (s >= 0 && bind(s, (const struct sockaddr *)&address, sizeof address) != 0) {
    close(s);
    return -1;
  }
  return s;
}

typedef union {
  struct cmsghdr header;
  char room[CMSG_SPACE(sizeof(int))];
} descriptor_message;

void descriptor_send(int socket, const file_identity *own, const file_identity *to) {
  struct sockaddr_un address = address_of(to);
  descriptor_message m = {.room = {0}};
  m.header.cmsg_len = CMSG_LEN(sizeof(int));
  m.header.cmsg_level = SOL_SOCKET;
  m.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&m.header), &(int){(int)own->descriptor}, sizeof(int));
  sendmsg(socket,
          &(struct msghdr){.msg_name = &address,
                           .msg_namelen = sizeof address,
                           .msg_control = &m,
                           .msg_controllen = sizeof m},
          MSG_DONTWAIT);
}

bool descriptor_receive(int socket, const file_identity *file, int *descriptor) {
  descriptor_message m = {.room = {0}};
  struct msghdr envelope = {.msg_control = &m, .msg_controllen = CMSG_LEN(sizeof(int))};
  if (recvmsg(socket, &envelope, MSG_DONTWAIT) < 0 || m.header.cmsg_type != SCM_RIGHTS)
    return false;
  memcpy(descriptor, CMSG_DATA(&m.header), sizeof(int));
  struct stat s;
  if (fstat(*descriptor, &s) == 0 && is_file(&s, file)) return true;
  close(*descriptor);
  return false;
}
