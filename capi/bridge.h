/* The one way into Go, shared by the C API and the Python module. It is not installed. */
#ifndef GOTENSOR_BRIDGE_H
#define GOTENSOR_BRIDGE_H

#include <dlpack/dlpack.h>
#include <string.h>

#include "gotensor.h"

/* Keeps memory alive from outside the Go heap, so that it can be counted without entering Go. */
typedef struct gt_record {
    int64_t refs;                     /* atomic */
    const struct gt_runtime *runtime; /* the copy of the library that made it; fork brings another */
    uint64_t slot;                    /* if not 0, where Go keeps the storage or scattered tensor */
    void (*release)(void *context);   /* if not NULL, hands the memory back to its owner */
    void *context;
    bool holds_buffers; /* whose owner may resize them the moment that it is dropped, so it cannot queue */
    struct gt_record *next;
} gt_record;

/* Describes a tensor. In memory it is followed by ndim lengths, then ndim strides. */
typedef struct gt_array {
    gt_record *record;
    uintptr_t data;
    gt_dtype dtype;
    gt_device device;
    int32_t ndim, read_only;
} gt_array;

typedef enum gt_kind {
    GT_KIND_NONE,
    GT_KIND_INT,
    GT_KIND_UINT, /* an integer above INT64_MAX */
    GT_KIND_FLOAT,
    GT_KIND_INTS,    /* count int64s at pointer */
    GT_KIND_TEXT,    /* count bytes at pointer */
    GT_KIND_ARRAY,   /* a gt_array at pointer */
    GT_KIND_POINTER, /* a struct that the operation knows */
    GT_KIND_OTHER    /* a Python object that is none of these, with the name of its type as text */
} gt_kind;

/* An argument. One with a name is an option. */
typedef struct gt_value {
    gt_kind kind;
    const char *name;
    const void *pointer;
    int64_t integer; /* or the count */
    double number;
} gt_value;

/* An integer, an array, or text in the call's message. */
typedef struct gt_result {
    gt_kind kind;
    int64_t integer;
    /* Go gives an array as one of these, and gt_runtime.call turns it into a count on array.record. */
    uintptr_t shared_record;
    uint64_t new_slot;
    bool holds_buffers;
    gt_array array;
    int64_t dims[2 * GT_MAX_DIMS];
} gt_result;

enum { GT_MAX_RESULTS = 3, GT_MESSAGE_SIZE = 1024 };

typedef enum gt_mode {
    GT_MODE_USUAL,
    GT_MODE_NEVER_WAIT, /* the caller holds the GIL */
    GT_MODE_SETTLE /* it must see every release before it, and those that it causes; it gives no arrays */
} gt_mode;

typedef struct gt_call {
    gt_mode mode;
    const char *operation;
    const gt_value *args;
    int64_t arg_count;
    gt_record *dropped; /* a list whose slots Go is to release first */
    int64_t result_count;
    gt_result results[GT_MAX_RESULTS];
    char message[GT_MESSAGE_SIZE];
} gt_call;

typedef struct gt_dtype_info {
    char name[16];
    uint8_t size, dlpack_code;
} gt_dtype_info;

/* What the Python module finds, under the name gt_runtime_v1, in a library that it has loaded. */
typedef struct gt_runtime {
    bool dead;                             /* this is a forked child, where this copy's Go must not run */
    bool in_child;                         /* this copy was loaded to replace a dead one */
    gt_dtype_info dtypes[GT_BFLOAT16 + 1]; /* filled in by Go before the first call returns */
    /* Runs call->operation on call->args, and fills in the results or the message. */
    gt_err (*call)(gt_call *call);
    /* Gives a record with one count and no owner, or NULL. */
    gt_record *(*new_record)(void);
    /* Takes a record whose last count is gone. Unless at_once it only queues it, which is safe anywhere. */
    void (*retire)(gt_record *record, bool at_once);
    /* Gives a DLManagedTensorVersioned or a DLManagedTensor that holds a count on the array, or NULL. */
    void *(*to_dlpack)(const gt_array *array, bool versioned, bool copied);
} gt_runtime;

static inline const int64_t *gt_shape(const gt_array *array) { return (const int64_t *)(array + 1); }

static inline const int64_t *gt_strides(const gt_array *array) { return gt_shape(array) + array->ndim; }

static inline size_t gt_array_bytes(const gt_array *array) {
    return sizeof *array + 2 * (size_t)array->ndim * sizeof(int64_t);
}

static inline int64_t gt_array_count(const gt_array *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->ndim; axis++) count *= gt_shape(array)[axis];
    return count;
}

static inline void gt_retain(gt_record *record) { __atomic_add_fetch(&record->refs, 1, __ATOMIC_RELAXED); }

static inline void gt_release(gt_record *record, bool at_once) {
    if (__atomic_sub_fetch(&record->refs, 1, __ATOMIC_ACQ_REL) == 0) record->runtime->retire(record, at_once);
}

static inline void gt_release_results(gt_call *call, int64_t from) {
    for (int64_t i = from; i < call->result_count; i++) {
        if (call->results[i].kind == GT_KIND_ARRAY) gt_release(call->results[i].array.record, false);
    }
}

/* Hand a DLPack struct back to its producer, whose deleter may be NULL. */
static inline void gt_delete_dlpack(void *source) {
    DLManagedTensorVersioned *managed = source;
    if (managed->deleter) managed->deleter(managed);
}

static inline void gt_delete_legacy_dlpack(void *source) {
    DLManagedTensor *managed = source;
    if (managed->deleter) managed->deleter(managed);
}

#endif
