/* gotensor: zero-copy tensors with CUDA and SIMD kernels. This header compiles as C99 and as C++.
 *
 * Errors. Every function but gt_last_error returns a gt_err. One that fails has changed nothing, its
 * output arguments included (only a failing driver can leave a destination partly written).
 *
 * Ownership. Outputs come first. Each handle that a function gives you is yours to delete, once. Memory is
 * counted, so handles may be deleted in any order, and while GPU work on them is still queued. Arrays that
 * you pass in (dims, strides, options) are read only during the call.
 *
 * Threads. Every function may be called from any thread. Writing a tensor's elements while another thread
 * uses them is a data race, as it is for a C array. Your callbacks may run on any thread, and may call this
 * library. After fork, a child cannot use the library until it calls exec.
 */
#ifndef GOTENSOR_H
#define GOTENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

typedef enum gt_err {
    GT_ERR_NONE = 1000,
    GT_ERR_SIZE = 1001,     /* a shape, rank, axis or byte count that does not fit */
    GT_ERR_TYPE = 1002,     /* a dtype that the call does not take */
    GT_ERR_VALUE = 1003,    /* a NULL argument, a wrong device, unsorted ids, a write to read-only memory */
    GT_ERR_INDEX = 1004,    /* an index, range or id that is out of bounds */
    GT_ERR_OVERFLOW = 1005, /* an integer that its dtype cannot hold */
    GT_ERR_BUFFER = 1006,   /* a DLPack exchange that cannot be made */
    GT_ERR_MEMORY = 1007,   /* a failed allocation; the library goes on working */
    GT_ERR_CUDA = 1008,     /* no driver, no such device, or a failure of the driver */
    GT_ERR_HANDLE = 1009,   /* a NULL or deleted handle */
    GT_ERR_FORK = 1010,     /* a call in a forked child */
    GT_ERR_INTERNAL = 1011  /* a bug in gotensor */
} gt_err;

/* The message of the calling thread's last failure. It is valid until that thread's next call. */
const char *gt_last_error(void);

/* An integer, not an enum, so that C++ may pass any value and get GT_ERR_TYPE for an unknown one. */
typedef int32_t gt_dtype;
enum {
    GT_FLOAT32 = 1,
    GT_FLOAT64 = 2,
    GT_INT32 = 3,
    GT_INT64 = 4,
    GT_INT8 = 5,
    GT_UINT8 = 6,
    GT_BOOL = 7,
    GT_STRING = 8,
    GT_INT16 = 9,
    GT_UINT16 = 10,
    GT_UINT32 = 11,
    GT_UINT64 = 12,
    GT_FLOAT16 = 13,
    GT_BFLOAT16 = 14
};

/* The name is static. GT_STRING has no size. */
gt_err gt_dtype_get_name(const char **name, gt_dtype type);
gt_err gt_dtype_get_size(int64_t *bytes, gt_dtype type);

typedef int32_t gt_device;
#define GT_CPU ((gt_device)0)
#define GT_CUDA(ordinal) ((gt_device)((ordinal) + 1))

/* A CUstream or cudaStream_t, which need only be alive during the call. NULL is the legacy default stream. */
typedef void *gt_stream;

/* Handles carry a generation, so a deleted one gives GT_ERR_HANDLE. They are not addresses. */
typedef struct gt_tensor_handle *gt_tensor;
typedef struct gt_scattered_handle *gt_scattered;

#define GT_MAX_DIMS 32

/* Supplies the memory of results. The struct is copied; context must outlive the last free. */
typedef struct gt_allocator {
    /* Gives size (> 0) bytes, aligned to at least 8 and ready for work on the stream, or NULL. */
    void *(*allocate)(void *context, size_t size, gt_device device, gt_stream stream);
    /* Called once for each allocation, after its last handle is deleted and the work on it has finished. */
    void (*deallocate)(void *context, void *data, size_t size, gt_device device);
    void *context;
} gt_allocator;

/* NULL, or a zeroed struct, gives the defaults. */
typedef struct gt_options {
    gt_stream stream;              /* where GPU work is queued */
    const gt_allocator *allocator; /* in place of the library's pool */
    /* Where an operation with one result writes it: the result's shape, type and device, with any strides.
     * The result argument then gets a second handle on it, or may be NULL. */
    gt_tensor out;
} gt_options;

/* ---- Making and deleting tensors. Strides count elements, and NULL means row-major. ---- */

/* Wraps host memory, aligned for its type, without owning it. It must outlive the tensor and its views. */
gt_err gt_tensor_create(gt_tensor *t, void *data, int ndims, const int64_t *dims, const int64_t *strides,
                        gt_dtype type);

typedef struct gt_memory {
    void *data;
    int64_t byte_offset; /* from data to the first element */
    gt_device device;
    gt_dtype type;
    int ndims;
    const int64_t *dims, *strides;
    gt_stream stream; /* where the last write to the memory was queued */
    bool read_only;
    /* If not NULL, called once, after the last handle on the memory is deleted and the work on it has
     * finished. It is not called if gt_tensor_wrap fails. */
    void (*release)(void *context);
    void *context;
} gt_memory;

/* Wraps host or device memory that you allocated. */
gt_err gt_tensor_wrap(gt_tensor *t, const gt_memory *memory);

gt_err gt_tensor_empty(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options);
gt_err gt_tensor_zeros(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options);
/* value points to one element of a numeric type, in host memory. */
gt_err gt_tensor_full(gt_tensor *t, int ndims, const int64_t *dims, const void *value, gt_dtype type,
                      gt_device device, const gt_options *options);

gt_err gt_tensor_delete(gt_tensor t);

/* ---- Accessors. An axis outside 0 <= axis < ndims gives GT_ERR_SIZE. ---- */

gt_err gt_tensor_get_type(gt_dtype *type, gt_tensor t);
gt_err gt_tensor_get_device(gt_device *device, gt_tensor t);
gt_err gt_tensor_get_num_dims(int *ndims, gt_tensor t);
gt_err gt_tensor_get_num_elements(int64_t *count, gt_tensor t);
gt_err gt_tensor_get_num_bytes(int64_t *bytes, gt_tensor t);
gt_err gt_tensor_get_dim(int64_t *length, gt_tensor t, int axis);
gt_err gt_tensor_get_stride(int64_t *stride, gt_tensor t, int axis);
gt_err gt_tensor_is_compact(bool *compact, gt_tensor t);
gt_err gt_tensor_is_read_only(bool *read_only, gt_tensor t);
/* The stream of the last write that was queued or imported. NULL on the CPU. */
gt_err gt_tensor_get_stream(gt_stream *stream, gt_tensor t);

/* The first element, valid until t is deleted. Before you touch device memory, call gt_tensor_share or
 * gt_tensor_wait. String tensors give GT_ERR_TYPE. */
gt_err gt_tensor_get_data(void **data, gt_tensor t);

/* The same, but GT_ERR_TYPE unless t has that type. The 16-bit floats are given as their bits. */
gt_err gt_tensor_get_bool(bool **data, gt_tensor t);
gt_err gt_tensor_get_int8(int8_t **data, gt_tensor t);
gt_err gt_tensor_get_int16(int16_t **data, gt_tensor t);
gt_err gt_tensor_get_int32(int32_t **data, gt_tensor t);
gt_err gt_tensor_get_int64(int64_t **data, gt_tensor t);
gt_err gt_tensor_get_uint8(uint8_t **data, gt_tensor t);
gt_err gt_tensor_get_uint16(uint16_t **data, gt_tensor t);
gt_err gt_tensor_get_uint32(uint32_t **data, gt_tensor t);
gt_err gt_tensor_get_uint64(uint64_t **data, gt_tensor t);
gt_err gt_tensor_get_float16(uint16_t **data, gt_tensor t);
gt_err gt_tensor_get_bfloat16(uint16_t **data, gt_tensor t);
gt_err gt_tensor_get_float32(float **data, gt_tensor t);
gt_err gt_tensor_get_float64(double **data, gt_tensor t);

/* Orders your stream after our work on t, without blocking, and keeps the memory from being reused until the
 * device is done with it. gt_tensor_wait blocks instead. Neither does anything on the CPU. */
gt_err gt_tensor_share(gt_tensor t, gt_stream stream);
gt_err gt_tensor_wait(gt_tensor t);

/* ---- Strings. They stay on the host, and may hold any bytes. Indices are row-major. ---- */

/* Copies one string for each element. If lengths is NULL they end at their first NUL. */
gt_err gt_tensor_create_strings(gt_tensor *t, const char *const *strings, const int64_t *lengths, int ndims,
                                const int64_t *dims);
/* Gives the string's length and, unless buffer is NULL, copies it there with a NUL after it.
 * GT_ERR_SIZE if that needs more than capacity. */
gt_err gt_tensor_get_string(char *buffer, int64_t capacity, int64_t *length, gt_tensor t, int64_t index);
gt_err gt_tensor_set_string(gt_tensor t, int64_t index, const char *text, int64_t length);

/* ---- Views, which share memory, and copies, which are compact ---- */

typedef enum gt_selector_kind {
    GT_SELECT_RANGE, /* start:stop:step, as in Python; INT64_MAX and INT64_MIN are the open ends */
    GT_SELECT_ONE,   /* the position in start; the axis is dropped */
    GT_SELECT_NEW_AXIS,
    GT_SELECT_ELLIPSIS
} gt_selector_kind;

typedef struct gt_selector {
    int64_t kind, start, stop, step;
} gt_selector;

/* NumPy's basic indexing. With no selectors it gives a second handle on t. */
gt_err gt_tensor_index(gt_tensor *view, gt_tensor t, int count, const gt_selector *selectors);
/* One pair of bounds for each axis, with 0 <= start <= stop <= length. */
gt_err gt_tensor_slice(gt_tensor *view, gt_tensor t, int ndims, const int64_t *start, const int64_t *stop);
gt_err gt_tensor_permute(gt_tensor *view, gt_tensor t, int ndims, const int64_t *axes);
/* A view if the strides permit, else a copy. One length may be -1. */
gt_err gt_tensor_reshape(gt_tensor *result, gt_tensor t, int ndims, const int64_t *dims,
                         const gt_options *options);

gt_err gt_tensor_copy(gt_tensor *result, gt_tensor t, const gt_options *options);
/* Float to integer truncates, saturates and maps NaN to 0. Integer to integer wraps. */
gt_err gt_tensor_astype(gt_tensor *result, gt_tensor t, gt_dtype type, const gt_options *options);
/* A second handle on t if it is there already. A copy to the host has finished when this returns. */
gt_err gt_tensor_to(gt_tensor *result, gt_tensor t, gt_device device, const gt_options *options);
/* Broadcasts and casts value, from any device, into t. */
gt_err gt_tensor_assign(gt_tensor t, gt_tensor value, const gt_options *options);

/* ---- DLPack. Include dlpack.h to look inside these. ---- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Takes over source if it succeeds, and calls its deleter once. stream is the one that the producer ordered.
 * Unaligned data is copied. */
gt_err gt_tensor_from_dlpack(gt_tensor *t, struct DLManagedTensorVersioned *source, gt_stream stream);
gt_err gt_tensor_from_dlpack_legacy(gt_tensor *t, struct DLManagedTensor *source, gt_stream stream);

/* Orders the consumer's stream after our work. The consumer calls the deleter once; t stays yours.
 * The legacy struct cannot say read-only, so it refuses such a tensor. */
gt_err gt_tensor_to_dlpack(struct DLManagedTensorVersioned **result, gt_tensor t, gt_stream stream);
gt_err gt_tensor_to_dlpack_legacy(struct DLManagedTensor **result, gt_tensor t, gt_stream stream);

/* ---- Operations ----
 * Inputs may have any strides. Results are compact, on the device of the first input. Ids, ranges, indices
 * and masks may be on the host while the data is on a GPU. */

gt_err gt_sigmoid(gt_tensor *result, gt_tensor x, const gt_options *options);
gt_err gt_softmax(gt_tensor *result, gt_tensor x, const gt_options *options);
gt_err gt_transpose(gt_tensor *result, gt_tensor x, const gt_options *options);

/* x > value. With by_row, x is 2-D and the result says whether any entry of each row is greater.
 * The _each form has one value for each entry of the last axis. */
gt_err gt_threshold(gt_tensor *result, gt_tensor x, double value, bool by_row, const gt_options *options);
gt_err gt_threshold_each(gt_tensor *result, gt_tensor x, gt_tensor values, bool by_row,
                         const gt_options *options);

/* The k largest along the last axis, largest first. Ties go to the lower index; NaN ranks highest. */
gt_err gt_topk(gt_tensor *values, gt_tensor *indices, gt_tensor x, int64_t k, const gt_options *options);

/* (n, tokens, dim) and (n, tokens) to (n, dim): the mean of the tokens whose mask is not 0. */
gt_err gt_mean_pool(gt_tensor *result, gt_tensor hidden, gt_tensor mask, bool normalize,
                    const gt_options *options);

/* Shape (rows, 3); row i is (start + i, 0, fea_len - 1). */
gt_err gt_create_seq_ids(gt_tensor *result, int64_t rows, int64_t fea_len, gt_dtype type, int64_t start,
                         gt_device device, const gt_options *options);
/* Adds offset to column 0, in place. */
gt_err gt_offset_seq_ids(gt_tensor ids, int64_t offset, const gt_options *options);

/* Where a reduction puts each id: in row id - first_id, of so many rows. NULL, or a zeroed struct, starts at
 * the first id and makes just enough rows. */
typedef struct gt_segments {
    bool has_rows, has_first_id;
    /* With both of the above, trust the ids and never wait for the GPU. Bad ids then give unspecified
     * values, but touch no memory outside the tensors. */
    bool unchecked;
    int64_t rows, first_id;
} gt_segments;

/* Fold the rows of x that share an id. seq_ids is 1-D, or a table with the ids in column 0, and never
 * decreases. A row with no input holds the lowest value, the highest value, 0, NaN and -1 in turn. */
gt_err gt_reduce_max(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);
gt_err gt_reduce_min(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);
gt_err gt_reduce_sum(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);
gt_err gt_reduce_mean(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                      const gt_options *options);
gt_err gt_reduce_argmax(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                        const gt_options *options);

/* reduce_max, sigmoid and a threshold by row, in one pass. A NULL seq_ids means one row a message. */
gt_err gt_detect(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids, double value,
                 const gt_segments *segments, const gt_options *options);
gt_err gt_detect_each(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                      gt_tensor values, const gt_segments *segments, const gt_options *options);

/* Each maximal run of true values, as an int64 row [start, stop). */
gt_err gt_row_ranges(gt_tensor *result, gt_tensor mask, const gt_options *options);
gt_err gt_copy_rows(gt_tensor *result, gt_tensor x, gt_tensor ranges, const gt_options *options);
gt_err gt_filter_rows(gt_tensor *result, gt_tensor x, gt_tensor mask, const gt_options *options);
gt_err gt_take_rows(gt_tensor *result, gt_tensor x, gt_tensor indices, const gt_options *options);
gt_err gt_concat(gt_tensor *result, int count, const gt_tensor *tensors, const gt_options *options);

/* One model input: the prefix, some of a document's tokens, the suffix, then pad up to length. */
typedef struct gt_window_format {
    int64_t length, overlap, pad;
    int prefix_count, suffix_count;
    const int64_t *prefix, *suffix;
} gt_window_format;

/* Cuts document d, tokens[offsets[d]:offsets[d + 1]], into overlapping windows. Each row of seq_ids is
 * (d, first token, last token). */
gt_err gt_windows(gt_tensor *ids, gt_tensor *mask, gt_tensor *seq_ids, gt_tensor tokens, gt_tensor offsets,
                  const gt_window_format *format, const gt_options *options);

/* ---- One tensor over several host buffers, laid end to end ---- */

typedef struct gt_buffer {
    void *data; /* must outlive the scattered tensor, and any tensor gathered from a single buffer */
    int64_t size;
    bool read_only;
} gt_buffer;

/* A boundary may fall inside an element. Too few bytes give GT_ERR_SIZE; spare ones are never touched. */
gt_err gt_scattered_create(gt_scattered *s, int count, const gt_buffer *buffers, int ndims,
                           const int64_t *dims, gt_dtype type);
gt_err gt_scattered_delete(gt_scattered s);
gt_err gt_scattered_get_num_bytes(int64_t *bytes, gt_scattered s);
gt_err gt_scattered_get_num_buffers(int *count, gt_scattered s);
/* With one aligned buffer, that memory. Otherwise a staging copy, made on first use and refreshed if sync. */
gt_err gt_scattered_gather(gt_tensor *result, gt_scattered s, bool sync, const gt_options *options);
/* Writes the staging copy back, and says whether there is one. */
gt_err gt_scattered_flush(bool *flushed, gt_scattered s);
/* Writes data, from any device, into the buffers and any staging copy. Too much gives GT_ERR_SIZE. */
gt_err gt_scattered_set(gt_scattered s, gt_tensor data, const gt_options *options);
/* A copy of the buffers. Each goes straight to its place on the device. */
gt_err gt_scattered_to(gt_tensor *result, gt_scattered s, gt_device device, const gt_options *options);

/* ---- Housekeeping ---- */

/* 0 where there is no driver. */
gt_err gt_cuda_device_count(int *count);
/* Waits for all queued work, and runs the release and deallocate callbacks that were waiting for it. */
gt_err gt_synchronize(void);
gt_err gt_memory_stats(int64_t *live_bytes, int64_t *cached_bytes, gt_device device);
gt_err gt_empty_cache(void);
gt_err gt_get_num_threads(int *threads);
gt_err gt_set_num_threads(int threads);

#ifdef __cplusplus
}
#endif

#endif
