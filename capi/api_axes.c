/* The functions of gotensor.h that work along axes. */
#include <stdlib.h>

#include "handles.h"

#define REDUCTION(name)                                                                                      \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, int count, const int64_t *axes, bool keep_dims,         \
                     const gt_options *options) {                                                            \
        return RUN(#name, GIVES(result), options, TENSOR(x), named("keepdims", INT(keep_dims)),              \
                   named("axis", OPTIONAL(axes || count, INTS(count, axes))));                               \
    }

REDUCTION(sum)
REDUCTION(mean)
REDUCTION(max)
REDUCTION(min)
REDUCTION(any)
REDUCTION(all)

#define AXIS(axis) named("axis", OPTIONAL(axis != GT_NO_AXIS, INT(axis)))

#define SEARCH(name)                                                                                         \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, int axis, bool keep_dims, const gt_options *options) {  \
        return RUN(#name, GIVES(result), options, TENSOR(x), AXIS(axis), named("keepdims", INT(keep_dims))); \
    }

SEARCH(argmax)
SEARCH(argmin)

#define SORT(name)                                                                                           \
    gt_err gt_##name(gt_tensor *result, gt_tensor x, int axis, bool descending, const gt_options *options) { \
        return RUN(#name, GIVES(result), options, TENSOR(x), AXIS(axis),                                     \
                   named("flattened", INT(axis == GT_NO_AXIS)), named("descending", INT(descending)));       \
    }

SORT(sort)
SORT(argsort)

gt_err gt_cumulative_sum(gt_tensor *result, gt_tensor x, int axis, bool include_initial,
                         const gt_options *options) {
    return RUN("cumulative_sum", GIVES(result), options, TENSOR(x), named("axis", INT(axis)),
               named("include_initial", INT(include_initial)));
}

gt_err gt_nonzero(gt_tensor *result, gt_tensor x, const gt_options *options) {
    return RUN("nonzero", GIVES(result), options, TENSOR(x));
}

static gt_err join(const char *operation, gt_tensor *result, int count, const gt_tensor *tensors,
                   gt_value place, const gt_options *options) {
    if (count <= 0) return gt_run(operation, GIVES(result), options, NULL, 0);
    if (!tensors) return gt_fail(GT_ERR_VALUE, "gt_%s: tensors is NULL", operation);
    gt_value *args = malloc(((size_t)count + 1) * sizeof *args);
    if (!args) return gt_fail(GT_ERR_MEMORY, "%s: out of host memory", operation);
    for (int i = 0; i < count; i++) args[i] = TENSOR(tensors[i]);
    args[count] = place;
    gt_err error = gt_run(operation, GIVES(result), options, args, (size_t)count + 1);
    free(args);
    return error;
}

gt_err gt_concat(gt_tensor *result, int count, const gt_tensor *tensors, const gt_options *options) {
    return gt_concat_along(result, count, tensors, 0, options);
}

gt_err gt_concat_along(gt_tensor *result, int count, const gt_tensor *tensors, int axis,
                       const gt_options *options) {
    gt_value place = axis == GT_NO_AXIS ? named("flattened", INT(true)) : named("axis", INT(axis));
    return join("concat", result, count, tensors, place, options);
}

gt_err gt_stack(gt_tensor *result, int count, const gt_tensor *tensors, int axis, const gt_options *options) {
    return join("stack", result, count, tensors, named("axis", INT(axis)), options);
}

gt_err gt_arange(gt_tensor *result, int64_t start, int64_t stop, int64_t step, gt_dtype type,
                 gt_device device, const gt_options *options) {
    return RUN("arange", GIVES(result), options, INT(start), INT(stop), INT(step), INT(type),
               named("device", INT(device)));
}

gt_err gt_arange_float(gt_tensor *result, double start, double stop, double step, gt_dtype type,
                       gt_device device, const gt_options *options) {
    return RUN("arange", GIVES(result), options, FLOAT(start), FLOAT(stop), FLOAT(step), INT(type),
               named("device", INT(device)));
}

gt_err gt_tensor_pick(gt_tensor *result, gt_tensor t, int count, const gt_selector *selectors, int position,
                      gt_tensor picks, const gt_options *options) {
    return RUN("pick", GIVES(result), options, TENSOR(t), TENSOR(picks), INTS(4 * (int64_t)count, selectors),
               INT(position));
}

gt_err gt_tensor_assign_where(gt_tensor t, gt_tensor mask, gt_tensor value, const gt_options *options) {
    return RUN("assign_where", GIVES_NOTHING, options, TENSOR(t), TENSOR(mask), TENSOR(value));
}
