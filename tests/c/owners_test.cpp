// Tests gotensor.hpp, on the CPU and on a CUDA device if there is one.
#include <gotensor.hpp>

#include "check.h"

using namespace gotensor;
using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

#define THROWS(expression, expected, words)                                                                  \
    try {                                                                                                    \
        (void)(expression);                                                                                  \
        CHECK(!"it threw");                                                                                  \
    } catch (const Error &error) {                                                                           \
        CHECK(error.code() == (expected) && strstr(error.what(), words));                                    \
    }

static_assert(!std::is_copy_constructible_v<Tensor> && std::is_nothrow_move_constructible_v<Tensor>);
static_assert(!std::is_convertible_v<gt_tensor, Tensor>, "a borrowed handle must not be taken over unasked");

static gt_device device;

template <class T> static Tensor upload(std::vector<T> values, const Shape &shape) {
    return call(gt_tensor_to, Tensor::from(std::move(values), shape), device);
}

static bool deleted(gt_tensor handle) {
    gt_dtype type;
    return gt_tensor_get_type(&type, handle) == GT_ERR_HANDLE;
}

static void test_ownership() {
    Tensor t = upload<float>({1, 2}, {2});
    gt_tensor first = t;
    Tensor moved = std::move(t);
    CHECK(!t && moved.get() == first);
    THROWS(t.size(), GT_ERR_HANDLE, "NULL");
    moved = call(gt_tensor_copy, moved);
    CHECK(deleted(first) && moved.to_vector<float>() == (Floats{1, 2}));
    gt_tensor released = moved.release();
    CHECK(!moved && !deleted(released));
    THROWS(call(gt_topk, Tensor(released), 3), GT_ERR_SIZE, "topk");
    CHECK(deleted(released));
}

static void test_memory() {
    Floats values{1, 2, 3};
    const float *address = values.data();
    const int64_t start = 1, stop = 3;
    Tensor tail = call(gt_tensor_slice, Tensor::from(std::move(values), {3}), 1, &start, &stop);
    call(gt_synchronize);
    CHECK(tail.data<float>() == address + 1 && tail.data<const float>()[1] == 3);

    Tensor constant = Tensor::view(address, {2});
    CHECK(constant.data<const float>() == address);
    THROWS(constant.data<float>(), GT_ERR_VALUE, "read-only");
    THROWS(call(gt_tensor_assign, constant, tail), GT_ERR_VALUE, "read-only");
    THROWS(tail.data<double>(), GT_ERR_TYPE, "holds float32, not float64");
    THROWS(tail.to_vector<int32_t>(), GT_ERR_TYPE, "holds float32, not int32");
    THROWS(Tensor::from<float>({1, 2}, {3}), GT_ERR_SIZE, "2 values");
    THROWS(Tensor::from<float>({1, 2}, {-1, -2}), GT_ERR_SIZE, "negative");
    THROWS(Tensor::from<float>({}, {INT64_C(1) << 32, INT64_C(1) << 32}), GT_ERR_SIZE, "0 values");
}

template <class T> static void round_trip(gt_dtype type) {
    Tensor t = upload<T>({1, 100}, {2});
    CHECK(t.dtype() == type && t.to_vector<T>() == (std::vector<T>{1, 100}));
}

static void test_values() {
    round_trip<int8_t>(GT_INT8), round_trip<int16_t>(GT_INT16), round_trip<int32_t>(GT_INT32);
    round_trip<uint8_t>(GT_UINT8), round_trip<uint16_t>(GT_UINT16), round_trip<uint32_t>(GT_UINT32);
    round_trip<long long>(GT_INT64), round_trip<uint64_t>(GT_UINT64), round_trip<double>(GT_FLOAT64);

    const int64_t axes[] = {1, 0};
    Tensor t = call(gt_tensor_permute, upload<float>({1, 2, 3, 4, 5, 6}, {2, 3}), 2, axes);
    CHECK(t.device() == device && t.size() == 6 && t.shape() == (Shape{3, 2}) &&
          t.strides() == (Shape{1, 3}));
    CHECK(t.to_vector<float>() == (Floats{1, 4, 2, 5, 3, 6}));
    CHECK(call(gt_threshold, t, 5, true).to_vector<bool>() == (std::vector<bool>{false, false, true}));
    CHECK(upload<float>({}, {0, 3}).to_vector<float>().empty());
    CHECK(upload<float>({7}, {}).to_vector<float>() == Floats{7});
}

static void test_calls() {
    Tensor x = upload<float>({1, 5, 3}, {3}), out = upload<float>({0, 0, 0}, {3});
    auto [values, indices] = call(gt_topk, x, 2);
    CHECK(values.to_vector<float>() == (Floats{5, 3}) && indices.to_vector<int64_t>() == (Ints{1, 2}));

    const gt_operand operands[] = {gt_operand_tensor(x), gt_operand_int(1)};
    const gt_options_v2 options{sizeof options, nullptr, nullptr, out};
    call(gt_evaluate, "add", 2, operands, gt_options_from_v2(&options));
    CHECK(out.to_vector<float>() == (Floats{2, 6, 4}));

    const gt_tensor parts[] = {values, x};
    CHECK(call(gt_concat, 2, parts).to_vector<float>() == (Floats{5, 3, 1, 5, 3}));
}

static void test_groups_and_scattered() {
    Groups groups(gt_groups_by_key, upload<int64_t>({9, 4, 9}, {3}));
    CHECK(groups->rows == 3 && call(gt_tensor_copy, groups->keys).to_vector<int64_t>() == (Ints{4, 9}));
    Groups moved = std::move(groups);
    Tensor sums = call(gt_reduce_sum_groups, upload<float>({1, 5, 3}, {3}), moved, nullptr);
    CHECK(sums.to_vector<float>() == (Floats{5, 4}));
    THROWS(Groups(gt_groups_by_id, upload<int64_t>({2}, {1}), 1), GT_ERR_INDEX, "2");

    float left = 1, right = 2;
    const gt_buffer buffers[] = {{&left, 4, false}, {&right, 4, false}};
    const int64_t length = 2;
    Scattered pieces = call(gt_scattered_create, 2, buffers, 1, &length, GT_FLOAT32);
    CHECK(call(gt_scattered_gather, pieces, true).to_vector<float>() == (Floats{1, 2}));
}

int main() {
    int gpus;
    call(gt_cuda_device_count, &gpus);
    for (device = GT_CPU; device <= (gpus ? GT_CUDA(0) : GT_CPU); device++) {
        for (auto test : {test_ownership, test_memory, test_values, test_calls, test_groups_and_scattered}) {
            test();
            int64_t live, cached;
            call(gt_synchronize);
            call(gt_memory_stats, &live, &cached, device);
            CHECK(live == 0);
        }
        printf("passed on %s\n", device == GT_CPU ? "cpu" : "cuda:0");
    }
}
