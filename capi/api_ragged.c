/* The functions of gotensor.h that lead from a tokenizer to a model and back. */
#include "sized.h"

#define UNLESS_ZERO(number) OPTIONAL(number, INT(number))

gt_err gt_unpad(gt_tensor *values, gt_tensor *offsets, gt_tensor padded, gt_tensor mask,
                const gt_options *options) {
    return RUN("unpad", GIVES(values, offsets), options, TENSOR(padded), TENSOR(mask));
}

gt_err gt_pad(gt_tensor *padded, gt_tensor *mask, gt_tensor values, gt_tensor offsets,
              const gt_padding *padding, const gt_options *options) {
    const gt_padding usual = {.size = sizeof usual};
    if (!padding) padding = &usual;
    READ_SIZED(gt_padding, given, padding, fill);
    gt_tensor fill = NULL;
    if (given.fill) GT_TRY(gt_element_of(&fill, values, given.fill));
    gt_err error = RUN("pad", GIVES(padded, mask), options, TENSOR(values), TENSOR(offsets),
                       OPTIONAL(given.has_length, INT(given.length)), UNLESS_ZERO(given.multiple_of),
                       INT(given.left), named("fill", OPTIONAL(fill, TENSOR(fill))));
    if (fill) (void)gt_tensor_delete(fill);
    return error;
}

gt_err gt_windows(gt_tensor *ids, gt_tensor *mask, gt_tensor *seq_ids, gt_tensor tokens, gt_tensor offsets,
                  const gt_window_format *format, const gt_options *options) {
    GT_REQUIRE(format);
    return gt_pair_windows(ids, mask, seq_ids, NULL, tokens, offsets, NULL, NULL, format, options);
}

gt_err gt_pair_windows(gt_tensor *ids, gt_tensor *mask, gt_tensor *seq_ids, gt_tensor *type_ids,
                       gt_tensor tokens, gt_tensor offsets, gt_tensor prefixes, gt_tensor prefix_offsets,
                       const gt_window_format *format, const gt_options *options) {
    GT_REQUIRE(format);
    READ_EITHER(gt_window_format, given, format);
    return RUN("windows", type_ids ? GIVES(ids, mask, seq_ids, type_ids) : GIVES(ids, mask, seq_ids), options,
               TENSOR(tokens), TENSOR(offsets), OPTIONAL(prefixes, TENSOR(prefixes)),
               OPTIONAL(prefix_offsets, TENSOR(prefix_offsets)), INT(given.length), INT(given.overlap),
               INT(given.pad), INTS(given.prefix_count, given.prefix), INTS(given.suffix_count, given.suffix),
               INT(type_ids != NULL));
}

gt_err gt_unwindow(gt_tensor *values, gt_tensor *offsets, gt_tensor x, gt_tensor seq_ids, int64_t skip,
                   gt_overlap how, const gt_options *options) {
    return RUN("unwindow", GIVES(values, offsets), options, TENSOR(x), TENSOR(seq_ids), INT(skip), INT(how));
}

gt_err gt_unwindow_each(gt_tensor *values, gt_tensor *offsets, gt_tensor x, gt_tensor seq_ids,
                        gt_tensor skips, gt_overlap how, const gt_options *options) {
    return RUN("unwindow", GIVES(values, offsets), options, TENSOR(x), TENSOR(seq_ids), TENSOR(skips),
               INT(how));
}

gt_err gt_batches(gt_tensor *order, gt_tensor *table, gt_tensor mask, int64_t max_tokens, int64_t max_rows,
                  int64_t multiple_of, const gt_options *options) {
    int64_t mask_width;
    return RUN("batches", GIVES(order, table, &mask_width), options, TENSOR(mask), UNLESS_ZERO(max_tokens),
               UNLESS_ZERO(max_rows), UNLESS_ZERO(multiple_of));
}

#define BATCH(batch) TENSOR(batch.rows), INT(batch.width), INT(batch.mask_rows), INT(batch.mask_width)

gt_err gt_batch_take(gt_tensor *result, const gt_batch *batch, gt_tensor x, const gt_options *options) {
    READ_SIZED(gt_batch, given, batch, mask_width);
    return RUN("batch_take", GIVES(result), options, TENSOR(x), BATCH(given));
}

gt_err gt_batch_put(gt_tensor *joined, const gt_batch *batch, gt_tensor part, bool per_token,
                    const gt_options *options) {
    GT_REQUIRE(joined);
    READ_SIZED(gt_batch, given, batch, mask_width);
    return RUN("batch_put", *joined ? GIVES_NOTHING : GIVES(joined), options,
               OPTIONAL(*joined, TENSOR(*joined)), TENSOR(part), BATCH(given), INT(per_token));
}
