/* The functions of gotensor.h that make, describe and exchange tensors. */

#include "sized.h"

static gt_err check_known(gt_dtype type) {
    if (type < GT_FLOAT32 || type > GT_BFLOAT16) return gt_fail(GT_ERR_TYPE, "%d is not a gt_dtype", type);
    int threads;
    return gt_get_num_threads(&threads); /* any call waits for Go to start, and so to fill in the dtypes */
}

gt_err gt_dtype_get_name(const char **name, gt_dtype type) {
    GT_REQUIRE(name);
    GT_TRY(check_known(type));
    *name = gt_runtime_v1.dtypes[type].name;
    return GT_ERR_NONE;
}

gt_err gt_dtype_get_size(int64_t *bytes, gt_dtype type) {
    GT_REQUIRE(bytes);
    GT_TRY(check_known(type));
    if (type == GT_STRING) return gt_fail(GT_ERR_TYPE, "strings have no fixed size");
    *bytes = gt_runtime_v1.dtypes[type].size;
    return GT_ERR_NONE;
}

/* The owner is told only about an import that succeeded. */
static gt_err finish_import(gt_err error, gt_record *owner, void (*release)(void *), void *context) {
    if (error == GT_ERR_NONE) {
        owner->release = release;
        owner->context = context;
    }
    gt_release_now(owner);
    return error;
}

gt_err gt_tensor_wrap(gt_tensor *t, const gt_memory *memory) {
    GT_REQUIRE(memory);
    READ_EITHER(gt_memory, given, memory);
    gt_record *owner = gt_runtime_v1.new_record();
    if (!owner) return gt_fail(GT_ERR_MEMORY, "wrap: out of host memory");
    uintptr_t first = given.data ? (uintptr_t)given.data + given.byte_offset : 0;
    gt_err error =
        RUN("wrap", GIVES(t), NULL, POINTER(owner), INT((uintptr_t)given.stream), INT(given.read_only),
            INT(false), INT(first), INT(given.type), INTS(given.ndims, given.dims),
            OPTIONAL(given.strides, INTS(given.ndims, given.strides)), INT(given.device));
    return finish_import(error, owner, given.release, given.context);
}

gt_err gt_tensor_create(gt_tensor *t, void *data, int ndims, const int64_t *dims, const int64_t *strides,
                        gt_dtype type) {
    gt_memory memory = {.data = data, .type = type, .ndims = ndims, .dims = dims, .strides = strides};
    return gt_tensor_wrap(t, &memory);
}

static gt_err from_dlpack(gt_tensor *t, void *source, bool versioned, gt_stream stream) {
    GT_REQUIRE(source);
    gt_record *owner = gt_runtime_v1.new_record();
    if (!owner) return gt_fail(GT_ERR_MEMORY, "from_dlpack: out of host memory");
    gt_err error = RUN("from_dlpack", GIVES(t), NULL, POINTER(owner), INT((uintptr_t)stream), INT(false),
                       INT(true), POINTER(source), INT(versioned));
    return finish_import(error, owner, versioned ? gt_delete_dlpack : gt_delete_legacy_dlpack, source);
}

gt_err gt_tensor_from_dlpack(gt_tensor *t, DLManagedTensorVersioned *source, gt_stream stream) {
    return from_dlpack(t, source, true, stream);
}

gt_err gt_tensor_from_dlpack_legacy(gt_tensor *t, DLManagedTensor *source, gt_stream stream) {
    return from_dlpack(t, source, false, stream);
}

static gt_err to_dlpack(void *result, gt_tensor t, bool versioned, gt_stream stream) {
    GT_REQUIRE(result);
    gt_tensor prepared;
    const gt_array *array;
    GT_TRY(RUN("to_dlpack", GIVES(&prepared), NULL, TENSOR(t), INT(GT_FOR_C_PROGRAM), INT(versioned),
               INT((uintptr_t)stream), /* dl_device */ NONE, /* copy */ INT(false)));
    GT_TRY(gt_pin(&array, prepared, false));
    void *exported = gt_export_dlpack(array, versioned, false);
    gt_unpin(array);
    (void)gt_tensor_delete(prepared);
    if (!exported) return gt_fail(GT_ERR_MEMORY, "to_dlpack: out of host memory");
    memcpy(result, &exported, sizeof exported);
    return GT_ERR_NONE;
}

gt_err gt_tensor_to_dlpack(DLManagedTensorVersioned **result, gt_tensor t, gt_stream stream) {
    return to_dlpack(result, t, true, stream);
}

gt_err gt_tensor_to_dlpack_legacy(DLManagedTensor **result, gt_tensor t, gt_stream stream) {
    return to_dlpack(result, t, false, stream);
}

gt_err gt_tensor_empty(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options) {
    return RUN("empty", GIVES(t), options, INTS(ndims, dims), INT(type), named("device", INT(device)));
}

gt_err gt_tensor_zeros(gt_tensor *t, int ndims, const int64_t *dims, gt_dtype type, gt_device device,
                       const gt_options *options) {
    return RUN("zeros", GIVES(t), options, INTS(ndims, dims), INT(type), named("device", INT(device)));
}

gt_err gt_tensor_full(gt_tensor *t, int ndims, const int64_t *dims, const void *value, gt_dtype type,
                      gt_device device, const gt_options *options) {
    GT_REQUIRE(value);
    gt_tensor scalar;
    GT_TRY(gt_tensor_create(&scalar, (void *)value, 0, NULL, NULL, type));
    gt_err error = RUN("full", GIVES(t), options, TENSOR(scalar), INTS(ndims, dims), INT(type), INT(device));
    (void)gt_tensor_delete(scalar);
    return error;
}

gt_err gt_tensor_delete(gt_tensor t) { return gt_delete_handle(t, false); }

static gt_err check_axis(const gt_array *array, int axis) {
    if (axis >= 0 && axis < array->ndim) return GT_ERR_NONE;
    return gt_fail(GT_ERR_SIZE, "axis is %d, and needs 0 <= axis < %d", axis, array->ndim);
}

static gt_err check_numeric(const gt_array *array) {
    if (array->dtype != GT_STRING) return GT_ERR_NONE;
    return gt_fail(GT_ERR_TYPE, "the tensor holds strings, which gt_tensor_get_string reads");
}

static gt_err check_dtype(const gt_array *array, gt_dtype type) {
    if (array->dtype == type) return GT_ERR_NONE;
    return gt_fail(GT_ERR_TYPE, "the tensor holds %s, not %s", gt_runtime_v1.dtypes[array->dtype].name,
                   gt_runtime_v1.dtypes[type].name);
}

/* The body of an accessor: stores value, an expression of `array`, if the check passes. */
#define GET(place, check, value)                                                                             \
    GT_REQUIRE(place);                                                                                       \
    const gt_array *array;                                                                                   \
    GT_TRY(gt_pin(&array, t, false));                                                                        \
    gt_err error = (check);                                                                                  \
    if (error == GT_ERR_NONE) *place = (value);                                                              \
    gt_unpin(array);                                                                                         \
    return error

gt_err gt_tensor_get_type(gt_dtype *type, gt_tensor t) { GET(type, GT_ERR_NONE, array->dtype); }

gt_err gt_tensor_get_device(gt_device *device, gt_tensor t) { GET(device, GT_ERR_NONE, array->device); }

gt_err gt_tensor_get_num_dims(int *ndims, gt_tensor t) { GET(ndims, GT_ERR_NONE, array->ndim); }

gt_err gt_tensor_get_num_elements(int64_t *count, gt_tensor t) {
    GET(count, GT_ERR_NONE, gt_array_count(array));
}

gt_err gt_tensor_get_num_bytes(int64_t *bytes, gt_tensor t) {
    GET(bytes, check_numeric(array), gt_array_count(array) * gt_runtime_v1.dtypes[array->dtype].size);
}

gt_err gt_tensor_get_dim(int64_t *length, gt_tensor t, int axis) {
    GET(length, check_axis(array, axis), gt_shape(array)[axis]);
}

gt_err gt_tensor_get_stride(int64_t *stride, gt_tensor t, int axis) {
    GET(stride, check_axis(array, axis), gt_strides(array)[axis]);
}

gt_err gt_tensor_is_read_only(bool *read_only, gt_tensor t) { GET(read_only, GT_ERR_NONE, array->read_only); }

gt_err gt_tensor_get_data(void **data, gt_tensor t) { GET(data, check_numeric(array), (void *)array->data); }

#define TYPED_ACCESSOR(name, element, type)                                                                  \
    gt_err gt_tensor_get_##name(element **data, gt_tensor t) {                                               \
        GET(data, check_dtype(array, type), (element *)array->data);                                         \
    }

TYPED_ACCESSOR(bool, bool, GT_BOOL)
TYPED_ACCESSOR(int8, int8_t, GT_INT8)
TYPED_ACCESSOR(int16, int16_t, GT_INT16)
TYPED_ACCESSOR(int32, int32_t, GT_INT32)
TYPED_ACCESSOR(int64, int64_t, GT_INT64)
TYPED_ACCESSOR(uint8, uint8_t, GT_UINT8)
TYPED_ACCESSOR(uint16, uint16_t, GT_UINT16)
TYPED_ACCESSOR(uint32, uint32_t, GT_UINT32)
TYPED_ACCESSOR(uint64, uint64_t, GT_UINT64)
TYPED_ACCESSOR(float16, uint16_t, GT_FLOAT16)
TYPED_ACCESSOR(bfloat16, uint16_t, GT_BFLOAT16)
TYPED_ACCESSOR(float32, float, GT_FLOAT32)
TYPED_ACCESSOR(float64, double, GT_FLOAT64)

gt_err gt_tensor_is_compact(bool *compact, gt_tensor t) {
    GT_REQUIRE(compact);
    int64_t answer;
    GT_TRY(RUN("is_compact", GIVES(&answer), NULL, TENSOR(t)));
    *compact = answer;
    return GT_ERR_NONE;
}

gt_err gt_tensor_get_stream(gt_stream *stream, gt_tensor t) {
    GT_REQUIRE(stream);
    int64_t handle;
    GT_TRY(RUN("stream", GIVES(&handle), NULL, TENSOR(t)));
    *stream = (gt_stream)handle;
    return GT_ERR_NONE;
}

gt_err gt_tensor_share(gt_tensor t, gt_stream stream) {
    return RUN("share", GIVES_NOTHING, NULL, TENSOR(t), INT((uintptr_t)stream));
}

gt_err gt_tensor_wait(gt_tensor t) { return RUN("wait", GIVES_NOTHING, NULL, TENSOR(t)); }

gt_err gt_tensor_create_strings(gt_tensor *t, const char *const *strings, const int64_t *lengths, int ndims,
                                const int64_t *dims) {
    return RUN("create_strings", GIVES(t), NULL, POINTER(strings), POINTER(lengths), INTS(ndims, dims));
}

gt_err gt_tensor_get_string(char *buffer, int64_t capacity, int64_t *length, gt_tensor t, int64_t index) {
    return RUN("get_string", GIVES(length), NULL, TENSOR(t), INT(index), POINTER(buffer), INT(capacity));
}

gt_err gt_tensor_set_string(gt_tensor t, int64_t index, const char *text, int64_t length) {
    return RUN("set_string", GIVES_NOTHING, NULL, TENSOR(t), INT(index), POINTER(text), INT(length));
}
