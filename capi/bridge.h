/* The one way into Go, shared by the C API and the Python module. It is not installed.
 *
 * A caller packs an operation's name and arguments into a gt_call, and passes that to gt_runtime.call. A
 * tensor crosses as a gt_array, which says where its elements are, and points to the gt_record that keeps
 * them alive. docs/lifetimes.md follows one tensor through all of this.
 */
#ifndef GOTENSOR_BRIDGE_H
#define GOTENSOR_BRIDGE_H

#include <dlpack/dlpack.h>
#include <string.h>
#include <sys/mman.h>

#include "gotensor.h"

/* Keeps one piece of memory alive. It is C memory, so that it can be counted without entering Go. It has
 * either a ticket, for memory that Go looks after, or a release function, for memory that is someone else's.
 */
typedef struct gt_record {
    /* Atomic. One for each Python Tensor, C handle and DLPack export, and for a Go storage that borrows it.
     */
    int64_t refs;
    /* The copy of the library that made it. A forked child loads another, in which our tickets mean nothing.
     */
    const struct gt_runtime *runtime;
    /* If not 0, the number under which Go keeps a storage or a scattered tensor for us: see tickets.go. */
    uint64_t ticket;
    /* If not NULL, hands the memory back to its owner. It may take the GIL, or call this library. */
    void (*release)(void *context);
    void *context;
    /* It belongs to a scattered tensor. Python code may resize the buffers on the line after it drops one,
     * which works only if they have been handed back by then, so dropping its Tensor never leaves this in the
     * queue. */
    bool holds_buffers;
    struct gt_record *next; /* links the queue of dropped records */
} gt_record;

/* Describes a tensor, and never changes. In memory it is followed by ndim lengths, then ndim strides, which
 * count elements. */
typedef struct gt_array {
    gt_record *record;
    uintptr_t data; /* the address of the first element */
    gt_dtype dtype;
    gt_device device;
    int32_t ndim;
    bool read_only;
    /* Go's verdict that a versioned DLPack export with no other demands can skip the operation "to_dlpack".
     */
    bool exports_as_it_is;
    bool is_framework_array; /* it is all of an array that a gt_framework made for it, and no view of one */
} gt_array;

/* What an argument or a result is, and so which fields of its struct are set. */
typedef enum gt_kind {
    GT_KIND_NONE,
    GT_KIND_INT,
    GT_KIND_UINT,  /* an integer above INT64_MAX */
    GT_KIND_FLOAT, /* in number */
    /* Two more kinds of number, which only element-wise operations take. */
    GT_KIND_BOOL,  /* 0 or 1, in integer */
    GT_KIND_HUGE,  /* an integer beyond 64 bits: number is the nearest double, or an infinity */
    GT_KIND_INTS,  /* count int64s at pointer */
    GT_KIND_TEXT,  /* count bytes at pointer, or for a result the call's message */
    GT_KIND_ARRAY, /* a gt_array at pointer */
    /* Host memory, or a framework's in its guest's call, lent for this call alone, which saves importing it:
     * a DLManagedTensorVersioned at pointer, or a DLManagedTensor if integer is 0. Where that is not enough,
     * as when the result would be a view of it, the call does nothing and fails with GT_ERR_BUFFER. The
     * caller then imports it and tries again. */
    GT_KIND_DLPACK,
    GT_KIND_POINTER, /* a struct that the operation knows */
    GT_KIND_OTHER    /* any other Python object, as count bytes at pointer that name its type for the error */
} gt_kind;

/* An argument. One with a name is an option, and options come last. */
typedef struct gt_value {
    gt_kind kind;
    const char *name;
    const void *pointer;
    int64_t integer; /* or the count */
    double number;
} gt_value;

/* A result: an integer, an array, or text. The caller owns one count on an array's record. */
typedef struct gt_result {
    gt_kind kind;
    int64_t integer;
    /* Go sets one of these two for an array, and gt_runtime.call fills in array.record from it: the record of
     * the argument whose memory the array lies in, or a ticket for which a new record is to be made. */
    uintptr_t shared_record;
    uint64_t new_ticket;
    bool holds_buffers; /* for that new record */
    gt_array array;
    int64_t dims[2 * GT_MAX_DIMS]; /* the lengths and strides that follow array */
} gt_result;

enum {
    GT_MAX_RESULTS = 4,
    GT_MESSAGE_SIZE = 4096, /* room for the stack of a panic */
    GT_LARGE_WORK = 1 << 14 /* the number of elements from which a call is worth letting go of the GIL for */
};

/* How a call deals with the records that were dropped before it. Every call releases those that are still in
 * the queue, but the collector thread may have taken some, and be halfway through releasing them. */
typedef enum gt_mode {
    /* Waits for the collector only if memory has run out. */
    GT_MODE_USUAL,
    /* Never waits for it, because the caller holds the GIL, which the collector may be waiting for. */
    GT_MODE_NEVER_WAIT,
    /* For calls that count or free memory, such as "synchronize". Waits for the collector first, and runs
     * again for as long as running hands memory back to owners. So the operation must be repeatable, and give
     * no array. */
    GT_MODE_AFTER_RELEASES
} gt_mode;

/* The caller sets the first four fields, and need not initialise the rest. */
typedef struct gt_call {
    gt_mode mode;
    const char *operation; /* a name from operations.go */
    const gt_value *args;
    int64_t arg_count;
    gt_record *dropped; /* a list of records whose tickets Go releases before it runs the operation */
    size_t operation_length;
    int64_t result_count;
    gt_result results[GT_MAX_RESULTS];
    char message[GT_MESSAGE_SIZE]; /* why the call failed, or its result of GT_KIND_TEXT */
} gt_call;

/* What a guest's call asks of its framework. See core.Framework. */
typedef enum gt_request_kind { GT_ASK_STREAM, GT_ASK_ARRAY, GT_ASK_UPLOAD } gt_request_kind;

typedef struct gt_request {
    gt_request_kind kind;
    gt_device device;
    gt_dtype dtype;    /* of an array */
    uintptr_t address; /* of an array's lengths, or of the bytes to upload */
    int64_t count;     /* of those */
} gt_request;

typedef struct gt_reply {
    bool granted;      /* if not, the framework keeps the reason, and the call fails */
    uintptr_t value;   /* the stream, or the address of the memory */
    gt_record *record; /* keeps the memory alive; the framework holds a count until the call has returned */
} gt_reply;

/* CuPy or torch, given as the option "framework". It is asked on the caller's thread, with no lock held. */
typedef struct gt_framework {
    gt_reply (*ask)(struct gt_framework *framework, gt_request request);
} gt_framework;

/* Who a DLPack export is for. internal/exchange/export.go says what each can take. */
typedef enum gt_consumer { GT_FOR_ANY_LIBRARY, GT_FOR_CUPY, GT_FOR_C_PROGRAM } gt_consumer;

typedef struct gt_dtype_info {
    char name[16];
    uint8_t size, dlpack_code;
} gt_dtype_info;

/* One loaded copy of the library. The Python module finds it with dlsym, under the name gt_runtime_v1. */
typedef struct gt_runtime {
    bool
        dead; /* the process has forked since it was loaded, and this is the child, where Go has no threads */
    bool in_child;                         /* this copy was loaded to replace a dead one */
    gt_dtype_info dtypes[GT_BFLOAT16 + 1]; /* by gt_dtype; Go fills them in before the first call returns */
    /* Runs call->operation on call->args, and fills in the results or the message. */
    gt_err (*call)(gt_call *call);
    /* Gives a record with one count and nothing to release, or NULL if memory has run out. */
    gt_record *(*new_record)(void);
    /* Disposes of a record whose last count is gone. Call it through gt_release. */
    void (*retire)(gt_record *record, bool at_once);
    /* Wraps the results of the operation "to_dlpack" in a DLManagedTensorVersioned or a DLManagedTensor,
     * which takes a count of its own on the array's record. Gives NULL if memory has run out. */
    void *(*to_dlpack)(const gt_array *array, bool versioned, bool copied);
} gt_runtime;

/* Whether Go can start. It reserves about 1,160 MiB for its heap and tables, and each of its first threads
 * takes up to 72 MiB more, for a stack and one of malloc's arenas. */
static inline bool gt_has_address_space(void) {
    const size_t size = (size_t)1600 << 20;
    void *probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return probe != MAP_FAILED && munmap(probe, size) == 0;
}

#define GT_NO_ROOM_TO_START                                                                                  \
    "gotensor needs 1.6 GB of address space (not memory) and a few threads to start; see ulimit -v and -u"

static inline const int64_t *gt_shape(const gt_array *array) { return (const int64_t *)(array + 1); }

static inline const int64_t *gt_strides(const gt_array *array) { return gt_shape(array) + array->ndim; }

/* The size of the descriptor with its lengths and strides, not of the elements. */
static inline size_t gt_array_bytes(const gt_array *array) {
    return sizeof *array + 2 * (size_t)array->ndim * sizeof(int64_t);
}

/* The number of elements. */
static inline int64_t gt_array_count(const gt_array *array) {
    int64_t count = 1;
    for (int axis = 0; axis < array->ndim; axis++) count *= gt_shape(array)[axis];
    return count;
}

static inline void gt_retain(gt_record *record) { __atomic_add_fetch(&record->refs, 1, __ATOMIC_RELAXED); }

/* Drops a count. The last one only queues the record, which is safe on any thread at any time. A caller that
 * can stand an owner's code running inside this call passes at_once, and borrowed host memory then goes
 * straight back. */
static inline void gt_release(gt_record *record, bool at_once) {
    if (__atomic_sub_fetch(&record->refs, 1, __ATOMIC_ACQ_REL) == 0) record->runtime->retire(record, at_once);
}

/* Drops the arrays among a call's results, from the given position on. */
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
