/* What a user does with the tested device's own interface, be it real or the stand-in. */
#ifndef SEAM_TEST_NATIVE_H
#define SEAM_TEST_NATIVE_H

#include "stand_in/stand_in.h"
#include "subject.h"

bool testing(const char *device);

/* NULL on a real driver. */
stand_in_controls *the_stand_in(void);

/* With OpenCL, an `unordered` queue runs its commands out of order. */
seam_call new_stream(bool unordered);
void free_stream(seam_call call);

/* CUDA and HIP. A graph that holds calls of NCCL must be freed before its context. */
void begin_capture(seam_call call);
void *end_capture(seam_call call);
void free_graph(void *graph);
void replay(void *graph, seam_call call);

/* Makes one of the stand-in's two devices current, and then the one that was. */
void enter_device(int ordinal);
void leave_device(void);

/* CUDA and HIP, on the current device. Free it as any other memory. */
void *native_allocate(size_t bytes);

/* HIP. 0 for ordinary, coarse-grained memory. */
unsigned hip_allocation_flags(const void *memory);

/* OpenCL. Free it as any other memory. */
void *sub_buffer(void *memory, size_t offset, size_t bytes);

#endif
