/* What the C files of the library share with each other and with its Go code. */
#ifndef GOTENSOR_RUNTIME_H
#define GOTENSOR_RUNTIME_H

#include "bridge.h"

extern gt_runtime gt_runtime_v1;

#pragma GCC visibility push(hidden)

/* Starts Go and the collector, unless they are running. Gives false if the process has no room for them, and
 * may then be tried again. */
bool gt_start(void);

/* Must come before each entry into Go, after gt_start. It does something only the first time on a thread. */
void gt_admit_thread(void);

/* The collector thread's function. */
void *gt_run_collector(void *unused);

/* Drops a count and, if it was the last, releases the memory before returning. */
void gt_release_now(gt_record *record);

/* gt_runtime.to_dlpack */
void *gt_export_dlpack(const gt_array *array, bool versioned, bool copied);

/* Go cannot call through a C function pointer by itself. */
uintptr_t gt_call_allocate(gt_allocator allocator, size_t size, gt_device device, uintptr_t stream);
void gt_call_deallocate(gt_allocator allocator, uintptr_t data, size_t size, gt_device device);

#pragma GCC visibility pop

#endif
