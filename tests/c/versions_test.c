/* A program and a library of different versions. It prints the version of the header. */
#include "check.h"

/* A struct as a later header would have it. */
#define NEWER(type)                                                                                          \
    struct {                                                                                                 \
        type known;                                                                                          \
        int64_t added;                                                                                       \
    }

/* The call works while the added field is zero, and is refused if that is set or the size is wrong. */
#define GROWS(newer, call)                                                                                   \
    do {                                                                                                     \
        const size_t wrong[] = {0, sizeof(newer).known - 8, sizeof(newer) - 1, SIZE_MAX - 7};                \
        for (int i = 0; i < 4; i++) {                                                                        \
            (newer).known.size = wrong[i];                                                                   \
            FAILS(call, GT_ERR_VALUE, "must be sizeof(gt_");                                                 \
        }                                                                                                    \
        (newer).known.size = sizeof(newer);                                                                  \
        (newer).added = INT64_MIN;                                                                           \
        FAILS(call, GT_ERR_VALUE, "newer than gotensor");                                                    \
        (newer).added = 0;                                                                                   \
        OK(call);                                                                                            \
    } while (0)

#define INTS(...) ((const int64_t[]){__VA_ARGS__})
#define HOLDS(t, ...) CHECK(holds(t, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)))

static bool holds(gt_tensor t, const int64_t *expected, int64_t bytes) {
    int64_t *values, found;
    OK(gt_tensor_get_num_bytes(&found, t));
    OK(gt_tensor_get_int64(&values, t));
    return found == bytes && memcmp(values, expected, bytes) == 0;
}

static gt_tensor vector(int64_t count, const int64_t *values) {
    gt_tensor t;
    OK(gt_tensor_create(&t, (void *)values, 1, &count, NULL, GT_INT64));
    return t;
}

static void count_release(void *count) { ++*(int *)count; }

static void test_twins(gt_tensor x, gt_tensor offsets) {
    gt_tensor result, mask, seq_ids;
    int64_t written[3] = {0};
    NEWER(gt_options_v2) options = {.known = {.out = vector(3, written)}};
    GROWS(options, gt_tensor_copy(NULL, x, gt_options_from_v2(&options.known)));
    HOLDS(options.known.out, 5, 5, 7);
    options.known.size = sizeof options.known;
    OK(gt_cumulative_sum(NULL, x, 0, false, gt_options_from_v2(&options.known)));
    HOLDS(options.known.out, 5, 10, 17);

    NEWER(gt_segments_v2)
    segments = {.known = {.has_rows = true, .has_first_id = true, .rows = 5, .first_id = 4}};
    GROWS(segments,
          gt_reduce_sum(&result, x, x, gt_segments_from_v2(&segments.known), gt_options_from_v2(NULL)));
    HOLDS(result, 0, 10, 0, 7, 0);

    NEWER(gt_window_format_v2)
    format = {.known = {.length = 3, .pad = -1, .suffix_count = 1, .suffix = INTS(9)}};
    GROWS(format,
          gt_windows(&result, &mask, &seq_ids, x, offsets, gt_window_format_from_v2(&format.known), NULL));
    HOLDS(result, 5, 5, 9, 7, 9, -1);

    int releases = 0;
    NEWER(gt_memory_v2)
    memory = {.known = {.data = written,
                        .byte_offset = 8,
                        .type = GT_INT64,
                        .ndims = 1,
                        .dims = INTS(2),
                        .release = count_release,
                        .context = &releases}};
    GROWS(memory, gt_tensor_wrap(&result, gt_memory_from_v2(&memory.known)));
    HOLDS(result, 10, 17);
    OK(gt_tensor_delete(result));
    OK(gt_synchronize());
    CHECK(releases == 1);
}

static void test_sized_structs(gt_tensor x, gt_tensor offsets) {
    gt_tensor result, mask;
    NEWER(gt_padding) padding = {.known = {.left = true}};
    GROWS(padding, gt_pad(&result, &mask, x, offsets, &padding.known, NULL));
    HOLDS(result, 5, 5, 0, 7);

    NEWER(gt_batch)
    batch = {.known = {.rows = vector(2, INTS(2, 0)), .width = 1, .mask_rows = 3, .mask_width = 1}};
    GROWS(batch, gt_batch_take(&result, &batch.known, x, NULL));
    HOLDS(result, 7, 5);

    NEWER(gt_groups) groups = {0};
    GROWS(groups, gt_groups_by_key(&groups.known, x, NULL));
    HOLDS(groups.known.keys, 5, 7);
    GROWS(groups, gt_reduce_sum_groups(&result, x, &groups.known, NULL, NULL));
    HOLDS(result, 10, 7);
    GROWS(groups, gt_groups_delete(&groups.known));
    CHECK(groups.known.size == sizeof groups && !groups.known.keys);

    NEWER(gt_operand) operands[] = {{gt_operand_tensor(x), 0}, {gt_operand_int(1), 0}};
    operands[0].known.size = sizeof *operands;
    GROWS(operands[1], gt_evaluate(&result, "add", 2, &operands->known, NULL));
    HOLDS(result, 6, 6, 8);
}

int main(void) {
#if GT_VERSION < GT_MAKE_VERSION(0, 2, 0)
#error "GT_VERSION went back"
#endif
    CHECK(gt_version() == GT_VERSION);
    OK(gt_require_version(GT_VERSION));
    OK(gt_require_version(GT_MAKE_VERSION(0, 1, 999)));
    FAILS(gt_require_version(GT_VERSION + 1), GT_ERR_VALUE, "or later, and has loaded");
    FAILS(gt_require_version(GT_MAKE_VERSION(99, 8, 7)), GT_ERR_VALUE, "needs gotensor 99.8.7");

    gt_tensor x = vector(3, INTS(5, 5, 7)), offsets = vector(3, INTS(0, 2, 3));
    test_twins(x, offsets);
    test_sized_structs(x, offsets);
    printf("%d.%d.%d\n", GT_VERSION_MAJOR, GT_VERSION_MINOR, GT_VERSION_PATCH);
    return EXIT_SUCCESS;
}
