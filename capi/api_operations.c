/* The functions of gotensor.h that only name an operation and its arguments. */
#include "sized.h"

gt_err gt_tensor_index(gt_tensor *view, gt_tensor t, int count, const gt_selector *selectors) {
    return RUN("index", GIVES(view), NULL, TENSOR(t), INTS(4 * (int64_t)count, selectors));
}

gt_err gt_tensor_slice(gt_tensor *view, gt_tensor t, int ndims, const int64_t *start, const int64_t *stop) {
    return RUN("slice", GIVES(view), NULL, TENSOR(t), INTS(ndims, start), INTS(ndims, stop));
}

gt_err gt_tensor_permute(gt_tensor *view, gt_tensor t, int ndims, const int64_t *axes) {
    return RUN("permute", GIVES(view), NULL, TENSOR(t), INTS(ndims, axes));
}

gt_err gt_tensor_reshape(gt_tensor *result, gt_tensor t, int ndims, const int64_t *dims,
                         const gt_options *options) {
    const int copy_if_needed = 0;
    return RUN("reshape", GIVES(result), options, TENSOR(t), INTS(ndims, dims), INT(copy_if_needed));
}

gt_err gt_tensor_copy(gt_tensor *result, gt_tensor t, const gt_options *options) {
    return RUN("copy", GIVES(result), options, TENSOR(t));
}

gt_err gt_tensor_astype(gt_tensor *result, gt_tensor t, gt_dtype type, const gt_options *options) {
    return RUN("astype", GIVES(result), options, TENSOR(t), INT(type));
}

gt_err gt_tensor_to(gt_tensor *result, gt_tensor t, gt_device device, const gt_options *options) {
    return RUN("to", GIVES(result), options, TENSOR(t), INT(device));
}

gt_err gt_tensor_assign(gt_tensor t, gt_tensor value, const gt_options *options) {
    return RUN("assign", GIVES_NOTHING, options, TENSOR(t), TENSOR(value));
}

#define UNARY(name)                                                                                          \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, const gt_options *options) {                            \
        return RUN(#name, GIVES(result), options, TENSOR(x));                                                \
    }

UNARY(sigmoid)
UNARY(softmax)
UNARY(transpose)
UNARY(row_ranges)

#define ROW_PICKER(name)                                                                                     \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, gt_tensor picks, const gt_options *options) {           \
        return RUN(#name, GIVES(result), options, TENSOR(x), TENSOR(picks));                                 \
    }

ROW_PICKER(copy_rows)
ROW_PICKER(filter_rows)
ROW_PICKER(take_rows)

gt_err gt_element_of(gt_tensor *element, gt_tensor x, const void *value) {
    gt_dtype type;
    GT_TRY(gt_tensor_get_type(&type, x));
    return type == GT_STRING ? gt_tensor_create_strings(element, &(const char *){value}, NULL, 0, NULL)
                             : gt_tensor_create(element, (void *)value, 0, NULL, NULL, type);
}

static gt_err pick_or_fill(const char *operation, gt_tensor *result, gt_tensor x, gt_tensor picks,
                           gt_value rows, const void *fill, const gt_options *options) {
    if (!fill) return gt_fail(GT_ERR_VALUE, "%s: fill is NULL", operation);
    gt_tensor value;
    GT_TRY(gt_element_of(&value, x, fill));
    gt_err error = RUN(operation, GIVES(result), options, TENSOR(x), TENSOR(picks), named("rows", rows),
                       named("fill", TENSOR(value)));
    (void)gt_tensor_delete(value);
    return error;
}

gt_err gt_filter_rows_fill(gt_tensor *result, gt_tensor x, gt_tensor mask, int64_t size, const void *fill,
                           const gt_options *options) {
    return pick_or_fill("filter_rows", result, x, mask, INT(size), fill, options);
}

gt_err gt_take_rows_fill(gt_tensor *result, gt_tensor x, gt_tensor indices, const void *fill,
                         const gt_options *options) {
    return pick_or_fill("take_rows", result, x, indices, NONE, fill, options);
}

#define SEGMENTS(s)                                                                                          \
    named("rows", OPTIONAL(s.has_rows, INT(s.rows))),                                                        \
        named("first_id", OPTIONAL(s.has_first_id, INT(s.first_id))),                                        \
        named("check", OPTIONAL(s.unchecked, INT(false)))

#define REDUCTION(name)                                                                                      \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, gt_tensor seq_ids, const gt_segments *segments,         \
                     const gt_options *options) {                                                            \
        READ_EITHER(gt_segments, given, segments);                                                           \
        return RUN(#name, GIVES(result), options, TENSOR(x), TENSOR(seq_ids), SEGMENTS(given));              \
    }

REDUCTION(reduce_max)
REDUCTION(reduce_min)
REDUCTION(reduce_sum)
REDUCTION(reduce_mean)
REDUCTION(reduce_argmax)
REDUCTION(reduce_argmin)

static gt_err detect(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                     gt_value threshold, gt_value type, const gt_segments *segments,
                     const gt_options *options) {
    READ_EITHER(gt_segments, given, segments);
    return RUN("detect", GIVES(probs, keep), options, TENSOR(logits), OPTIONAL(seq_ids, TENSOR(seq_ids)),
               threshold, named("dtype", type), SEGMENTS(given));
}

gt_err gt_detect(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids, double value,
                 const gt_segments *segments, const gt_options *options) {
    return detect(probs, keep, logits, seq_ids, FLOAT(value), NONE, segments, options);
}

gt_err gt_detect_each(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                      gt_tensor values, const gt_segments *segments, const gt_options *options) {
    return detect(probs, keep, logits, seq_ids, TENSOR(values), NONE, segments, options);
}

gt_err gt_detect_as(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids, double value,
                    gt_dtype type, const gt_segments *segments, const gt_options *options) {
    return detect(probs, keep, logits, seq_ids, FLOAT(value), INT(type), segments, options);
}

gt_err gt_detect_each_as(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, gt_tensor seq_ids,
                         gt_tensor values, gt_dtype type, const gt_segments *segments,
                         const gt_options *options) {
    return detect(probs, keep, logits, seq_ids, TENSOR(values), INT(type), segments, options);
}

gt_err gt_threshold(gt_tensor *result, gt_tensor x, double value, bool by_row, const gt_options *options) {
    return RUN("threshold", GIVES(result), options, TENSOR(x), FLOAT(value), named("by_row", INT(by_row)));
}

gt_err gt_threshold_each(gt_tensor *result, gt_tensor x, gt_tensor values, bool by_row,
                         const gt_options *options) {
    return RUN("threshold", GIVES(result), options, TENSOR(x), TENSOR(values), named("by_row", INT(by_row)));
}

gt_err gt_topk(gt_tensor *values, gt_tensor *indices, gt_tensor x, int64_t k, const gt_options *options) {
    return RUN("topk", GIVES(values, indices), options, TENSOR(x), INT(k));
}

gt_err gt_mean_pool(gt_tensor *result, gt_tensor hidden, gt_tensor mask, bool normalize,
                    const gt_options *options) {
    return RUN("mean_pool", GIVES(result), options, TENSOR(hidden), TENSOR(mask),
               named("normalize", INT(normalize)));
}

gt_err gt_create_seq_ids(gt_tensor *result, int64_t rows, int64_t fea_len, gt_dtype type, int64_t start,
                         gt_device device, const gt_options *options) {
    return RUN("create_seq_ids", GIVES(result), options, INT(rows), INT(fea_len), INT(type), INT(start),
               named("device", INT(device)));
}

gt_err gt_offset_seq_ids(gt_tensor ids, int64_t offset, const gt_options *options) {
    return RUN("offset_seq_ids", GIVES_NOTHING, options, TENSOR(ids), INT(offset));
}

gt_err gt_scattered_create(gt_scattered *s, int count, const gt_buffer *buffers, int ndims,
                           const int64_t *dims, gt_dtype type) {
    if (count < 0) return gt_fail(GT_ERR_SIZE, "from_buffers: count is %d, and cannot be negative", count);
    if (count > 0) GT_REQUIRE(buffers);
    gt_outputs outputs = {.count = 1, .places = {s}, .scattered = true};
    return RUN("from_c_buffers", outputs, NULL, POINTER(buffers), INT(count), INTS(ndims, dims), INT(type));
}

gt_err gt_scattered_delete(gt_scattered s) { return gt_delete_handle(s, true); }

gt_err gt_scattered_get_num_bytes(int64_t *bytes, gt_scattered s) {
    return RUN("scattered_size", GIVES(bytes), NULL, SCATTERED(s));
}

gt_err gt_scattered_get_num_buffers(int *count, gt_scattered s) {
    GT_REQUIRE(count);
    int64_t bytes, buffers;
    GT_TRY(RUN("scattered_size", GIVES(&bytes, &buffers), NULL, SCATTERED(s)));
    *count = buffers;
    return GT_ERR_NONE;
}

gt_err gt_scattered_gather(gt_tensor *result, gt_scattered s, bool sync, const gt_options *options) {
    return RUN("gather", GIVES(result), options, SCATTERED(s), INT(sync));
}

gt_err gt_scattered_flush(bool *flushed, gt_scattered s) {
    GT_REQUIRE(flushed);
    int64_t answer;
    GT_TRY(RUN("flush", GIVES(&answer), NULL, SCATTERED(s)));
    *flushed = answer;
    return GT_ERR_NONE;
}

gt_err gt_scattered_set(gt_scattered s, gt_tensor data, const gt_options *options) {
    return RUN("set", GIVES_NOTHING, options, SCATTERED(s), TENSOR(data));
}

gt_err gt_scattered_to(gt_tensor *result, gt_scattered s, gt_device device, const gt_options *options) {
    return RUN("scattered_to", GIVES(result), options, SCATTERED(s), INT(device));
}

gt_err gt_cuda_available(bool *available) {
    GT_REQUIRE(available);
    gt_err error = gt_run("require_cuda", GIVES_NOTHING, NULL, NULL, 0);
    if (error != GT_ERR_NONE && error != GT_ERR_CUDA) return error;
    *available = error == GT_ERR_NONE;
    return GT_ERR_NONE;
}

gt_err gt_cuda_device_count(int *count) {
    GT_REQUIRE(count);
    int64_t found = 0;
    gt_err error = gt_run("device_count", GIVES(&found), NULL, NULL, 0);
    if (error != GT_ERR_NONE && error != GT_ERR_CUDA) return error;
    *count = found;
    return GT_ERR_NONE;
}

gt_err gt_synchronize(void) {
    return gt_run("synchronize", (gt_outputs){.mode = GT_MODE_AFTER_RELEASES}, NULL, NULL, 0);
}

gt_err gt_empty_cache(void) {
    return gt_run("empty_cache", (gt_outputs){.mode = GT_MODE_AFTER_RELEASES}, NULL, NULL, 0);
}

gt_err gt_memory_stats(int64_t *live_bytes, int64_t *cached_bytes, gt_device device) {
    gt_outputs outputs = {.count = 2, .places = {live_bytes, cached_bytes}, .mode = GT_MODE_AFTER_RELEASES};
    return RUN("memory_stats", outputs, NULL, INT(device));
}

gt_err gt_set_cache_limit(int64_t bytes, gt_device device) {
    return RUN("set_cache_limit", (gt_outputs){.mode = GT_MODE_AFTER_RELEASES}, NULL, INT(bytes),
               INT(device));
}

gt_err gt_get_num_threads(int *threads) {
    GT_REQUIRE(threads);
    int64_t answer;
    GT_TRY(gt_run("get_num_threads", GIVES(&answer), NULL, NULL, 0));
    *threads = answer;
    return GT_ERR_NONE;
}

gt_err gt_set_num_threads(int threads) { return RUN("set_num_threads", GIVES_NOTHING, NULL, INT(threads)); }
