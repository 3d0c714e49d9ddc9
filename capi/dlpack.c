/* Writes a descriptor as a DLPack struct, whose deleter needs no Go. Whether a tensor may be exported, is
 * copied first or has to be waited for has been decided by then, in internal/exchange/export.go. */
#include <stdlib.h>

#include "runtime.h"

typedef struct {
    union {
        DLManagedTensorVersioned versioned;
        DLManagedTensor legacy;
    };
    int64_t dims[];
} exported;

static void delete_versioned(DLManagedTensorVersioned *self) {
    gt_release(self->manager_ctx, false);
    free(self);
}

static void delete_legacy(DLManagedTensor *self) {
    gt_release(self->manager_ctx, false);
    free(self);
}

/* A stride that is never taken, on an axis of length 1 or in an empty array, is written as the product of the
 * later lengths, because consumers such as tritonclient compare every stride with that to judge contiguity.
 */
static DLTensor describe(const gt_array *array, int64_t *dims) {
    bool empty = gt_array_count(array) == 0;
    uint64_t later = 1;
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        dims[axis] = gt_shape(array)[axis];
        dims[array->ndim + axis] = empty || dims[axis] == 1 ? (int64_t)later : gt_strides(array)[axis];
        later *= dims[axis];
    }
    const gt_dtype_info *type = &gt_runtime_v1.dtypes[array->dtype];
    return (DLTensor){
        .data = empty ? NULL : (void *)array->data,
        .device = array->device == GT_CPU ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, array->device - 1},
        .ndim = array->ndim,
        .dtype = {.code = type->dlpack_code, .bits = 8 * type->size, .lanes = 1},
        .shape = dims,
        .strides = dims + array->ndim,
    };
}

void *gt_export_dlpack(const gt_array *array, bool versioned, bool copied) {
    exported *result = malloc(sizeof *result + 2 * array->ndim * sizeof(int64_t));
    if (!result) return NULL;
    gt_retain(array->record);
    DLTensor tensor = describe(array, result->dims);
    if (versioned) {
        result->versioned = (DLManagedTensorVersioned){
            .version = {1, 3},
            .manager_ctx = array->record,
            .deleter = delete_versioned,
            .flags = (array->read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                     (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0),
            .dl_tensor = tensor,
        };
    } else {
        result->legacy = (DLManagedTensor){tensor, array->record, delete_legacy};
    }
    return result;
}
