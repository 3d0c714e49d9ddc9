/* Tests gotensor.h as a C program sees it, on the CPU and on a CUDA device if there is one. */
#include <dlpack/dlpack.h>
#include <gotensor.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define DIMS(...) ((const int64_t[]){__VA_ARGS__})
#define FLOATS(...) ((const float[]){__VA_ARGS__})

static gt_device device;

/* Tensors that the current test has made, which are deleted after it. */
static gt_tensor made[256];
static int made_count;

static gt_tensor *fresh(void) { return &made[made_count++]; }

static gt_tensor last(void) { return made[made_count - 1]; }

static gt_tensor upload(const void *values, gt_dtype type, int ndims, const int64_t *dims) {
    gt_tensor host, copy;
    OK(gt_tensor_create(&host, (void *)values, ndims, dims, NULL, type));
    OK(gt_tensor_copy(&copy, host, NULL));
    OK(gt_tensor_to(fresh(), copy, device, NULL));
    OK(gt_tensor_delete(host));
    OK(gt_tensor_delete(copy));
    return last();
}

static bool holds(gt_tensor t, int64_t count, const float *expected) {
    gt_tensor cast, host;
    int64_t found;
    float *values;
    OK(gt_tensor_astype(&cast, t, GT_FLOAT32, NULL));
    OK(gt_tensor_to(&host, cast, GT_CPU, NULL));
    OK(gt_tensor_get_num_elements(&found, host));
    OK(gt_tensor_get_float32(&values, host));
    bool equal = found == count;
    for (int64_t i = 0; equal && i < count; i++) equal = fabsf(values[i] - expected[i]) < 1e-3f;
    OK(gt_tensor_delete(cast));
    OK(gt_tensor_delete(host));
    return equal;
}

#define HOLDS(t, ...) CHECK(holds(t, sizeof FLOATS(__VA_ARGS__) / sizeof(float), FLOATS(__VA_ARGS__)))
/* Runs a function whose first argument is its result, and checks that. */
#define GIVES(function, arguments, ...)                                                                      \
    do {                                                                                                     \
        gt_tensor result;                                                                                    \
        OK(function arguments);                                                                              \
        HOLDS(result, __VA_ARGS__);                                                                          \
        OK(gt_tensor_delete(result));                                                                        \
    } while (0)

static void test_accessors(void) {
    float data[6] = {0};
    OK(gt_tensor_create(fresh(), data, 2, DIMS(2, 3), DIMS(1, 2), GT_FLOAT32));
    gt_tensor t = last();
    gt_dtype type;
    int64_t number = -7;
    int ndims;
    bool compact;
    void *pointer;
    float *floats;
    double *doubles = NULL;
    FAILS(gt_tensor_get_dim(&number, t, -1), GT_ERR_SIZE, "axis is -1");
    FAILS(gt_tensor_get_stride(&number, t, 2), GT_ERR_SIZE, "axis is 2");
    FAILS(gt_tensor_get_float64(&doubles, t), GT_ERR_TYPE, "float32, not float64");
    FAILS(gt_tensor_get_type(NULL, t), GT_ERR_VALUE, "NULL");
    CHECK(number == -7 && doubles == NULL);
    CHECK(gt_tensor_get_type(&type, t) == GT_ERR_NONE && type == GT_FLOAT32);
    CHECK(gt_tensor_get_num_dims(&ndims, t) == GT_ERR_NONE && ndims == 2);
    CHECK(gt_tensor_get_dim(&number, t, 1) == GT_ERR_NONE && number == 3);
    CHECK(gt_tensor_get_stride(&number, t, 1) == GT_ERR_NONE && number == 2);
    CHECK(gt_tensor_get_num_bytes(&number, t) == GT_ERR_NONE && number == 24);
    CHECK(gt_tensor_is_compact(&compact, t) == GT_ERR_NONE && !compact);
    CHECK(gt_tensor_get_data(&pointer, t) == GT_ERR_NONE && pointer == data);
    CHECK(gt_tensor_get_float32(&floats, t) == GT_ERR_NONE && floats == data);

    OK(gt_tensor_create(fresh(), data, 2, DIMS(1 << 20, 1 << 20), DIMS(0, 0), GT_INT8));
    CHECK(gt_tensor_get_num_elements(&number, last()) == GT_ERR_NONE && number == INT64_C(1) << 40);

    const char *name;
    CHECK(gt_dtype_get_name(&name, GT_BFLOAT16) == GT_ERR_NONE && strcmp(name, "bfloat16") == 0);
    CHECK(gt_dtype_get_size(&number, GT_UINT16) == GT_ERR_NONE && number == 2);
    FAILS(gt_dtype_get_size(&number, GT_STRING), GT_ERR_TYPE, "strings");
    FAILS(gt_dtype_get_name(&name, 0), GT_ERR_TYPE, "not a gt_dtype");
}

/* The getter gives the data of its own type, and refuses each other type. */
#define GETS_ONLY(getter, element, own)                                                                      \
    for (gt_dtype type = GT_FLOAT32; type <= GT_BFLOAT16; type++) {                                          \
        if (type == GT_STRING) continue;                                                                     \
        element *typed = NULL;                                                                               \
        OK(gt_tensor_create(fresh(), &storage, 0, NULL, NULL, type));                                        \
        CHECK(getter(&typed, last()) == (type == own ? GT_ERR_NONE : GT_ERR_TYPE));                          \
        CHECK((void *)typed == (type == own ? &storage : NULL));                                             \
    }

static void test_typed_data(void) {
    int64_t storage = 0;
    GETS_ONLY(gt_tensor_get_bool, bool, GT_BOOL);
    GETS_ONLY(gt_tensor_get_int8, int8_t, GT_INT8);
    GETS_ONLY(gt_tensor_get_int16, int16_t, GT_INT16);
    GETS_ONLY(gt_tensor_get_int32, int32_t, GT_INT32);
    GETS_ONLY(gt_tensor_get_int64, int64_t, GT_INT64);
    GETS_ONLY(gt_tensor_get_uint8, uint8_t, GT_UINT8);
    GETS_ONLY(gt_tensor_get_uint16, uint16_t, GT_UINT16);
    GETS_ONLY(gt_tensor_get_uint32, uint32_t, GT_UINT32);
    GETS_ONLY(gt_tensor_get_uint64, uint64_t, GT_UINT64);
    GETS_ONLY(gt_tensor_get_float16, uint16_t, GT_FLOAT16);
    GETS_ONLY(gt_tensor_get_bfloat16, uint16_t, GT_BFLOAT16);
    GETS_ONLY(gt_tensor_get_float32, float, GT_FLOAT32);
    GETS_ONLY(gt_tensor_get_float64, double, GT_FLOAT64);
}

static void test_placement(void) {
    gt_tensor t = upload(FLOATS(1), GT_FLOAT32, 1, DIMS(1));
    gt_device where = -1;
    gt_stream stream = &where;
    bool read_only = true;
    CHECK(gt_tensor_get_device(&where, t) == GT_ERR_NONE && where == device);
    CHECK(gt_tensor_is_read_only(&read_only, t) == GT_ERR_NONE && !read_only);
    OK(gt_tensor_get_stream(&stream, t));
    CHECK(stream == (device == GT_CPU ? NULL : (gt_stream)1)); /* 1 is CU_STREAM_LEGACY */
    OK(gt_tensor_wait(t));
    FAILS(gt_tensor_wait(NULL), GT_ERR_HANDLE, "NULL");
}

static void test_housekeeping(void) {
    int before, threads;
    OK(gt_get_num_threads(&before));
    OK(gt_set_num_threads(before + 1));
    FAILS(gt_set_num_threads(0), GT_ERR_VALUE, "the number is 0");
    CHECK(gt_get_num_threads(&threads) == GT_ERR_NONE && threads == before + 1);
    OK(gt_set_num_threads(before));

    gt_tensor t;
    int64_t live, cached, size = 1 << 20;
    OK(gt_tensor_zeros(&t, 1, &size, GT_INT8, device, NULL));
    CHECK(gt_memory_stats(&live, &cached, device) == GT_ERR_NONE && live >= size);
    OK(gt_tensor_delete(t));
    OK(gt_synchronize());
    CHECK(gt_memory_stats(&live, &cached, device) == GT_ERR_NONE && cached >= size);
    OK(gt_empty_cache());
    CHECK(gt_memory_stats(&live, &cached, device) == GT_ERR_NONE && cached == 0);

    FAILS(gt_set_cache_limit(-1, device), GT_ERR_VALUE, "negative");
    OK(gt_tensor_zeros(&t, 1, &size, GT_INT8, device, NULL));
    OK(gt_tensor_delete(t));
    OK(gt_synchronize());
    OK(gt_set_cache_limit(size / 2, device));
    CHECK(gt_memory_stats(&live, &cached, device) == GT_ERR_NONE && cached <= size / 2);
    OK(gt_set_cache_limit(64 * size, device));
}

static void test_bad_descriptions(void) {
    double data[2];
    gt_tensor t = NULL;
    FAILS(gt_tensor_create(&t, data, 1, DIMS(2), NULL, 99), GT_ERR_TYPE, "99");
    FAILS(gt_tensor_create(&t, data, 1, DIMS(2), NULL, GT_STRING), GT_ERR_TYPE, "string");
    FAILS(gt_tensor_create(&t, data, 1, DIMS(-2), NULL, GT_INT8), GT_ERR_SIZE, "negative");
    FAILS(gt_tensor_create(&t, data, -1, DIMS(2), NULL, GT_INT8), GT_ERR_SIZE, "negative");
    FAILS(gt_tensor_create(&t, data, 33, (int64_t[33]){0}, NULL, GT_INT8), GT_ERR_SIZE, "32 axes");
    FAILS(gt_tensor_create(&t, data, 2, DIMS(INT64_MAX, 2), NULL, GT_INT8), GT_ERR_SIZE, "2^63");
    FAILS(gt_tensor_create(&t, data, 1, NULL, NULL, GT_INT8), GT_ERR_VALUE, "dims is NULL");
    FAILS(gt_tensor_create(&t, NULL, 1, DIMS(2), NULL, GT_INT8), GT_ERR_VALUE, "null");
    FAILS(gt_tensor_create(&t, (char *)data + 1, 1, DIMS(1), NULL, GT_INT32), GT_ERR_VALUE, "aligned");
    FAILS(gt_tensor_create(NULL, data, 1, DIMS(2), NULL, GT_INT8), GT_ERR_VALUE, "NULL");
    FAILS(gt_tensor_empty(&t, 1, DIMS(INT64_C(1) << 50), GT_INT8, device, NULL), GT_ERR_MEMORY, "empty");
    FAILS(gt_tensor_empty(&t, 1, DIMS(1), GT_INT8, GT_CUDA(99), NULL), GT_ERR_CUDA, "empty");
    CHECK(t == NULL);
}

static void test_dead_handles(void) {
    gt_tensor deleted, result = NULL;
    int ndims;
    OK(gt_tensor_zeros(&deleted, 1, DIMS(2), GT_FLOAT32, device, NULL));
    OK(gt_tensor_delete(deleted));
    OK(gt_tensor_zeros(fresh(), 1, DIMS(2), GT_FLOAT32, device, NULL)); /* takes its place in the table */
    FAILS(gt_tensor_delete(deleted), GT_ERR_HANDLE, "deleted");
    FAILS(gt_tensor_delete(NULL), GT_ERR_HANDLE, "NULL");
    FAILS(gt_tensor_get_num_dims(&ndims, deleted), GT_ERR_HANDLE, "deleted");
    FAILS(gt_tensor_get_num_dims(&ndims, (gt_tensor)&ndims), GT_ERR_HANDLE, "never");
    FAILS(gt_sigmoid(&result, NULL, NULL), GT_ERR_HANDLE, "NULL");
    FAILS(gt_sigmoid(&result, last(), &(gt_options){.out = deleted}), GT_ERR_HANDLE, "deleted");
    FAILS(gt_concat(&result, 2, ((gt_tensor[]){last(), deleted}), NULL), GT_ERR_HANDLE, "deleted");
    FAILS(gt_scattered_delete((gt_scattered)last()), GT_ERR_HANDLE, "gt_scattered");
    CHECK(result == NULL);
}

static void test_views(void) {
    gt_tensor t = upload(FLOATS(0, 1, 2, 3, 4, 5), GT_FLOAT32, 2, DIMS(2, 3));
    gt_selector backwards[] = {{GT_SELECT_ONE, -1, 0, 0}, {GT_SELECT_RANGE, INT64_MAX, INT64_MIN, -1}};
    GIVES(gt_tensor_index, (&result, t, 2, backwards), 5, 4, 3);
    GIVES(gt_tensor_slice, (&result, t, 2, DIMS(0, 1), DIMS(2, 2)), 1, 4);
    GIVES(gt_tensor_permute, (&result, t, 2, DIMS(1, 0)), 0, 3, 1, 4, 2, 5);
    GIVES(gt_transpose, (&result, t, NULL), 0, 3, 1, 4, 2, 5);
    GIVES(gt_tensor_full, (&result, 1, DIMS(2), &(int16_t){-9}, GT_INT16, device, NULL), -9, -9);
    OK(gt_tensor_reshape(fresh(), t, 2, DIMS(-1, 2), NULL));
    gt_tensor reshaped = last();
    OK(gt_tensor_assign(reshaped, upload(FLOATS(7, 8), GT_FLOAT32, 1, DIMS(2)), NULL));
    HOLDS(t, 7, 8, 7, 8, 7, 8);
}

static void test_out_with_nothing_to_move(void) {
    gt_tensor t = upload(FLOATS(1, 2), GT_FLOAT32, 1, DIMS(2));
    gt_options flat = {.out = upload(FLOATS(0, 0), GT_FLOAT32, 1, DIMS(2))};
    gt_options column = {.out = upload(FLOATS(0, 0), GT_FLOAT32, 2, DIMS(2, 1))};
    FAILS(gt_tensor_to(NULL, t, device, &column), GT_ERR_SIZE, "out");
    FAILS(gt_tensor_reshape(NULL, t, 2, DIMS(2, 1), &flat), GT_ERR_SIZE, "out");
    OK(gt_tensor_to(NULL, t, device, &flat));
    HOLDS(flat.out, 1, 2);
    GIVES(gt_tensor_reshape, (&result, t, 2, DIMS(2, 1), &column), 1, 2);
    HOLDS(column.out, 1, 2);
}

static void test_operations(void) {
    gt_tensor x = upload(FLOATS(0, -1, 2, -3, -4, -5), GT_FLOAT32, 2, DIMS(3, 2));
    gt_tensor ids = upload(DIMS(5, 5, 6), GT_INT64, 1, DIMS(3));
    gt_tensor limits = upload(FLOATS(1, -2), GT_FLOAT32, 1, DIMS(2));
    gt_tensor mask = upload((bool[]){true, false, true}, GT_BOOL, 1, DIMS(3));
    GIVES(gt_sigmoid, (&result, limits, NULL), 0.731f, 0.119f);
    GIVES(gt_softmax, (&result, limits, NULL), 0.953f, 0.047f);
    GIVES(gt_threshold, (&result, x, 0, true, NULL), 0, 1, 0);
    GIVES(gt_threshold_each, (&result, x, limits, false, NULL), 0, 1, 1, 0, 0, 0);
    GIVES(gt_reduce_max, (&result, x, ids, NULL, NULL), 2, -1, -4, -5);
    GIVES(gt_reduce_min, (&result, x, ids, NULL, NULL), 0, -3, -4, -5);
    GIVES(gt_reduce_mean, (&result, x, ids, NULL, NULL), 1, -2, -4, -5);
    GIVES(gt_reduce_argmax, (&result, x, ids, NULL, NULL), 1, 0, 2, 2);
    gt_segments wide = {.has_rows = true, .has_first_id = true, .unchecked = true, .rows = 3, .first_id = 4};
    GIVES(gt_reduce_sum, (&result, x, ids, &wide, NULL), 0, 0, 2, -4, -4, -5);
    GIVES(gt_detect, (fresh(), &result, x, NULL, 0.6, NULL, NULL), 0, 1, 0);
    GIVES(gt_detect_each, (fresh(), &result, x, ids, limits, NULL, NULL), 1, 1);
    GIVES(gt_topk, (fresh(), &result, x, 1, NULL), 0, 0, 0);
    GIVES(gt_row_ranges, (&result, mask, NULL), 0, 1, 2, 3);
    GIVES(gt_filter_rows, (&result, x, mask, NULL), 0, -1, -4, -5);
    GIVES(gt_copy_rows, (&result, x, upload(DIMS(1, 2), GT_INT64, 2, DIMS(1, 2)), NULL), 2, -3);
    GIVES(gt_take_rows, (&result, x, upload(DIMS(-1), GT_INT64, 1, DIMS(1)), NULL), -4, -5);
    GIVES(gt_concat, (&result, 2, ((gt_tensor[]){limits, limits}), NULL), 1, -2, 1, -2);
    gt_tensor hidden = upload(FLOATS(3, 100, 5), GT_FLOAT32, 3, DIMS(1, 3, 1));
    gt_tensor every_token = upload(DIMS(1, 1, 1), GT_INT64, 2, DIMS(1, 3));
    GIVES(gt_pool, (&result, hidden, every_token, GT_POOL_LAST, false, NULL), 5);
    GIVES(gt_pool, (&result, hidden, every_token, GT_POOL_MAX, true, NULL), 1);
    gt_tensor none = NULL;
    FAILS(gt_pool(&none, hidden, every_token, (gt_pool_mode)4, false, NULL), GT_ERR_VALUE, "mode is 4");
    gt_tensor query = upload(FLOATS(0, -2), GT_FLOAT32, 1, DIMS(2));
    GIVES(gt_normalize, (&result, query, NULL), 0, -1);
    GIVES(gt_search, (&result, fresh(), query, x, 2, GT_METRIC_DOT, NULL), 10, 6);
    GIVES(gt_search, (fresh(), &result, query, x, 2, GT_METRIC_COSINE, NULL), 0, 1);
    GIVES(gt_mean_pool, (&result, hidden, upload(DIMS(1, 0, 1), GT_INT64, 2, DIMS(1, 3)), false, NULL), 4);
    gt_window_format format = {.length = 3, .pad = -1, .prefix_count = 1, .prefix = DIMS(9)};
    gt_tensor offsets = upload(DIMS(0, 3), GT_INT64, 1, DIMS(2));
    GIVES(gt_windows, (&result, fresh(), fresh(), ids, offsets, &format, NULL), 9, 5, 5, 9, 6, -1);

    OK(gt_create_seq_ids(fresh(), 2, 8, GT_INT8, 100, device, NULL));
    OK(gt_offset_seq_ids(last(), 26, NULL));
    FAILS(gt_offset_seq_ids(last(), 1, NULL), GT_ERR_OVERFLOW, "128");
    HOLDS(last(), 126, 0, 7, 127, 0, 7);

    gt_tensor unused = NULL;
    FAILS(gt_topk(&unused, &unused, x, 3, NULL), GT_ERR_SIZE, "k is 3");
    FAILS(gt_sigmoid(&unused, ids, NULL), GT_ERR_TYPE, "int64");
    FAILS(gt_take_rows(&unused, x, ids, NULL), GT_ERR_INDEX, "out of bounds");
    OK(gt_sigmoid(NULL, limits, &(gt_options){.out = limits}));
    HOLDS(limits, 0.731f, 0.119f);
}

static void test_round_trip(void) {
    gt_tensor tokens = upload(DIMS(1, 2, 3, 4), GT_INT64, 1, DIMS(4)), unused;
    gt_tensor offsets = upload(DIMS(0, 3, 4), GT_INT64, 1, DIMS(3));
    gt_padding padding = {
        .size = sizeof padding, .has_length = true, .length = 2, .left = true, .fill = DIMS(9)};
    GIVES(gt_pad, (&result, fresh(), tokens, offsets, &padding, NULL), 1, 2, 9, 4);
    padding.size = 0;
    FAILS(gt_pad(&unused, &unused, tokens, offsets, &padding, NULL), GT_ERR_VALUE, "size is 0");
    gt_tensor *padded = fresh(), *mask = fresh();
    OK(gt_pad(padded, mask, tokens, offsets, NULL, NULL));
    GIVES(gt_unpad, (&result, fresh(), *padded, *mask, NULL), 1, 2, 3, 4);
    HOLDS(last(), 0, 3, 4);

    gt_tensor *ids = fresh(), *seq_ids = fresh(), bounds = upload(DIMS(0, 1, 1), GT_INT64, 1, DIMS(3));
    gt_window_format format = {.length = 3, .overlap = 1};
    GIVES(gt_pair_windows, (ids, fresh(), seq_ids, &result, tokens, offsets, tokens, bounds, &format, NULL),
          0, 1, 1, 0, 1, 1, 1, 0, 0);
    gt_tensor skips = upload(DIMS(1, 0), GT_INT64, 1, DIMS(2));
    GIVES(gt_unwindow_each, (&result, fresh(), *ids, *seq_ids, skips, GT_OVERLAP_CENTER, NULL), 1, 2, 3, 4);
    GIVES(gt_unwindow, (&result, fresh(), *ids, *seq_ids, 0, GT_OVERLAP_MAX, NULL), 1, 1, 2, 4);
    FAILS(gt_unwindow(&unused, &unused, *ids, *seq_ids, 0, GT_OVERLAP_MEAN, NULL), GT_ERR_TYPE, "floats");

    gt_tensor *order = fresh(), *table = fresh(), joined = NULL;
    int64_t *entry;
    OK(gt_batches(order, table, *mask, 4, 0, 0, NULL));
    HOLDS(*table, 0, 1, 3, 1, 2, 1);
    OK(gt_tensor_get_int64(&entry, *table));
    for (int i = 0; i < 2; i++, entry += 3) {
        OK(gt_tensor_slice(fresh(), *order, 1, &entry[0], &entry[1]));
        gt_batch batch = {sizeof batch, last(), entry[2], 2, 3};
        OK(gt_batch_take(fresh(), &batch, *padded, NULL));
        OK(gt_batch_put(&joined, &batch, last(), true, NULL));
    }
    HOLDS(joined, 1, 2, 3, 4, 0, 0);
    OK(gt_tensor_delete(joined));
}

static void test_detect_in_another_type(void) {
    gt_tensor logits = upload((uint16_t[]){0x41a0, 0}, GT_BFLOAT16, 2, DIMS(2, 1)); /* 20 and 0 */
    gt_tensor limits = upload(FLOATS(0.999f), GT_FLOAT32, 1, DIMS(1)), unused;
    gt_dtype type;
    GIVES(gt_detect, (fresh(), &result, logits, NULL, 0.999, NULL, NULL), 0, 0);
    GIVES(gt_detect_as, (fresh(), &result, logits, NULL, 0.999, GT_FLOAT32, NULL, NULL), 1, 0);
    CHECK(gt_tensor_get_type(&type, last()) == GT_ERR_NONE && type == GT_FLOAT32);
    GIVES(gt_detect_each_as, (fresh(), &result, logits, NULL, limits, GT_FLOAT64, NULL, NULL), 1, 0);
    FAILS(gt_detect_as(&unused, &unused, logits, NULL, 0.5, GT_INT32, NULL, NULL), GT_ERR_TYPE, "int32");
}

static void test_fill(void) {
    gt_tensor x = upload((int16_t[]){1, 2, 3}, GT_INT16, 1, DIMS(3)), unused;
    gt_tensor mask = upload((bool[]){true, false, true}, GT_BOOL, 1, DIMS(3));
    gt_tensor indices = upload(DIMS(-1, 1, 3), GT_INT64, 1, DIMS(3));
    GIVES(gt_take_rows_fill, (&result, x, indices, &(int16_t){-7}, NULL), -7, 2, -7);
    GIVES(gt_filter_rows_fill, (&result, x, mask, 3, &(int16_t){-7}, NULL), 1, 3, -7);
    GIVES(gt_filter_rows_fill, (&result, x, mask, 1, &(int16_t){-7}, NULL), 1);
    GIVES(gt_take_rows_fill, (&result, mask, indices, &(bool){true}, NULL), 1, 0, 1);
    gt_tensor floats = upload(FLOATS(1, 2), GT_FLOAT32, 1, DIMS(2));
    GIVES(gt_take_rows_fill, (&result, floats, indices, FLOATS(0.5f), NULL), 0.5f, 2, 0.5f);
    FAILS(gt_take_rows_fill(&unused, x, indices, NULL, NULL), GT_ERR_VALUE, "take_rows: fill is NULL");
    FAILS(gt_filter_rows_fill(&unused, x, mask, -1, &(int16_t){0}, NULL), GT_ERR_SIZE, "size");

    char text[8];
    int64_t length;
    OK(gt_tensor_create_strings(fresh(), ((const char *[]){"a", "b"}), NULL, 1, DIMS(2)));
    gt_tensor texts = last();
    OK(gt_take_rows_fill(fresh(), texts, indices, "none", NULL));
    CHECK(gt_tensor_get_string(text, 8, &length, last(), 2) == GT_ERR_NONE && strcmp(text, "none") == 0);
}

static void test_evaluate(void) {
    gt_tensor x = upload((uint8_t[]){1, 200}, GT_UINT8, 1, DIMS(2)), unused;
    gt_operand operands[] = {gt_operand_tensor(x), gt_operand_int(100), gt_operand_float(0.5),
                             gt_operand_bool(true)};
    GIVES(gt_evaluate, (&result, "add", 2, operands, NULL), 101, 44);
    GIVES(gt_evaluate, (&result, "y = less(x0, x1); where(y, x2, add(x0, x3))", 4, operands, NULL), 0.5f,
          201);
    OK(gt_evaluate(NULL, "subtract", 2, operands, &(gt_options){.out = x}));
    HOLDS(x, 157, 100);
    operands[1] = gt_operand_uint(UINT64_MAX);
    GIVES(gt_evaluate, (&result, "less", 2, operands, NULL), 1, 1);
    FAILS(gt_evaluate(&unused, "add", 2, operands, NULL), GT_ERR_OVERFLOW,
          "18446744073709551615 does not fit uint8");
    FAILS(gt_evaluate(&unused, "add", 1, operands, NULL), GT_ERR_TYPE, "add: it takes 2 operands");
    FAILS(gt_evaluate(&unused, "zeros", 1, operands, NULL), GT_ERR_VALUE, "zeros");
    FAILS(gt_evaluate(&unused, NULL, 1, operands, NULL), GT_ERR_VALUE, "expression is NULL");
    FAILS(gt_evaluate(&unused, "abs", 1, NULL, NULL), GT_ERR_VALUE, "operands is NULL");
    FAILS(gt_evaluate(&unused, "abs", -1, operands, NULL), GT_ERR_SIZE, "count is -1");
    FAILS(gt_evaluate(&unused, "abs", 1, &(gt_operand){0}, NULL), GT_ERR_VALUE, "size is 0");
    operands[0] = gt_operand_tensor(NULL);
    FAILS(gt_evaluate(&unused, "abs", 1, operands, NULL), GT_ERR_HANDLE, "NULL");
    operands[0].kind = 9;
    FAILS(gt_evaluate(&unused, "abs", 1, operands, NULL), GT_ERR_VALUE, "unknown kind 9");
}

static void test_strings(void) {
    char text[8] = "intact";
    int64_t length;
    OK(gt_tensor_create_strings(fresh(), ((const char *[]){"a\0b", "", "three"}), DIMS(3, 0, 5), 1, DIMS(3)));
    gt_tensor texts = last(), picks;
    FAILS(gt_tensor_get_string(text, 5, &length, texts, 2), GT_ERR_SIZE, "need 6");
    FAILS(gt_tensor_get_string(text, 8, &length, texts, 3), GT_ERR_INDEX, "index 3");
    FAILS(gt_tensor_get_data(&(void *){NULL}, texts), GT_ERR_TYPE, "strings");
    FAILS(gt_tensor_to_dlpack(&(DLManagedTensorVersioned *){NULL}, texts, NULL), GT_ERR_BUFFER, "strings");
    CHECK(strcmp(text, "intact") == 0);
    OK(gt_tensor_set_string(texts, 1, "two", 3));
    OK(gt_tensor_create(&picks, (int64_t[]){1, 0}, 1, DIMS(2), NULL, GT_INT64));
    OK(gt_take_rows(fresh(), texts, picks, NULL));
    OK(gt_tensor_delete(picks));
    CHECK(gt_tensor_get_string(text, 8, &length, last(), 0) == GT_ERR_NONE && strcmp(text, "two") == 0);
    CHECK(gt_tensor_get_string(text, 8, &length, last(), 1) == GT_ERR_NONE && memcmp(text, "a\0b", 4) == 0);
    CHECK(gt_tensor_get_string(NULL, 0, &length, last(), 1) == GT_ERR_NONE && length == 3);
}

static void test_scattered(void) {
    unsigned char head[3] = {1, 0, 2}, tail[5] = {0, 3, 0, 77, 77};
    gt_buffer buffers[] = {{head, 3, false}, {NULL, 0, false}, {tail, 5, true}};
    gt_scattered s = NULL;
    bool flushed;
    int count;
    int64_t bytes;
    FAILS(gt_scattered_create(&s, 3, buffers, 1, DIMS(5), GT_INT16), GT_ERR_SIZE, "8 bytes");
    OK(gt_scattered_create(&s, 3, buffers, 1, DIMS(3), GT_INT16));
    CHECK(gt_scattered_get_num_buffers(&count, s) == GT_ERR_NONE && count == 3);
    CHECK(gt_scattered_get_num_bytes(&bytes, s) == GT_ERR_NONE && bytes == 6);
    CHECK(gt_scattered_flush(&flushed, s) == GT_ERR_NONE && !flushed);
    FAILS(gt_scattered_set(s, upload((int16_t[4]){9}, GT_INT16, 1, DIMS(4)), NULL), GT_ERR_SIZE, "only 3");
    FAILS(gt_scattered_set(s, upload((int16_t[2]){9}, GT_INT16, 1, DIMS(2)), NULL), GT_ERR_VALUE,
          "read-only");
    FAILS(gt_scattered_set(s, upload(FLOATS(9), GT_FLOAT32, 1, DIMS(1)), NULL), GT_ERR_TYPE, "float32");
    GIVES(gt_scattered_gather, (&result, s, true, NULL), 1, 2, 3);
    OK(gt_scattered_set(s, upload((int16_t[]){9}, GT_INT16, 1, DIMS(1)), NULL));
    GIVES(gt_scattered_to, (&result, s, device, NULL), 9, 2, 3);
    OK(gt_scattered_delete(s));
    FAILS(gt_scattered_flush(&flushed, s), GT_ERR_HANDLE, "deleted");
    CHECK(head[0] == 9 && tail[3] == 77);
}

static int releases;

static void count_release(void *context) { __atomic_add_fetch((int *)context, 1, __ATOMIC_SEQ_CST); }

static int releases_so_far(void) {
    OK(gt_synchronize());
    return __atomic_load_n(&releases, __ATOMIC_SEQ_CST);
}

static void test_wrap_and_dlpack(void) {
    gt_tensor owner = upload(FLOATS(0, 1, 2, 3, 4), GT_FLOAT32, 1, DIMS(5)), wrapped, imported;
    gt_memory memory = {.byte_offset = 16,
                        .device = device,
                        .type = 99,
                        .ndims = 1,
                        .dims = DIMS(3),
                        .strides = DIMS(-2),
                        .read_only = true,
                        .release = count_release,
                        .context = &releases};
    releases = 0;
    OK(gt_tensor_share(owner, NULL));
    OK(gt_tensor_get_data(&memory.data, owner));
    FAILS(gt_tensor_wrap(&wrapped, &memory), GT_ERR_TYPE, "99");
    memory.type = GT_FLOAT32;
    OK(gt_tensor_wrap(&wrapped, &memory));
    bool read_only = false;
    CHECK(gt_tensor_is_read_only(&read_only, wrapped) == GT_ERR_NONE && read_only);
    FAILS(gt_tensor_assign(wrapped, wrapped, NULL), GT_ERR_VALUE, "read-only");

    DLManagedTensorVersioned *exported;
    DLManagedTensor *legacy;
    FAILS(gt_tensor_to_dlpack_legacy(&legacy, wrapped, NULL), GT_ERR_BUFFER, "read-only");
    OK(gt_tensor_to_dlpack(&exported, wrapped, NULL));
    CHECK(exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY && exported->dl_tensor.strides[0] == -2);
    OK(gt_tensor_delete(wrapped));
    OK(gt_tensor_from_dlpack(&imported, exported, NULL));
    HOLDS(imported, 4, 2, 0);
    CHECK(releases_so_far() == 0);
    OK(gt_tensor_delete(imported));
    CHECK(releases_so_far() == 1);

    OK(gt_tensor_to_dlpack_legacy(&legacy, owner, NULL));
    GIVES(gt_tensor_from_dlpack_legacy, (&result, legacy, NULL), 0, 1, 2, 3, 4);
}

typedef struct {
    char *next;
    int allocations;
} arena;

static void *take_from_arena(void *context, size_t size, gt_device where, gt_stream stream) {
    arena *from = context;
    (void)stream;
    CHECK(where == device);
    if (size > 256) return NULL;
    return from->next + 256 * from->allocations++;
}

static void return_to_arena(void *context, void *data, size_t size, gt_device where) {
    CHECK(where == device && size == 8 && data == ((arena *)context)->next);
    count_release(&releases);
}

static void test_allocator(void) {
    arena memory = {0};
    gt_tensor x = upload(FLOATS(0, 0), GT_FLOAT32, 1, DIMS(2)), result;
    OK(gt_tensor_empty(fresh(), 1, DIMS(1024), GT_UINT8, device, NULL));
    OK(gt_tensor_get_data((void **)&memory.next, last()));
    gt_options options = {.allocator = &(gt_allocator){take_from_arena, return_to_arena, &memory}};
    releases = 0;
    FAILS(gt_tensor_zeros(&result, 1, DIMS(999), GT_INT8, device, &options), GT_ERR_MEMORY, "allocator");
    OK(gt_sigmoid(&result, x, &options));
    HOLDS(result, 0.5f, 0.5f);
    CHECK(memory.allocations == 1 && releases_so_far() == 0);
    OK(gt_tensor_delete(result));
    CHECK(releases_so_far() == 1);
}

/* Uses a handle that the main thread deletes meanwhile, and checks that its messages are its own. */
static void *use_until_deleted(void *shared) {
    for (int axis = 1; axis < 100000; axis++) {
        gt_tensor result;
        int64_t length;
        char words[32];
        gt_err error = gt_sigmoid(&result, shared, NULL);
        if (error == GT_ERR_HANDLE) break;
        OK(error);
        HOLDS(result, 0.5f);
        snprintf(words, sizeof words, "axis is %d,", axis);
        FAILS(gt_tensor_get_dim(&length, result, axis), GT_ERR_SIZE, words);
        OK(gt_tensor_delete(result));
    }
    return NULL;
}

static void test_threads(void) {
    gt_tensor shared;
    pthread_t threads[4];
    OK(gt_tensor_zeros(&shared, 1, DIMS(1), GT_FLOAT32, device, NULL));
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, use_until_deleted, shared) == 0);
    usleep(100000);
    OK(gt_tensor_delete(shared));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void test_groups(void) {
    gt_tensor x = upload(FLOATS(1, 2, 4, 8), GT_FLOAT32, 1, DIMS(4)),
              fill = upload(FLOATS(-5), GT_FLOAT32, 0, NULL);
    gt_tensor ids = upload(DIMS(2, 0, -1, 2), GT_INT64, 1, DIMS(4)), table;
    gt_groups groups = {0};
    FAILS(gt_groups_by_id(&groups, ids, 3, NULL), GT_ERR_VALUE, "size");
    groups.size = sizeof groups;
    FAILS(gt_groups_by_id(&groups, ids, 2, NULL), GT_ERR_INDEX, "not below count");
    OK(gt_groups_by_id(&groups, ids, GT_JUST_ENOUGH, NULL));
    CHECK(groups.rows == 4 && !groups.keys);
    HOLDS(groups.offsets, 0, 1, 1, 3);
    GIVES(gt_reduce_max_groups, (&result, x, &groups, fill, NULL), 2, -5, 8);
    GIVES(gt_reduce_min_groups, (&result, x, &groups, fill, NULL), 2, -5, 1);
    GIVES(gt_reduce_sum_groups, (&result, x, &groups, NULL, NULL), 2, 0, 9);
    GIVES(gt_reduce_mean_groups, (&result, x, &groups, fill, NULL), 2, -5, 4.5f);
    GIVES(gt_reduce_argmax_groups, (&result, x, &groups, NULL, NULL), 1, -1, 3);
    GIVES(gt_reduce_argmin_groups, (&result, x, &groups, fill, NULL), 1, -5, 0);
    GIVES(gt_segment_softmax, (&result, x, &groups, NULL), 0.0009f, 1, 0, 0.9991f);
    OK(gt_tensor_reshape(fresh(), x, 2, DIMS(4, 1), NULL));
    table = last();
    GIVES(gt_detect_groups, (&result, fresh(), table, &groups, 0.9, NULL, GT_FLOAT64, NULL), 0.881f, 0, 1);
    HOLDS(last(), 0, 0, 1);
    OK(gt_groups_delete(&groups));
    FAILS(gt_reduce_sum_groups(&table, x, &groups, NULL, NULL), GT_ERR_HANDLE, "");
    FAILS(gt_segment_softmax(&table, x, NULL, NULL), GT_ERR_VALUE, "NULL");

    OK(gt_groups_by_key(&groups, ids, NULL));
    HOLDS(groups.keys, -1, 0, 2);
    GIVES(gt_segment_topk, (&result, fresh(), x, &groups, 1, NULL), 4, 2, 8);
    HOLDS(last(), 2, 1, 3);
    OK(gt_groups_delete(&groups));

    gt_tensor pair = upload(DIMS(1, 3), GT_INT64, 1, DIMS(2));
    OK(gt_groups_by_length(&groups, pair, NULL));
    GIVES(gt_reduce_sum_groups, (&result, x, &groups, NULL, NULL), 1, 14);
    OK(gt_groups_delete(&groups));
    OK(gt_groups_by_offsets(&groups, pair, NULL));
    FAILS(gt_reduce_sum_groups(&table, x, &groups, NULL, NULL), GT_ERR_SIZE, "of 3 rows");
    OK(gt_groups_delete(&groups));
    gt_tensor sorted = upload(DIMS(0, 1, 1, 1), GT_INT64, 1, DIMS(4));
    GIVES(gt_reduce_argmin, (&result, x, sorted, NULL, NULL), 0, 1);
}

static void test_along_axes(void) {
    gt_tensor x = upload(FLOATS(3, 0, 4, -2, 7, 4), GT_FLOAT32, 2, DIMS(2, 3)), untouched = NULL;
    OK(gt_sum(fresh(), x, 0, NULL, false, NULL));
    CHECK(holds(last(), 1, FLOATS(16)));
    OK(gt_mean(fresh(), x, 1, DIMS(0), false, NULL));
    CHECK(holds(last(), 3, FLOATS(0.5f, 3.5f, 4)));
    OK(gt_max(fresh(), x, 2, DIMS(1, 0), true, NULL));
    int ndims;
    OK(gt_tensor_get_num_dims(&ndims, last()));
    CHECK(ndims == 2 && holds(last(), 1, FLOATS(7)));
    OK(gt_min(fresh(), x, 1, DIMS(-1), false, NULL));
    CHECK(holds(last(), 2, FLOATS(0, -2)));
    OK(gt_any(fresh(), x, 0, DIMS(0), false, NULL));
    CHECK(holds(last(), 6, FLOATS(1, 0, 1, 1, 1, 1)));
    OK(gt_all(fresh(), x, 1, DIMS(1), false, NULL));
    CHECK(holds(last(), 2, FLOATS(0, 1)));
    OK(gt_argmax(fresh(), x, GT_NO_AXIS, false, NULL));
    CHECK(holds(last(), 1, FLOATS(4)));
    OK(gt_argmin(fresh(), x, 0, false, NULL));
    CHECK(holds(last(), 3, FLOATS(1, 0, 0)));
    OK(gt_cumulative_sum(fresh(), x, 1, true, NULL));
    CHECK(holds(last(), 8, FLOATS(0, 3, 3, 7, 0, -2, 5, 9)));
    OK(gt_sort(fresh(), x, 0, false, NULL));
    CHECK(holds(last(), 6, FLOATS(-2, 0, 4, 3, 7, 4)));
    OK(gt_argsort(fresh(), x, GT_NO_AXIS, true, NULL));
    CHECK(holds(last(), 6, FLOATS(4, 2, 5, 0, 1, 3)));
    OK(gt_nonzero(fresh(), x, NULL));
    CHECK(holds(last(), 10, FLOATS(0, 0, 1, 1, 1, 0, 2, 0, 1, 2)));
    FAILS(gt_sum(&untouched, x, 1, DIMS(2), false, NULL), GT_ERR_AXIS, "axis 2 is out of bounds");
    FAILS(gt_sum(&untouched, x, 1, NULL, false, NULL), GT_ERR_VALUE, "axis is NULL");
    CHECK(untouched == NULL);
}

static void test_ranges_joins_and_keys(void) {
    OK(gt_arange(fresh(), 2, -1, -2, GT_INT8, device, NULL));
    gt_tensor down = last(), untouched = NULL;
    OK(gt_arange_float(fresh(), 0.5, 2, 1, GT_FLOAT32, device, NULL));
    const gt_tensor vectors[] = {down, last()};
    OK(gt_stack(fresh(), 2, vectors, 1, NULL));
    const gt_tensor table = last(), tables[] = {table, table};
    CHECK(holds(table, 4, FLOATS(2, 0.5f, 0, 1.5f)));
    OK(gt_concat_along(fresh(), 2, tables, 1, NULL));
    CHECK(holds(last(), 8, FLOATS(2, 0.5f, 2, 0.5f, 0, 1.5f, 0, 1.5f)));

    const gt_selector rest = {.kind = GT_SELECT_ELLIPSIS};
    gt_tensor mask = upload((const bool[]){false, true}, GT_BOOL, 1, DIMS(2));
    OK(gt_tensor_pick(fresh(), table, 1, &rest, 1, mask, NULL));
    CHECK(holds(last(), 2, FLOATS(0.5f, 1.5f)));
    FAILS(gt_tensor_pick(&untouched, table, 1, &rest, 2, mask, NULL), GT_ERR_SIZE, "position is 2");
    OK(gt_tensor_assign_where(table, mask, upload(FLOATS(9), GT_FLOAT32, 0, NULL), NULL));
    CHECK(holds(table, 4, FLOATS(2, 0.5f, 9, 9)));
}

static void test_fork(void) {
    pid_t child = fork();
    if (child == 0) _exit(gt_synchronize() == GT_ERR_FORK ? 42 : 1);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

int main(void) {
    void (*tests[])(void) = {test_accessors,
                             test_typed_data,
                             test_placement,
                             test_housekeeping,
                             test_bad_descriptions,
                             test_dead_handles,
                             test_views,
                             test_out_with_nothing_to_move,
                             test_operations,
                             test_detect_in_another_type,
                             test_round_trip,
                             test_fill,
                             test_evaluate,
                             test_groups,
                             test_along_axes,
                             test_ranges_joins_and_keys,
                             test_strings,
                             test_scattered,
                             test_wrap_and_dlpack,
                             test_allocator,
                             test_threads,
                             test_fork};
    int gpus;
    bool available;
    OK(gt_cuda_available(&available));
    CHECK(available || strlen(gt_last_error()) > 0);
    OK(gt_cuda_device_count(&gpus));
    CHECK(available == (gpus > 0));
    for (device = GT_CPU; device <= (gpus ? GT_CUDA(0) : GT_CPU); device++) {
        for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
            tests[i]();
            while (made_count) OK(gt_tensor_delete(made[--made_count]));
            int64_t live, cached;
            OK(gt_synchronize());
            OK(gt_memory_stats(&live, &cached, device));
            CHECK(live == 0);
        }
        printf("passed on %s\n", device == GT_CPU ? "cpu" : "cuda:0");
    }
    return EXIT_SUCCESS;
}
