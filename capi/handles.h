/* What the functions of gotensor.h are made of: handles, errors, and a call that takes and gives handles. */
#ifndef GOTENSOR_HANDLES_H
#define GOTENSOR_HANDLES_H

#include "runtime.h"

#pragma GCC visibility push(hidden)

/* Sets the calling thread's message and returns the error. */
gt_err gt_fail(gt_err error, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define GT_REQUIRE(pointer)                                                                                  \
    if (!(pointer)) return gt_fail(GT_ERR_VALUE, "%s: %s is NULL", __func__, #pointer)

#define GT_TRY(expression)                                                                                   \
    do {                                                                                                     \
        gt_err failed = (expression);                                                                        \
        if (failed != GT_ERR_NONE) return failed;                                                            \
    } while (0)

/* A pinned array stays valid even if another thread deletes its handle. */
gt_err gt_pin(const gt_array **array, const void *handle, bool scattered);
void gt_unpin(const gt_array *array);
gt_err gt_delete_handle(const void *handle, bool scattered);

/* Makes a 0-D tensor of x's type from one element in host memory, or from a C string. */
gt_err gt_element_of(gt_tensor *element, gt_tensor x, const void *value);

/* An argument that is a handle is a gt_value of kind GT_KIND_ARRAY, until gt_run pins it. */
#define TENSOR(t) ((gt_value){.kind = GT_KIND_ARRAY, .pointer = (t)})
#define SCATTERED(s) ((gt_value){.kind = GT_KIND_ARRAY, .pointer = (s), .integer = true})
#define NONE ((gt_value){.kind = GT_KIND_NONE})
#define OPTIONAL(present, value) ((present) ? (value) : NONE)
#define INT(i) ((gt_value){.kind = GT_KIND_INT, .integer = (int64_t)(i)})
#define FLOAT(x) ((gt_value){.kind = GT_KIND_FLOAT, .number = (x)})
#define INTS(count, first) ((gt_value){.kind = GT_KIND_INTS, .pointer = (first), .integer = (count)})
#define POINTER(p) ((gt_value){.kind = GT_KIND_POINTER, .pointer = (p)})

/* Makes a value an option. One of kind GT_KIND_NONE is left out of the call. */
static inline gt_value named(const char *name, gt_value value) {
    value.name = name;
    return value;
}

/* Where the results go: pointers to handles for arrays, or to int64_t for integers. */
typedef struct gt_outputs {
    int count;
    void *places[GT_MAX_RESULTS];
    bool scattered; /* the handles are gt_scattered */
    gt_mode mode;
} gt_outputs;

#define GIVES(...)                                                                                           \
    ((gt_outputs){.count = sizeof((void *[]){__VA_ARGS__}) / sizeof(void *), .places = {__VA_ARGS__}})
#define GIVES_NOTHING ((gt_outputs){0})

gt_err gt_run(const char *operation, gt_outputs outputs, const gt_options *options, const gt_value *args,
              size_t count);

#define RUN(operation, outputs, options, ...)                                                                \
    gt_run(operation, outputs, options, (gt_value[]){__VA_ARGS__},                                           \
           sizeof((gt_value[]){__VA_ARGS__}) / sizeof(gt_value))

#pragma GCC visibility pop

#endif
