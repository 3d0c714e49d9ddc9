/* The main job in C: fold windows into messages, and keep the messages that score over 0.5.
 * It runs on the GPU if there is one. See docs/c.md for how to build it. */
#include <gotensor.h>
#include <stdio.h>
#include <stdlib.h>

static void check(gt_err error) {
    if (error != GT_ERR_NONE) {
        fprintf(stderr, "gotensor error %d: %s\n", (int)error, gt_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    /* Six windows of four messages, with a score for each of two classes. */
    float scores[6][2] = {{-3, -2}, {2, -1}, {-4, -5}, {-1, -2}, {-2, 3}, {1, -6}};
    int32_t message_of_window[6] = {0, 0, 1, 2, 2, 3};
    const int64_t dims[] = {6, 2};

    int gpus;
    check(gt_cuda_device_count(&gpus));
    printf("device: %s\n", gpus ? "cuda:0" : "cpu");

    gt_tensor host, seq_ids, logits, maxima, probs, keep, ranges, hits, result;
    check(gt_tensor_create(&host, scores, 2, dims, NULL, GT_FLOAT32));
    check(gt_tensor_create(&seq_ids, message_of_window, 1, dims, NULL, GT_INT32));
    check(gt_tensor_to(&logits, host, gpus ? GT_CUDA(0) : GT_CPU, NULL));

    check(gt_reduce_max(&maxima, logits, seq_ids, NULL, NULL));
    check(gt_sigmoid(&probs, maxima, NULL));
    check(gt_threshold(&keep, probs, 0.5, true, NULL));
    check(gt_row_ranges(&ranges, keep, NULL));
    check(gt_copy_rows(&hits, probs, ranges, NULL));

    int64_t rows;
    float *values;
    check(gt_tensor_to(&result, hits, GT_CPU, NULL));
    check(gt_tensor_get_dim(&rows, result, 0));
    check(gt_tensor_get_float32(&values, result));
    printf("flagged: %d\n", (int)rows);
    for (int64_t row = 0; row < rows; row++) printf("%.3f %.3f\n", values[2 * row], values[2 * row + 1]);

    gt_tensor handles[] = {host, seq_ids, logits, maxima, probs, keep, ranges, hits, result};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) check(gt_tensor_delete(handles[i]));
    return EXIT_SUCCESS;
}
