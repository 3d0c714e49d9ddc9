// The main job in C++: fold windows into messages, and keep the messages that score over 0.5.
// It runs on the GPU if there is one. See docs/c.md for how to build it.
#include <cstdio>
#include <cstdlib>
#include <gotensor.hpp>

using gotensor::call;
using gotensor::Tensor;

int main() {
    try {
        call(gt_require_version, GT_VERSION);
        int gpus;
        call(gt_cuda_device_count, &gpus);
        std::printf("device: %s\n", gpus ? "cuda:0" : "cpu");

        // Six windows of four messages, with a score for each of two classes.
        Tensor logits = Tensor::from<float>({-3, -2, 2, -1, -4, -5, -1, -2, -2, 3, 1, -6}, {6, 2});
        Tensor seq_ids = Tensor::from<int32_t>({0, 0, 1, 2, 2, 3}, {6});
        logits = call(gt_tensor_to, logits, gpus ? GT_CUDA(0) : GT_CPU);

        auto [probs, keep] = call(gt_detect, logits, seq_ids, 0.5, nullptr);
        std::vector<float> hits = call(gt_filter_rows, probs, keep).to_vector<float>();

        std::printf("flagged: %zu\n", hits.size() / 2);
        for (size_t i = 0; i < hits.size(); i += 2) std::printf("%.3f %.3f\n", hits[i], hits[i + 1]);
    } catch (const gotensor::Error &error) {
        std::fprintf(stderr, "gotensor error %d: %s\n", error.code(), error.what());
        return EXIT_FAILURE;
    }
}
