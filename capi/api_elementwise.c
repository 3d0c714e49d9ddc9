/* gt_evaluate, which is every element-wise operation. */
#include <stdlib.h>

#include "sized.h"

static gt_err convert_operand(gt_value *value, const gt_operand *operand, int position) {
    READ_SIZED(gt_operand, given, operand, as);
    switch (given.kind) {
    case GT_OPERAND_TENSOR: *value = TENSOR(given.as.tensor); break;
    case GT_OPERAND_BOOL: *value = (gt_value){.kind = GT_KIND_BOOL, .integer = given.as.truth}; break;
    case GT_OPERAND_INT: *value = INT(given.as.integer); break;
    case GT_OPERAND_UINT: *value = (gt_value){.kind = GT_KIND_UINT, .integer = given.as.natural}; break;
    case GT_OPERAND_FLOAT: *value = FLOAT(given.as.real); break;
    default:
        return gt_fail(GT_ERR_VALUE, "gt_evaluate: operand %d has the unknown kind %d", position, given.kind);
    }
    return GT_ERR_NONE;
}

gt_err gt_evaluate(gt_tensor *result, const char *expression, int count, const gt_operand *operands,
                   const gt_options *options) {
    GT_REQUIRE(expression);
    if (count < 0) return gt_fail(GT_ERR_SIZE, "gt_evaluate: count is %d, and cannot be negative", count);
    if (count > 0) GT_REQUIRE(operands);
    gt_value *args = malloc((count + (size_t)1) * sizeof *args);
    if (!args) return gt_fail(GT_ERR_MEMORY, "gt_evaluate: out of host memory");
    args[0] = (gt_value){.kind = GT_KIND_TEXT, .pointer = expression, .integer = strlen(expression)};
    gt_err error = GT_ERR_NONE;
    for (int i = 0; error == GT_ERR_NONE && i < count; i++) {
        /* The array is laid out by the program's size of a gt_operand, which may not be ours. */
        if (i > 0) operands = (const gt_operand *)((const char *)operands + operands->size);
        error = convert_operand(&args[i + 1], operands, i);
    }
    if (error == GT_ERR_NONE) error = gt_run("evaluate", GIVES(result), options, args, count + (size_t)1);
    free(args);
    return error;
}
