/* Builds DLPack exports. It needs no Go, and so neither do their deleters. */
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

static DLTensor describe(const gt_array *array, int64_t *dims) {
    int ndim = array->ndim;
    int64_t *shape = dims, *strides = dims + ndim, count = gt_array_count(array), row_major = 1;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        shape[axis] = gt_shape(array)[axis];
        /* Consumers judge contiguity even by strides that are never taken. */
        strides[axis] = shape[axis] == 1 || count == 0 ? row_major : gt_strides(array)[axis];
        row_major *= shape[axis] ? shape[axis] : 1;
    }
    const gt_dtype_info *type = &gt_runtime_v1.dtypes[array->dtype];
    return (DLTensor){
        .data = count ? (void *)array->data : NULL,
        .device = array->device == GT_CPU ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, array->device - 1},
        .ndim = ndim,
        .dtype = {.code = type->dlpack_code, .bits = 8 * type->size, .lanes = 1},
        .shape = shape,
        .strides = strides,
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
