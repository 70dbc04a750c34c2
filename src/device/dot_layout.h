/* The numbers of the inner product's kernel; the host and the kernel both include this. */
#ifndef SEAM_DEVICE_DOT_LAYOUT_H
#define SEAM_DEVICE_DOT_LAYOUT_H

/* Offsets and steps are in bytes. */
enum { DOT_X, DOT_Y, DOT_X_STEP, DOT_Y_STEP, DOT_COUNT, DOT_F32, DOT_INVARIANT, DOT_FIRST_PART };

#endif
