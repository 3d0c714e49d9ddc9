/* gotensor: zero-copy tensors with CUDA and SIMD kernels. This header compiles as C99 and as C++.
 *
 * Errors. Every function that can fail returns a gt_err. Success is GT_ERR_NONE, which is not 0. A call that
 * fails has changed nothing, its output arguments included (only a failing driver can leave a destination
 * partly written). Ignoring a gt_err draws a warning, unless you cast it to void, or define GT_NO_NODISCARD
 * before you include this header.
 *
 * Versions. A program runs, without being rebuilt, on every later library. A struct that begins with its size
 * may gain fields: zero it, and set size to its sizeof. No other struct ever changes.
 *
 * Shapes. dims gives the lengths of ndims axes. Strides count elements, and NULL means compact: row-major,
 * with no gaps. A row is what one position on axis 0 holds.
 *
 * GPUs. A call queues its work on a stream and returns. The library orders its own calls, on any streams.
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

/* The attribute is on the type, where GCC lets a cast to void silence it. */
#if defined(GT_NO_NODISCARD)
#define GT_STATUS_ENUM typedef enum
#elif defined(__clang__)
#define GT_STATUS_ENUM typedef enum __attribute__((warn_unused_result))
#elif defined(__GNUC__) && (__GNUC__ >= 11 || (defined(__cplusplus) && __cplusplus >= 201703L))
#define GT_STATUS_ENUM __extension__ typedef enum [[nodiscard]]
#else
#define GT_STATUS_ENUM typedef enum
#endif

/* clang-format off */
GT_STATUS_ENUM gt_err {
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
    GT_ERR_INTERNAL = 1011, /* a bug in gotensor */
    GT_ERR_AXIS = 1012      /* an operation was to work along an axis that the tensor does not have */
} gt_err;
/* clang-format on */
#undef GT_STATUS_ENUM

/* Gives the message of the calling thread's last failure, or "" if it has had none. The text is valid until
 * that thread's next call. */
const char *gt_last_error(void);

/* The version of this header. GT_VERSION is one number that grows with each release, for use in #if. */
#define GT_VERSION_MAJOR 0
#define GT_VERSION_MINOR 2
#define GT_VERSION_PATCH 0
#define GT_MAKE_VERSION(major, minor, patch) (1000000 * (major) + 1000 * (minor) + (patch))
#define GT_VERSION GT_MAKE_VERSION(GT_VERSION_MAJOR, GT_VERSION_MINOR, GT_VERSION_PATCH)

/* Gives the GT_VERSION of the library that is loaded. */
int gt_version(void);

/* Gives GT_ERR_VALUE, with both versions in the message, if the library that is loaded is older than version.
 * Call gt_require_version(GT_VERSION) when your program starts. */
gt_err gt_require_version(int version);

/* The type of a tensor's elements. It is an integer, not an enum, so that C++ may pass any value and get
 * GT_ERR_TYPE for an unknown one. */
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

/* Gives the type's name, such as "float32". The text is static. */
gt_err gt_dtype_get_name(const char **name, gt_dtype type);

/* Gives the bytes in one element. GT_STRING has no size, and gives GT_ERR_TYPE. */
gt_err gt_dtype_get_size(int64_t *bytes, gt_dtype type);

/* Where memory is: GT_CPU, or GT_CUDA(0) for the first GPU, and so on. */
typedef int32_t gt_device;
#define GT_CPU ((gt_device)0)
#define GT_CUDA(ordinal) ((gt_device)((ordinal) + 1))

/* A CUstream or cudaStream_t, which need only be alive during the call. NULL is the legacy default stream. */
typedef void *gt_stream;

/* Handles are numbers, not addresses, so using a deleted one safely gives GT_ERR_HANDLE. */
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

/* The last argument of every call that computes or allocates. NULL, or a zeroed struct, gives the defaults.
 */
typedef struct gt_options {
    gt_stream stream;              /* where GPU work is queued */
    const gt_allocator *allocator; /* in place of the library's pool */
    /* Where an operation with one result writes it: the result's shape, type and device, with any strides.
     * The result argument then gets a second handle on it, or may be NULL. */
    gt_tensor out;
} gt_options;

/* ---- Making and deleting tensors ---- */

/* Makes a tensor on host memory of yours, without copying or owning it. data is the first element, and is
 * aligned for its type. It must outlive the tensor and its views. */
gt_err gt_tensor_create(gt_tensor *t, void *data, int ndims, const int64_t *dims, const int64_t *strides,
                        gt_dtype type);

/* Describes memory of yours to gt_tensor_wrap. */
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

/* Makes a tensor on host or device memory of yours, without copying it. memory->release tells you when it is
 * no longer in use. */
gt_err gt_tensor_wrap(gt_tensor *t, const gt_memory *memory);

/* Allocates a compact tensor on the device. Its numbers are unspecified, and its strings are empty. */
gt_err gt_tensor_empty(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options);

/* Allocates a compact tensor of zeros, or of empty strings, on the device. */
gt_err gt_tensor_zeros(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options);

/* Allocates a compact tensor on the device, and sets every element to *value, which is one element of that
 * numeric type, in host memory. */
gt_err gt_tensor_full(gt_tensor *t, int ndims, const int64_t *dims, const void *value, gt_dtype type,
                      gt_device device, const gt_options *options);

/* Gives up a handle. The memory goes once no other handle, export or queued work uses it. It never waits for
 * a GPU. */
gt_err gt_tensor_delete(gt_tensor t);

/* ---- Looking at a tensor ---- */

/* Gives the type of the elements. */
gt_err gt_tensor_get_type(gt_dtype *type, gt_tensor t);

/* Gives GT_CPU, or GT_CUDA(ordinal). */
gt_err gt_tensor_get_device(gt_device *device, gt_tensor t);

/* Gives the number of axes, which is 0 for a single value. */
gt_err gt_tensor_get_num_dims(int *ndims, gt_tensor t);

/* Gives the product of the lengths of the axes. */
gt_err gt_tensor_get_num_elements(int64_t *count, gt_tensor t);

/* Gives the number of elements times their size, whatever the strides. Strings give GT_ERR_TYPE. */
gt_err gt_tensor_get_num_bytes(int64_t *bytes, gt_tensor t);

/* Gives the length of an axis. GT_ERR_SIZE unless 0 <= axis < ndims. */
gt_err gt_tensor_get_dim(int64_t *length, gt_tensor t, int axis);

/* Gives the step along an axis, in elements. It may be 0 or negative. GT_ERR_SIZE unless 0 <= axis <
 * ndims. */
gt_err gt_tensor_get_stride(int64_t *stride, gt_tensor t, int axis);

/* Says whether the elements lie in row-major order with no gaps. Axes of length 1 do not count against it. */
gt_err gt_tensor_is_compact(bool *compact, gt_tensor t);

/* Says whether the memory's owner forbids writes, which then give GT_ERR_VALUE. */
gt_err gt_tensor_is_read_only(bool *read_only, gt_tensor t);

/* Gives the stream of the last write that was queued or imported: (gt_stream)1 for the legacy default stream,
 * and NULL on the CPU. */
gt_err gt_tensor_get_stream(gt_stream *stream, gt_tensor t);

/* Gives the address of the first element, on t's device. It is valid until t is deleted. Before you touch
 * device memory, call gt_tensor_share or gt_tensor_wait. Strings give GT_ERR_TYPE. */
gt_err gt_tensor_get_data(void **data, gt_tensor t);

/* Each of these is gt_tensor_get_data for a tensor of the type that it names, and gives GT_ERR_TYPE for any
 * other. The 16-bit floats are given as their bits. */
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

/* Lets your own kernels use t on a stream: that stream waits for our work on t, and the memory is not reused
 * until the device is done with it. The host does not wait. It does nothing on the CPU. */
gt_err gt_tensor_share(gt_tensor t, gt_stream stream);

/* Lets your own code use t on any stream: it blocks until our work on t has finished, and the memory is not
 * reused until the device is done with it. It does nothing on the CPU. */
gt_err gt_tensor_wait(gt_tensor t);

/* ---- Strings. They stay on the host, and may hold any bytes. ---- */

/* Makes a tensor from copies of the strings, one for each element, in row-major order. lengths gives their
 * bytes; if it is NULL, each ends at its first NUL. */
gt_err gt_tensor_create_strings(gt_tensor *t, const char *const *strings, const int64_t *lengths, int ndims,
                                const int64_t *dims);

/* Gives the length in bytes of the string at a row-major index. Unless buffer is NULL, it also copies the
 * string there, with a NUL after it. GT_ERR_SIZE if that needs more than capacity bytes. */
gt_err gt_tensor_get_string(char *buffer, int64_t capacity, int64_t *length, gt_tensor t, int64_t index);

/* Replaces the string at a row-major index with a copy of length bytes of text. */
gt_err gt_tensor_set_string(gt_tensor t, int64_t index, const char *text, int64_t length);

/* ---- Views, which share memory, and copies, which are compact ---- */

typedef enum gt_selector_kind {
    GT_SELECT_RANGE,    /* start:stop:step, as in Python; INT64_MAX and INT64_MIN are the open ends */
    GT_SELECT_ONE,      /* the position in start; the axis is dropped */
    GT_SELECT_NEW_AXIS, /* adds an axis of length 1 */
    GT_SELECT_ELLIPSIS  /* takes whole as many axes as the other selectors leave */
} gt_selector_kind;

/* One item of an index. kind is a gt_selector_kind, and says which of the other fields are read. */
typedef struct gt_selector {
    int64_t kind, start, stop, step;
} gt_selector;

/* Gives the view that NumPy's t[selectors] would. Axes that no selector reaches are taken whole, so with a
 * count of 0 it gives a second handle on t. */
gt_err gt_tensor_index(gt_tensor *view, gt_tensor t, int count, const gt_selector *selectors);

/* Gives the view from start[axis] up to, but not including, stop[axis]. ndims is that of t, and each axis
 * needs 0 <= start <= stop <= length. */
gt_err gt_tensor_slice(gt_tensor *view, gt_tensor t, int ndims, const int64_t *start, const int64_t *stop);

/* Gives the view whose axis i is axis axes[i] of t. axes names each axis once. */
gt_err gt_tensor_permute(gt_tensor *view, gt_tensor t, int ndims, const int64_t *axes);

/* Gives t's elements, in row-major order, in another shape. One length may be -1, for whatever is left. The
 * result is a view if the strides permit and there is no options->out, and otherwise a copy. */
gt_err gt_tensor_reshape(gt_tensor *result, gt_tensor t, int ndims, const int64_t *dims,
                         const gt_options *options);

/* Gives a compact copy of t, on the same device. */
gt_err gt_tensor_copy(gt_tensor *result, gt_tensor t, const gt_options *options);

/* Gives a compact copy of t in another type. Float to integer truncates, saturates and maps NaN to 0. Integer
 * to integer wraps. To bool is != 0. To a float rounds once, to nearest even. */
gt_err gt_tensor_astype(gt_tensor *result, gt_tensor t, gt_dtype type, const gt_options *options);

/* Gives a compact copy of t on the device, or a second handle on t if it is there already and there is no
 * options->out. A copy to the host has finished when this returns. */
gt_err gt_tensor_to(gt_tensor *result, gt_tensor t, gt_device device, const gt_options *options);

/* Writes value into t, broadcasting it as NumPy does and casting it as gt_tensor_astype does. value may be on
 * any device, and may overlap t. */
gt_err gt_tensor_assign(gt_tensor t, gt_tensor value, const gt_options *options);

/* Gives a compact copy of what NumPy's t[key] selects, where the key is the selectors with picks put in
 * before selectors[position], or after them all if position is count. picks is a bool mask, with the shape of
 * the axes that it covers, or integer indices of any shape. GT_ERR_INDEX if the key does not suit t. */
gt_err gt_tensor_pick(gt_tensor *result, gt_tensor t, int count, const gt_selector *selectors, int position,
                      gt_tensor picks, const gt_options *options);

/* Writes value, which has no axes and is cast as by gt_tensor_astype, wherever a bool mask is true. The mask
 * has the shape of t, or of its first axes. Any other mask or value gives GT_ERR_INDEX. */
gt_err gt_tensor_assign_where(gt_tensor t, gt_tensor mask, gt_tensor value, const gt_options *options);

/* ---- DLPack. Include dlpack.h to look inside these. ---- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Makes a tensor on the memory of a DLPack struct, or on a copy of it if it is unaligned. stream is the one
 * that the producer has ordered after its own work. On success the library owns source, and calls its deleter
 * once; on failure it is still yours. */
gt_err gt_tensor_from_dlpack(gt_tensor *t, struct DLManagedTensorVersioned *source, gt_stream stream);

/* gt_tensor_from_dlpack for the struct from before DLPack 1.0. The tensor is writable. */
gt_err gt_tensor_from_dlpack_legacy(gt_tensor *t, struct DLManagedTensor *source, gt_stream stream);

/* Describes t's own memory in a new DLPack struct, and makes the consumer's stream wait for our work on t.
 * The consumer calls the deleter once, on any thread; t stays yours to delete. Strings give GT_ERR_BUFFER. */
gt_err gt_tensor_to_dlpack(struct DLManagedTensorVersioned **result, gt_tensor t, gt_stream stream);

/* gt_tensor_to_dlpack for the struct from before DLPack 1.0. That cannot say read-only, so such a tensor
 * gives GT_ERR_BUFFER. */
gt_err gt_tensor_to_dlpack_legacy(struct DLManagedTensor **result, gt_tensor t, gt_stream stream);

/* ---- Operations ----
 * Inputs may have any strides. Results are compact, on the device of the first input. Ids, ranges, indices
 * and masks may be on the host while the data is on a GPU. */

/* Gives 1 / (1 + exp(-x)) for each element of a float tensor. */
gt_err gt_sigmoid(gt_tensor *result, gt_tensor x, const gt_options *options);

/* Gives exp(x) / sum(exp(x)) along the last axis of a float tensor. Large values do not overflow. */
gt_err gt_softmax(gt_tensor *result, gt_tensor x, const gt_options *options);

/* Gives a compact copy of a 2-D tensor with its axes swapped. gt_tensor_permute gives a view instead. */
gt_err gt_transpose(gt_tensor *result, gt_tensor x, const gt_options *options);

/* Gives the bools x > value for a float tensor, with value first rounded to x's type. With by_row, x is 2-D,
 * and the result has one bool for each row: whether any of its entries is greater. */
gt_err gt_threshold(gt_tensor *result, gt_tensor x, double value, bool by_row, const gt_options *options);

/* gt_threshold with a value for each column: values is 1-D, and as long as x's last axis. */
gt_err gt_threshold_each(gt_tensor *result, gt_tensor x, gt_tensor values, bool by_row,
                         const gt_options *options);

/* Gives the k largest values along the last axis, largest first, and their int64 positions on that axis. Ties
 * go to the lower position, and NaN counts as the largest. GT_ERR_SIZE if the axis is shorter than k. */
gt_err gt_topk(gt_tensor *values, gt_tensor *indices, gt_tensor x, int64_t k, const gt_options *options);

/* Averages a model's token vectors. hidden is floats of shape (n, tokens, dim), mask is (n, tokens), and the
 * result is (n, dim): the mean of the tokens whose mask is not 0, or zeros if there are none. With normalize,
 * each row is then scaled to length 1. */
gt_err gt_mean_pool(gt_tensor *result, gt_tensor hidden, gt_tensor mask, bool normalize,
                    const gt_options *options);

/* Makes the seq_ids of rows model inputs of fea_len tokens, each a segment of its own: integers of shape
 * (rows, 3), whose row i is (start + i, 0, fea_len - 1). */
gt_err gt_create_seq_ids(gt_tensor *result, int64_t rows, int64_t fea_len, gt_dtype type, int64_t start,
                         gt_device device, const gt_options *options);

/* Adds offset to the ids in column 0 of a table, in place. GT_ERR_OVERFLOW if a sum does not fit its type. */
gt_err gt_offset_seq_ids(gt_tensor ids, int64_t offset, const gt_options *options);

/* A segment reduction folds the rows of x that share an id, a segment, into one row. seq_ids has an integer
 * for each row of x, and they never decrease. It is 1-D, or a table with the ids in column 0.
 *
 * Segment id goes to row id - first_id of the result, which has so many rows. NULL, or a zeroed struct,
 * starts at the first id and makes just enough rows. */
typedef struct gt_segments {
    bool has_rows, has_first_id;
    /* With both of the above, trust the ids and never wait for the GPU. Bad ids then give unspecified
     * values, but touch no memory outside the tensors. */
    bool unchecked;
    int64_t rows, first_id;
} gt_segments;

/* Gives the largest of each segment of x's rows, column by column, or NaN if any is NaN. A segment with no
 * rows gives the type's lowest value, which for floats is -infinity. */
gt_err gt_reduce_max(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);

/* Gives the smallest of each segment of x's rows, column by column, or NaN if any is NaN. A segment with no
 * rows gives the type's highest value, which for floats is infinity. */
gt_err gt_reduce_min(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);

/* Gives the sum of each segment of x's rows, column by column, or 0 for one with no rows. Integers sum as
 * int64, or as uint64 if they are unsigned. */
gt_err gt_reduce_sum(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                     const gt_options *options);

/* Gives the mean of each segment of x's rows, column by column, or NaN for one with no rows. x holds
 * floats. */
gt_err gt_reduce_mean(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                      const gt_options *options);

/* Gives, for each segment and column, the int64 row of x that holds the first maximum, or the first NaN. A
 * segment with no rows gives -1. */
gt_err gt_reduce_argmax(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                        const gt_options *options);

/* gt_reduce_argmax for the first minimum, or the first NaN. */
gt_err gt_reduce_argmin(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,
                        const gt_options *options);

/* Scores and flags each segment of float logits of shape (n, classes), in one pass. probs is the sigmoid of
 * gt_reduce_max, and keep has a bool for each of its rows: whether any entry is greater than value. With a
 * NULL seq_ids, each row is a segment of its own. */
gt_err gt_detect(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids, double value,
                 const gt_segments *segments, const gt_options *options);

/* gt_detect with a threshold for each class: values is 1-D, and has one for each column of logits. */
gt_err gt_detect_each(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                      gt_tensor values, const gt_segments *segments, const gt_options *options);

/* gt_detect with probs in a float type of your choice, in which the threshold is compared too. GT_FLOAT32
 * keeps the probabilities of 16-bit logits, and a threshold such as 0.999, from rounding to 1. */
gt_err gt_detect_as(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids, double value,
                    gt_dtype type, const gt_segments *segments, const gt_options *options);

/* gt_detect_as with a threshold for each class: values is 1-D, and has one for each column of logits. */
gt_err gt_detect_each_as(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                         gt_tensor values, gt_dtype type, const gt_segments *segments,
                         const gt_options *options);

/* Gives each run of true values in a mask (bools, or integers 0 and 1) of shape (n) or (n, 1), as a row
 * (start, stop) of an int64 table. stop is one past the run's end. */
gt_err gt_row_ranges(gt_tensor *result, gt_tensor mask, const gt_options *options);

/* Joins the rows of x that lie in each range, in the order given. ranges is a table of integer rows (start,
 * stop), as from gt_row_ranges. They may repeat, overlap or be empty. */
gt_err gt_copy_rows(gt_tensor *result, gt_tensor x, gt_tensor ranges, const gt_options *options);

/* Gives the rows of x whose entry in mask is true. mask holds bools, or integers 0 and 1, and has shape (n)
 * or (n, 1), for n rows. */
gt_err gt_filter_rows(gt_tensor *result, gt_tensor x, gt_tensor mask, const gt_options *options);

/* gt_filter_rows with exactly size rows, so that it need not wait for a GPU to count them: the first that the
 * mask keeps, and then rows of *fill. That is one element of x's type in host memory, or for strings a C
 * string. */
gt_err gt_filter_rows_fill(gt_tensor *result, gt_tensor x, gt_tensor mask, int64_t size, const void *fill,
                           const gt_options *options);

/* Gives the row of x for each of the integer indices, which may have any shape. Negative ones count from the
 * end, and one that is out of bounds gives GT_ERR_INDEX. */
gt_err gt_take_rows(gt_tensor *result, gt_tensor x, gt_tensor indices, const gt_options *options);

/* gt_take_rows, except that an index that is negative or too large, such as gt_reduce_argmax's -1, gives a
 * row of *fill. That is one element of x's type in host memory, or for strings a C string. It never waits for
 * a GPU to check the indices. */
gt_err gt_take_rows_fill(gt_tensor *result, gt_tensor x, gt_tensor indices, const void *fill,
                         const gt_options *options);

/* Joins count tensors along axis 0. They have one type and device, and the same lengths on the other axes. */
gt_err gt_concat(gt_tensor *result, int count, const gt_tensor *tensors, const gt_options *options);

/* One model input: the prefix, as many of a document's tokens as fit, the suffix, then the token pad up to
 * length. Each window repeats the last overlap tokens of the one before. */
typedef struct gt_window_format {
    int64_t length, overlap, pad;
    int prefix_count, suffix_count;
    const int64_t *prefix, *suffix;
} gt_window_format;

/* Cuts each document d, the integers tokens[offsets[d]:offsets[d + 1]], into overlapping model inputs. ids
 * has one in each row, and mask is 1 where that is not padding; both have the type of tokens. Each row of the
 * int64 seq_ids is (d, first token, last token), counted within the document. An empty document gets one
 * window, with (d, 0, -1). */
gt_err gt_windows(gt_tensor *ids, gt_tensor *mask, gt_tensor *seq_ids, gt_tensor tokens, gt_tensor offsets,
                  const gt_window_format *format, const gt_options *options);

/* gt_windows for a model of pairs, such as a question and a passage. If prefixes and prefix_offsets are not
 * NULL, the format has no prefix, and document d has the integers prefixes[prefix_offsets[d]:prefix_offsets[d
 * + 1]] for one. If type_ids is not NULL it gets a table like mask, which is 0 on the prefix too. */
gt_err gt_pair_windows(gt_tensor *ids, gt_tensor *mask, gt_tensor *seq_ids, gt_tensor *type_ids,
                       gt_tensor tokens, gt_tensor offsets, gt_tensor prefixes, gt_tensor prefix_offsets,
                       const gt_window_format *format, const gt_options *options);

/* What gt_unwindow gives for a token that is in several windows. */
typedef int32_t gt_overlap;
enum {
    GT_OVERLAP_MEAN,  /* the mean of its values, which are floats */
    GT_OVERLAP_MAX,   /* the largest, or NaN if any is */
    GT_OVERLAP_CENTER /* that of the first window in which it is farthest from the nearer end of the tokens */
};

/* Undoes gt_windows. x is numeric, (windows, length, ...), and each window's tokens come after skip others.
 * values has a row for each token of each document, from the first document of seq_ids to the last. The
 * int64 offsets say where each document's rows start, and where the last one's end. */
gt_err gt_unwindow(gt_tensor *values, gt_tensor *offsets, gt_tensor x, gt_tensor seq_ids, int64_t skip,
                   gt_overlap how, const gt_options *options);

/* gt_unwindow where prefixes differ in length: skips has an integer for each document. */
gt_err gt_unwindow_each(gt_tensor *values, gt_tensor *offsets, gt_tensor x, gt_tensor seq_ids,
                        gt_tensor skips, gt_overlap how, const gt_options *options);

/* How gt_pad pads. NULL, or zero in all but size, puts zeros after each item up to the longest. */
typedef struct gt_padding {
    size_t size; /* sizeof(gt_padding) */
    bool has_length;
    bool left;           /* the padding comes before each item */
    int64_t length;      /* with has_length, of every item; a longer one keeps its start */
    int64_t multiple_of; /* without has_length, what the longest is rounded up to */
    const void *fill;    /* one element of the values' type in host memory, or for strings a C string */
} gt_padding;

/* Gives each item i, the rows values[offsets[i]:offsets[i + 1]], the same length. padded is (items, length,
 * ...), and the bools of mask, (items, length), are false on the padding. */
gt_err gt_pad(gt_tensor *padded, gt_tensor *mask, gt_tensor values, gt_tensor offsets,
              const gt_padding *padding, const gt_options *options);

/* Undoes gt_pad: values gets the rows of each item whose entry in mask is not 0, and the int64 offsets where
 * each item starts and the last one ends. Padding may be on either side; a hole gives GT_ERR_VALUE. */
gt_err gt_unpad(gt_tensor *values, gt_tensor *offsets, gt_tensor padded, gt_tensor mask,
                const gt_options *options);

/* Plans batches with little padding, for a 2-D mask that is 0 on padding and padded on the right. order gets
 * its rows, longest first. table gets (start, stop, width) for each batch, whose rows are order[start:stop].
 * Both are int64 and on the CPU. A batch has at most max_rows rows, and rows times width is at most
 * max_tokens unless it has one. Widths are rounded up to multiple_of, as far as the mask's width allows. A 0
 * gives the default: 2048 tokens, any number of rows, no rounding. */
gt_err gt_batches(gt_tensor *order, gt_tensor *table, gt_tensor mask, int64_t max_tokens, int64_t max_rows,
                  int64_t multiple_of, const gt_options *options);

/* One of the batches of gt_batches. */
typedef struct gt_batch {
    size_t size;    /* sizeof(gt_batch) */
    gt_tensor rows; /* its slice of order */
    int64_t width;
    int64_t mask_rows, mask_width; /* the shape of the whole mask */
} gt_batch;

/* Gives a batch's rows of x, which has a row for each of the mask's. If axis 1 of x is as long as the mask's,
 * it is cut to the batch's width. */
gt_err gt_batch_take(gt_tensor *result, const gt_batch *batch, gt_tensor x, const gt_options *options);

/* Writes part, a model's result for a batch, to that batch's rows of *joined. If *joined is NULL, it first
 * gets a new tensor of zeros with a row for each of the mask's. With per_token, part is (rows, width, ...),
 * and axis 1 of *joined is as long as the mask's. */
gt_err gt_batch_put(gt_tensor *joined, const gt_batch *batch, gt_tensor part, bool per_token,
                    const gt_options *options);

/* ---- Element-wise arithmetic ---- */

enum { GT_OPERAND_TENSOR, GT_OPERAND_BOOL, GT_OPERAND_INT, GT_OPERAND_UINT, GT_OPERAND_FLOAT };

/* A tensor or a number, for gt_evaluate. Make one with the functions below. A number has no type of its own:
 * it takes that of the tensors beside it, unless it is a float beside integers, which gives GT_FLOAT64, or
 * an integer beside bools, which gives GT_INT64. An integer that does not fit gives GT_ERR_OVERFLOW. */
typedef struct gt_operand {
    size_t size;  /* sizeof(gt_operand) */
    int32_t kind; /* one of GT_OPERAND_*, which says which member is read */
    union {
        gt_tensor tensor;
        bool truth;
        int64_t integer;
        uint64_t natural;
        double real;
    } as;
} gt_operand;

#define GT_OPERAND_MAKER(name, type, operand_kind, member)                                                   \
    static inline gt_operand name(type value) {                                                              \
        gt_operand operand = {sizeof(gt_operand), operand_kind, {NULL}};                                     \
        operand.as.member = value;                                                                           \
        return operand;                                                                                      \
    }

/* Each gives its one argument as a gt_operand, such as gt_operand_float(0.5). The operand owns nothing. */
GT_OPERAND_MAKER(gt_operand_tensor, gt_tensor, GT_OPERAND_TENSOR, tensor)
GT_OPERAND_MAKER(gt_operand_bool, bool, GT_OPERAND_BOOL, truth)
GT_OPERAND_MAKER(gt_operand_int, int64_t, GT_OPERAND_INT, integer)
GT_OPERAND_MAKER(gt_operand_uint, uint64_t, GT_OPERAND_UINT, natural)
GT_OPERAND_MAKER(gt_operand_float, double, GT_OPERAND_FLOAT, real)
#undef GT_OPERAND_MAKER

/* Computes an element-wise function of count operands, with NumPy 2's broadcasting and result types. The
 * result is on the GPU that any operand is on. options->out may be an operand, which then changes in place.
 *
 * expression is the name of a function:
 *
 * - Of one: negative positive abs bitwise_invert logical_not isnan isfinite exp log log1p sqrt tanh sigmoid
 *   round floor ceil.
 * - Of two: add subtract multiply divide floor_divide remainder pow maximum minimum equal not_equal less
 *   less_equal greater greater_equal bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor
 *   clip_min clip_max.
 * - Of three: where clip.
 *
 * Or it is nested calls of them, on the operands x0, x1 and so on, numbers, true and false, and names that
 * come before:
 *
 *   "y = divide(astype(x0, float32), 255); where(greater(y, x1), y, 0)"
 *
 * That runs in one pass with no temporaries, and gives the bits that the separate calls would. Its compiled
 * form is kept, so pass a number that varies as an operand. GT_ERR_VALUE for more than 16 tensors, 64 numbers
 * or 256 steps. */
gt_err gt_evaluate(gt_tensor *result, const char *expression, int count, const gt_operand *operands,
                   const gt_options *options);

/* ---- Groups of rows ----
 * Segments in any order, which are checked once. A function that takes them neither checks nor waits for a
 * GPU. */

/* Set size before a function fills in the rest: gt_groups groups = {sizeof groups}. The tensors are on the
 * device of the one that they were made from, where the data must be too. They are only to be read. */
typedef struct gt_groups {
    size_t size;
    /* int64s. Group i is the rows order[offsets[i]] to order[offsets[i + 1] - 1]. order is empty if the rows
     * lie in that order already. */
    gt_tensor offsets, order;
    gt_tensor keys; /* of each group, from gt_groups_by_key; otherwise NULL */
    int64_t rows;   /* that the data must have */
} gt_groups;

/* In place of a count: the highest id plus one. */
#define GT_JUST_ENOUGH INT64_MIN

/* Makes count groups, of which group i is the rows whose id is i. The ids may come in any order, and a
 * negative one leaves its row out. GT_ERR_INDEX if one is not below count. */
gt_err gt_groups_by_id(gt_groups *groups, gt_tensor ids, int64_t count, const gt_options *options);

/* Makes a group of the rows of each distinct integer key, from the lowest key up. */
gt_err gt_groups_by_key(gt_groups *groups, gt_tensor keys, const gt_options *options);

/* Makes group i the rows from offsets[i] up to offsets[i + 1]. The offsets never decrease. Rows before the
 * first are left out, and the last is the number of rows. */
gt_err gt_groups_by_offsets(gt_groups *groups, gt_tensor offsets, const gt_options *options);

/* Makes each group of the next lengths[i] rows. */
gt_err gt_groups_by_length(gt_groups *groups, gt_tensor lengths, const gt_options *options);

/* Deletes the handles in groups, and sets them to NULL. */
gt_err gt_groups_delete(gt_groups *groups);

/* gt_reduce_max of each group of x's rows. fill, unless it is NULL, is a tensor of one element: the result of
 * a group with no rows. */
gt_err gt_reduce_max_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                            const gt_options *options);

/* gt_reduce_min of each group, with fill as in gt_reduce_max_groups. */
gt_err gt_reduce_min_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                            const gt_options *options);

/* gt_reduce_sum of each group, with fill as in gt_reduce_max_groups. */
gt_err gt_reduce_sum_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                            const gt_options *options);

/* gt_reduce_mean of each group, with fill as in gt_reduce_max_groups. */
gt_err gt_reduce_mean_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                             const gt_options *options);

/* gt_reduce_argmax of each group, with fill as in gt_reduce_max_groups. It gives rows of x as it lies. */
gt_err gt_reduce_argmax_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                               const gt_options *options);

/* gt_reduce_argmin of each group, with fill as in gt_reduce_max_groups. It gives rows of x as it lies. */
gt_err gt_reduce_argmin_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,
                               const gt_options *options);

/* gt_detect_as of each group, with probs of the given float type. The threshold is value, or if values is not
 * NULL, one for each column of logits. */
gt_err gt_detect_groups(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, const gt_groups *groups,
                        double value, gt_tensor values, gt_dtype type, const gt_options *options);

/* Gives the softmax of floats over the rows of each group, column by column, in the shape of x. Rows that are
 * left out get 0. */
gt_err gt_segment_softmax(gt_tensor *result, gt_tensor x, const gt_groups *groups, const gt_options *options);

/* Gives the k largest values in each group of a 1-D x, ordered as by gt_topk, and their int64 rows. Both have
 * shape (groups, k). A short group is padded with the type's lowest value and -1. */
gt_err gt_segment_topk(gt_tensor *values, gt_tensor *rows, gt_tensor x, const gt_groups *groups, int64_t k,
                       const gt_options *options);

/* ---- Along axes ----
 * A negative axis counts from the end, and one that does not exist gives GT_ERR_AXIS. */

/* In place of an axis, where a function allows it: take each tensor as one vector, in row-major order. */
#define GT_NO_AXIS INT32_MIN

/* Adds up x along count axes, or along all if axes is NULL. Those axes are dropped, or with keep_dims get
 * length 1. Integers and bools sum as int64, or as uint64 if they are unsigned. The sum of nothing is 0. */
gt_err gt_sum(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
              const gt_options *options);

/* Averages x along the axes, which are as in gt_sum. Integers and bools give float64, and nothing gives NaN.
 */
gt_err gt_mean(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
               const gt_options *options);

/* Gives the largest of x along the axes, which are as in gt_sum, or NaN if any is NaN. An empty axis gives
 * GT_ERR_VALUE. */
gt_err gt_max(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
              const gt_options *options);

/* Gives the smallest of x along the axes, which are as in gt_sum, or NaN if any is NaN. An empty axis gives
 * GT_ERR_VALUE. */
gt_err gt_min(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
              const gt_options *options);

/* Gives bools: whether any element of x along the axes, which are as in gt_sum, is not 0. */
gt_err gt_any(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
              const gt_options *options);

/* Gives bools: whether no element of x along the axes, which are as in gt_sum, is 0. */
gt_err gt_all(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,
              const gt_options *options);

/* Gives the int64 position of the first maximum, or the first NaN, along an axis or GT_NO_AXIS. The axis is
 * dropped, or with keep_dims gets length 1. An empty axis gives GT_ERR_VALUE. */
gt_err gt_argmax(gt_tensor *result, gt_tensor x, int axis, bool keep_dims, const gt_options *options);

/* gt_argmax for the first minimum, or the first NaN. */
gt_err gt_argmin(gt_tensor *result, gt_tensor x, int axis, bool keep_dims, const gt_options *options);

/* Gives the running sums of x along an axis, in the type that gt_sum gives. With include_initial each line
 * starts with an extra 0, so that lengths become offsets. */
gt_err gt_cumulative_sum(gt_tensor *result, gt_tensor x, int axis, bool include_initial,
                         const gt_options *options);

/* Gives x sorted along an axis or GT_NO_AXIS. Equal values keep their order, and NaNs come last in either
 * direction. */
gt_err gt_sort(gt_tensor *result, gt_tensor x, int axis, bool descending, const gt_options *options);

/* Gives the int64 positions along the axis from which gt_sort takes its values. */
gt_err gt_argsort(gt_tensor *result, gt_tensor x, int axis, bool descending, const gt_options *options);

/* Gives where the elements of x that are not 0 lie, in row-major order: an int64 table with a column for
 * each, and a row for each axis of x. It waits for a GPU to count them. */
gt_err gt_nonzero(gt_tensor *result, gt_tensor x, const gt_options *options);

/* Joins count tensors along an axis or GT_NO_AXIS. They have one type and device, and the same lengths on the
 * other axes. */
gt_err gt_concat_along(gt_tensor *result, int count, const gt_tensor *tensors, int axis,
                       const gt_options *options);

/* Joins count tensors of one shape and device along a new axis of the result, in the type that NumPy promotes
 * theirs to. */
gt_err gt_stack(gt_tensor *result, int count, const gt_tensor *tensors, int axis, const gt_options *options);

/* Makes the vector start, start + step, and so on up to but not including stop, on the device. A value that
 * an integer type cannot hold gives GT_ERR_OVERFLOW. */
gt_err gt_arange(gt_tensor *result, int64_t start, int64_t stop, int64_t step, gt_dtype type,
                 gt_device device, const gt_options *options);

/* gt_arange for bounds and a step that need not be whole. The values round as those of NumPy's arange do. */
gt_err gt_arange_float(gt_tensor *result, double start, double stop, double step, gt_dtype type,
                       gt_device device, const gt_options *options);

/* ---- Embeddings ---- */

typedef enum gt_pool_mode {
    GT_POOL_MEAN = 0,
    GT_POOL_MAX = 1, /* of each column; NaN if any token has one there */
    GT_POOL_FIRST = 2,
    GT_POOL_LAST = 3
} gt_pool_mode;

/* Makes one vector of each item's tokens. hidden is floats of shape (n, tokens, dim), mask is (n, tokens),
 * and the result is (n, dim). It comes from the tokens whose mask is not 0, and is zeros if there are none.
 * With normalize, each row is then scaled to length 1. */
gt_err gt_pool(gt_tensor *result, gt_tensor hidden, gt_tensor mask, gt_pool_mode mode, bool normalize,
               const gt_options *options);

/* Scales floats to length 1 along the last axis, however large or small they are. Zeros stay zeros. */
gt_err gt_normalize(gt_tensor *result, gt_tensor x, const gt_options *options);

typedef enum gt_metric {
    GT_METRIC_DOT = 0,
    GT_METRIC_COSINE = 1 /* 0 if either vector is all zeros */
} gt_metric;

/* Finds the k rows of corpus, (rows, dim), that score highest against each query. queries is (n, dim) or
 * (dim,), and may be on the host wherever the corpus is. The corpus is float32, float16, bfloat16 or int8.
 * Gives float32 scores and int64 rows, (n, k) or (k,), in the order of gt_topk. GT_ERR_SIZE if the corpus has
 * fewer than k rows. */
gt_err gt_search(gt_tensor *scores, gt_tensor *rows, gt_tensor queries, gt_tensor corpus, int64_t k,
                 gt_metric metric, const gt_options *options);

/* ---- Scattered tensors: one tensor over several host buffers, laid end to end ---- */

/* size bytes of host memory. */
typedef struct gt_buffer {
    void *data; /* must outlive the scattered tensor, and any tensor gathered from a single buffer */
    int64_t size;
    bool read_only;
} gt_buffer;

/* Lays a numeric tensor over count buffers, without copying them. A boundary may fall inside an element. Too
 * few bytes give GT_ERR_SIZE, and spare ones are never touched. */
gt_err gt_scattered_create(gt_scattered *s, int count, const gt_buffer *buffers, int ndims,
                           const int64_t *dims, gt_dtype type);

/* Gives up the handle. Tensors that were gathered from it stay valid. */
gt_err gt_scattered_delete(gt_scattered s);

/* Gives the size of the tensor, which may be less than that of its buffers. */
gt_err gt_scattered_get_num_bytes(int64_t *bytes, gt_scattered s);

/* Gives the number of buffers, empty and spare ones included. */
gt_err gt_scattered_get_num_buffers(int *count, gt_scattered s);

/* Gives the elements as one compact host tensor. With a single aligned buffer, that is the buffer's own
 * memory. Otherwise it is the staging copy, which s makes on first use and keeps; sync refreshes it from the
 * buffers. */
gt_err gt_scattered_gather(gt_tensor *result, gt_scattered s, bool sync, const gt_options *options);

/* Writes the staging copy that gt_scattered_gather made back into the buffers, and says whether there is
 * one. */
gt_err gt_scattered_flush(bool *flushed, gt_scattered s);

/* Writes the elements of data, which has s's type and may be on any device, into the buffers and any staging
 * copy. Fewer elements leave the rest as it is, and too many give GT_ERR_SIZE. */
gt_err gt_scattered_set(gt_scattered s, gt_tensor data, const gt_options *options);

/* Gives a new tensor on the device, with a copy of the elements. Each buffer goes straight to its place
 * there. */
gt_err gt_scattered_to(gt_tensor *result, gt_scattered s, gt_device device, const gt_options *options);

/* ---- Option structs that can grow ----
 * gt_options, gt_memory, gt_segments and gt_window_format are fixed. Each has a twin with the same fields
 * after a size, and new options are added to that. Any function takes the twin, through its _from_v2
 * function:
 *
 *   gt_options_v2 options = {.size = sizeof options, .stream = stream};
 *   gt_err error = gt_sigmoid(&y, x, gt_options_from_v2(&options));
 *
 * A field that is newer than the program counts as zero, which is always the default. One that is newer than
 * the library gives GT_ERR_VALUE unless it is zero, so that no option is ever ignored. */

typedef struct gt_options_v2 {
    size_t size;
    gt_stream stream;
    const gt_allocator *allocator;
    gt_tensor out;
} gt_options_v2;

typedef struct gt_memory_v2 {
    size_t size;
    void *data;
    int64_t byte_offset;
    gt_device device;
    gt_dtype type;
    int ndims;
    const int64_t *dims, *strides;
    gt_stream stream;
    bool read_only;
    void (*release)(void *context);
    void *context;
} gt_memory_v2;

typedef struct gt_segments_v2 {
    size_t size;
    bool has_rows, has_first_id, unchecked;
    int64_t rows, first_id;
} gt_segments_v2;

typedef struct gt_window_format_v2 {
    size_t size;
    int64_t length, overlap, pad;
    int prefix_count, suffix_count;
    const int64_t *prefix, *suffix;
} gt_window_format_v2;

/* Each gives an argument that stands for *v2 for as long as that lives, or NULL for NULL. It is only to be
 * passed to this library: do not dereference it. Nothing is copied, and there is nothing to delete. */
const gt_options *gt_options_from_v2(const gt_options_v2 *v2);
const gt_memory *gt_memory_from_v2(const gt_memory_v2 *v2);
const gt_segments *gt_segments_from_v2(const gt_segments_v2 *v2);
const gt_window_format *gt_window_format_from_v2(const gt_window_format_v2 *v2);

/* ---- Housekeeping ---- */

/* Says whether there is a driver and a GPU that the library can use. If not, gt_last_error says why. */
gt_err gt_cuda_available(bool *available);

/* Gives the number of GPUs, which is 0 where there is no driver. */
gt_err gt_cuda_device_count(int *count);

/* Waits for all our queued work, and runs the release and deallocate callbacks that were waiting for it. It
 * needs no GPU. */
gt_err gt_synchronize(void);

/* Counts the bytes that the library has allocated on a device: those in use, and those kept for reuse. Your
 * own memory and strings are not counted. */
gt_err gt_memory_stats(int64_t *live_bytes, int64_t *cached_bytes, gt_device device);

/* Returns the memory that is kept for reuse, on every device, to the system. It waits for the GPUs. */
gt_err gt_empty_cache(void);

/* Bounds the freed memory that a device keeps for reuse, and returns what is over that to the system. */
gt_err gt_set_cache_limit(int64_t bytes, gt_device device);

/* Gives the most threads that one CPU operation uses. It starts as the number of cores that the process may
 * use. */
gt_err gt_get_num_threads(int *threads);

/* Sets the most threads that one CPU operation uses, which is at least 1. Results do not depend on it. */
gt_err gt_set_num_threads(int threads);

#ifdef __cplusplus
}
#endif

#endif
