/* The functions of gotensor.h that make a gt_groups, or take one. */
#include "sized.h"

#define READ_GROUPS READ_SIZED(gt_groups, given, groups, rows)

/* Writes as much of ours as the program's struct has room for. */
static void write_groups(gt_groups *theirs, gt_groups ours) {
    ours.size = theirs->size;
    memcpy(theirs, &ours, ours.size < sizeof ours ? ours.size : sizeof ours);
}

static gt_err make_groups(const char *operation, gt_groups *groups, gt_tensor source, gt_value count,
                          bool has_keys, const gt_options *options) {
    READ_GROUPS;
    gt_groups made = {0};
    gt_outputs outputs = GIVES(&made.offsets, &made.order, &made.rows, &made.keys);
    outputs.count -= !has_keys;
    GT_TRY(RUN(operation, outputs, options, TENSOR(source), named("count", count)));
    write_groups(groups, made);
    return GT_ERR_NONE;
}

gt_err gt_groups_by_id(gt_groups *groups, gt_tensor ids, int64_t count, const gt_options *options) {
    return make_groups("segments_by_id", groups, ids, OPTIONAL(count != GT_JUST_ENOUGH, INT(count)), false,
                       options);
}

gt_err gt_groups_by_key(gt_groups *groups, gt_tensor keys, const gt_options *options) {
    return make_groups("segments_by_key", groups, keys, NONE, true, options);
}

gt_err gt_groups_by_offsets(gt_groups *groups, gt_tensor offsets, const gt_options *options) {
    return make_groups("segments_by_offsets", groups, offsets, NONE, false, options);
}

gt_err gt_groups_by_length(gt_groups *groups, gt_tensor lengths, const gt_options *options) {
    return make_groups("segments_by_length", groups, lengths, NONE, false, options);
}

gt_err gt_groups_delete(gt_groups *groups) {
    READ_GROUPS;
    GT_TRY(gt_tensor_delete(given.offsets));
    GT_TRY(gt_tensor_delete(given.order));
    if (given.keys) GT_TRY(gt_tensor_delete(given.keys));
    write_groups(groups, (gt_groups){0});
    return GT_ERR_NONE;
}

/* The last arguments are those that follow x, from its absent seq_ids on. */
#define RUN_BY_GROUPS(operation, x, outputs, ...)                                                            \
    READ_GROUPS;                                                                                             \
    return RUN(operation, outputs, options, TENSOR(given.offsets), TENSOR(given.order), TENSOR(x),           \
               __VA_ARGS__, named("segments", INT(given.rows)))

#define REDUCTION(name)                                                                                      \
    gt_err gt_##name##_groups(gt_tensor *result, gt_tensor x, const gt_groups *groups, gt_tensor fill,       \
                              const gt_options *options) {                                                   \
        RUN_BY_GROUPS(#name, x, GIVES(result), NONE, named("fill", OPTIONAL(fill, TENSOR(fill))));           \
    }

REDUCTION(reduce_max)
REDUCTION(reduce_min)
REDUCTION(reduce_sum)
REDUCTION(reduce_mean)
REDUCTION(reduce_argmax)
REDUCTION(reduce_argmin)

gt_err gt_detect_groups(gt_tensor *probs, gt_tensor *keep, gt_tensor logits, const gt_groups *groups,
                        double value, gt_tensor values, gt_dtype type, const gt_options *options) {
    RUN_BY_GROUPS("detect", logits, GIVES(probs, keep), NONE, values ? TENSOR(values) : FLOAT(value),
                  named("dtype", INT(type)));
}

gt_err gt_segment_softmax(gt_tensor *result, gt_tensor x, const gt_groups *groups,
                          const gt_options *options) {
    RUN_BY_GROUPS("segment_softmax", x, GIVES(result), NONE);
}

gt_err gt_segment_topk(gt_tensor *values, gt_tensor *rows, gt_tensor x, const gt_groups *groups, int64_t k,
                       const gt_options *options) {
    RUN_BY_GROUPS("segment_topk", x, GIVES(values, rows), NONE, INT(k));
}
