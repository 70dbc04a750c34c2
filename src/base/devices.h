/* The kinds of device. X(name) is a word of the option `device`, and src/device/name.c defines
 * name_device. */
#ifndef SEAM_BASE_DEVICES_H
#define SEAM_BASE_DEVICES_H

#define FOR_EACH_DEVICE(X) X(cuda) X(hip) X(opencl) X(metal)

#define DEVICE_ID(name) DEVICE_##name,
#define DEVICE_WORD(name) , #name
enum { DEVICE_NONE, FOR_EACH_DEVICE(DEVICE_ID) DEVICE_COUNT };

#endif
