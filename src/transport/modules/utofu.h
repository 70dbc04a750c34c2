/* The part of Fujitsu's uTofu 1.0 interface that Seam uses, so that any build can load it. */
#ifndef SEAM_TRANSPORT_MODULES_UTOFU_H
#define SEAM_TRANSPORT_MODULES_UTOFU_H

#include <stddef.h>
#include <stdint.h>

enum { TOFU_SUCCESS = 0, TOFU_NOT_FOUND = -1, TOFU_BUSY = -4 };
enum { TOFU_THREAD_SAFE = 1, TOFU_READ_ONLY = 1 };
enum { TOFU_STRONG_ORDER = 1, TOFU_TCQ_NOTICE = 1 << 14 };

struct utofu_mrq_notice;
typedef struct {
  uint64_t opaque[8];
} tofu_notice_room;

/* A VCQ is a queue on a network interface (TNI); a STADD is an address in registered memory. */
typedef int tofu_get_onesided_tnis(uint16_t **tnis, size_t *count);
typedef int tofu_create_vcq(uint16_t tni, unsigned long flags, uintptr_t *vcq);
typedef int tofu_free_vcq(uintptr_t vcq);
typedef int tofu_query_vcq_id(uintptr_t vcq, uint64_t *id);
typedef int tofu_set_vcq_id_path(uint64_t *id, uint8_t *path);
typedef int tofu_reg_mem(uintptr_t vcq, void *memory, size_t bytes, unsigned long flags,
                         uint64_t *stadd);
typedef int tofu_dereg_mem(uintptr_t vcq, uint64_t stadd, unsigned long flags);
/* For utofu_put, `from` is a STADD; for utofu_put_piggyback8, the data itself. */
typedef int tofu_put(uintptr_t vcq, uint64_t peer, uint64_t from, uint64_t to, size_t bytes,
                     uint64_t edata, unsigned long flags, void *callback_data);
typedef int tofu_poll_tcq(uintptr_t vcq, unsigned long flags, void **callback_data);
typedef int tofu_poll_mrq(uintptr_t vcq, unsigned long flags, struct utofu_mrq_notice *notice);

#endif
