/* What the C files of the library share with each other and with its Go code. */
#ifndef GOTENSOR_RUNTIME_H
#define GOTENSOR_RUNTIME_H

#include "bridge.h"

extern gt_runtime gt_runtime_v1;

#pragma GCC visibility push(hidden)

/* Drops a count and, if it was the last, releases the memory before returning. */
void gt_release_now(gt_record *record);

void *gt_export_dlpack(const gt_array *array, bool versioned, bool copied);

/* Go cannot call through a C function pointer by itself. */
uintptr_t gt_call_allocate(gt_allocator allocator, size_t size, gt_device device, uintptr_t stream);
void gt_call_deallocate(gt_allocator allocator, uintptr_t data, size_t size, gt_device device);

#pragma GCC visibility pop

#endif
