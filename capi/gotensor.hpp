// Owners and exceptions for gotensor.h, which stays the reference for every operation. It needs C++17.
//
//   gotensor::Tensor probs = gotensor::call(gt_sigmoid, logits);
//   auto [values, indices] = gotensor::call(gt_topk, probs, 5);
#ifndef GOTENSOR_HPP
#define GOTENSOR_HPP

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "gotensor.h"

namespace gotensor {

// What every failure throws. what() is the library's message.
class Error : public std::runtime_error {
  public:
    Error(gt_err code, const std::string &message) : std::runtime_error(message), code_(code) {}
    gt_err code() const noexcept { return code_; }

  private:
    gt_err code_;
};

// Throws unless the C function that has just returned status succeeded.
inline void check(gt_err status) {
    if (status != GT_ERR_NONE) throw Error(status, gt_last_error());
}

// Gives the dtype of bool, float, double or a fixed-width integer type.
template <class T> constexpr gt_dtype dtype_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return GT_BOOL;
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
        return sizeof(T) == 4 ? GT_FLOAT32 : GT_FLOAT64;
    } else {
        static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "gotensor has no dtype for this type");
        if (std::is_signed_v<T>) {
            return sizeof(T) == 1   ? GT_INT8
                   : sizeof(T) == 2 ? GT_INT16
                   : sizeof(T) == 4 ? GT_INT32
                                    : GT_INT64;
        }
        return sizeof(T) == 1   ? GT_UINT8
               : sizeof(T) == 2 ? GT_UINT16
               : sizeof(T) == 4 ? GT_UINT32
                                : GT_UINT64;
    }
}

// Owns one handle, or none, and passes for it in any C function. It can be moved, and not copied.
template <class Handle, gt_err (*Delete)(Handle)> class Owner {
  public:
    Owner() = default;
    // Takes over a handle that a C function gave.
    explicit Owner(Handle handle) noexcept : handle_(handle) {}

    Handle get() const noexcept { return handle_.get(); }
    operator Handle() const noexcept { return get(); }

    // Gives up the handle, which is then yours to delete.
    [[nodiscard]] Handle release() noexcept { return handle_.release(); }

  private:
    struct Deleter {
        void operator()(Handle handle) const noexcept { (void)Delete(handle); }
    };
    std::unique_ptr<std::remove_pointer_t<Handle>, Deleter> handle_;
};

using Scattered = Owner<gt_scattered, gt_scattered_delete>;
using Shape = std::vector<int64_t>;

// Owns a gt_tensor.
class Tensor : public Owner<gt_tensor, gt_tensor_delete> {
  public:
    using Owner::Owner;

    // Views compact host memory, which must outlive the tensor and its views. Const memory is read-only.
    template <class T> static Tensor view(T *data, const Shape &shape) {
        return wrap(data, shape, nullptr, nullptr);
    }

    // Takes over a vector, which is freed once nothing uses it. The shape must have as many elements.
    template <class T> static Tensor from(std::vector<T> values, const Shape &shape) {
        static_assert(!std::is_same_v<T, bool>, "std::vector<bool> holds bits: use uint8_t, or Tensor::view");
        double count = 1; // which cannot overflow
        for (int64_t length : shape) count *= static_cast<double>(length);
        if (count != static_cast<double>(values.size())) {
            throw Error(GT_ERR_SIZE,
                        "Tensor::from: the shape does not fit " + std::to_string(values.size()) + " values");
        }
        auto kept = std::make_unique<std::vector<T>>(std::move(values));
        auto destroy = [](void *vector) { delete static_cast<std::vector<T> *>(vector); };
        Tensor tensor = wrap(kept->data(), shape, destroy, kept.get());
        (void)kept.release();
        return tensor;
    }

    gt_dtype dtype() const { return ask(gt_tensor_get_type); }
    gt_device device() const { return ask(gt_tensor_get_device); }
    // Gives the number of elements.
    int64_t size() const { return ask(gt_tensor_get_num_elements); }
    Shape shape() const { return each_axis(gt_tensor_get_dim); }
    // Gives the step along each axis, in elements.
    Shape strides() const { return each_axis(gt_tensor_get_stride); }

    // gt_tensor_get_data, for elements of type T. That must be const if the tensor is read-only.
    template <class T> T *data() const {
        require<std::remove_const_t<T>>();
        if (!std::is_const_v<T> && ask(gt_tensor_is_read_only)) {
            throw Error(GT_ERR_VALUE, "Tensor::data: the tensor is read-only, so ask for const elements");
        }
        return static_cast<T *>(ask(gt_tensor_get_data));
    }

    // Copies the elements, of type T, in row-major order, from any device and any strides.
    template <class T> std::vector<T> to_vector(gt_stream stream = nullptr) const {
        require<T>();
        if constexpr (std::is_same_v<T, bool>) {
            auto values = std::make_unique<bool[]>(static_cast<size_t>(size()));
            copy_to(values.get(), stream);
            return std::vector<bool>(values.get(), values.get() + size());
        } else {
            std::vector<T> values(static_cast<size_t>(size()));
            copy_to(values.data(), stream);
            return values;
        }
    }

  private:
    template <class T>
    static Tensor wrap(T *data, const Shape &shape, void (*release)(void *), void *context) {
        gt_memory memory{};
        memory.data = const_cast<std::remove_const_t<T> *>(data);
        memory.type = dtype_of<std::remove_const_t<T>>();
        memory.ndims = static_cast<int>(shape.size());
        memory.dims = shape.data();
        memory.read_only = std::is_const_v<T>;
        memory.release = release;
        memory.context = context;
        gt_tensor made;
        check(gt_tensor_wrap(&made, &memory));
        return Tensor(made);
    }

    template <class Answer> Answer ask(gt_err (*getter)(Answer *, gt_tensor)) const {
        Answer answer;
        check(getter(&answer, get()));
        return answer;
    }

    Shape each_axis(gt_err (*getter)(int64_t *, gt_tensor, int)) const {
        Shape answers(static_cast<size_t>(ask(gt_tensor_get_num_dims)));
        int axis = 0;
        for (int64_t &answer : answers) check(getter(&answer, get(), axis++));
        return answers;
    }

    template <class T> void require() const {
        if (dtype() == dtype_of<T>()) return;
        const char *held, *wanted;
        check(gt_dtype_get_name(&held, dtype()));
        check(gt_dtype_get_name(&wanted, dtype_of<T>()));
        throw Error(GT_ERR_TYPE, std::string("the tensor holds ") + held + ", not " + wanted);
    }

    template <class T> void copy_to(T *values, gt_stream stream) const {
        Tensor out = view(values, shape());
        const gt_options options{stream, nullptr, out};
        check(gt_tensor_to(nullptr, get(), GT_CPU, &options));
    }
};

namespace detail {

// Calls a C function, with NULL for its options if they are left out.
template <class... Params, class... Args> void invoke(gt_err (*function)(Params...), Args &&...args) {
    if constexpr (sizeof...(Args) + 1 == sizeof...(Params)) {
        check(function(std::forward<Args>(args)..., static_cast<const gt_options *>(nullptr)));
    } else {
        check(function(std::forward<Args>(args)...));
    }
}

template <class Wanted, class... Params> constexpr size_t count = (0 + ... + std::is_same_v<Wanted, Params>);

template <class Result, class Function, size_t... I, class... Args>
std::array<Result, sizeof...(I)> own(Function function, std::index_sequence<I...>, Args &&...args) {
    decltype(Result().get()) made[sizeof...(I)] = {};
    detail::invoke(function, &made[I]..., std::forward<Args>(args)...);
    return {Result(made[I])...};
}

} // namespace detail

// Calls a function of gotensor.h, and throws if it fails. Leave out the handles that it gives, which come
// back as a Tensor, a Scattered or an array of Tensors. The options may be left out too. Write nullptr, not
// NULL.
template <class... Params, class... Args> auto call(gt_err (*function)(Params...), Args &&...args) {
    constexpr size_t tensors = detail::count<gt_tensor *, Params...>;
    constexpr size_t results = tensors + detail::count<gt_scattered *, Params...>;
    if constexpr (results == 0) {
        detail::invoke(function, std::forward<Args>(args)...);
    } else {
        using Result = std::conditional_t<tensors == 0, Scattered, Tensor>;
        auto made =
            detail::own<Result>(function, std::make_index_sequence<results>(), std::forward<Args>(args)...);
        if constexpr (results == 1) {
            return Result(std::move(made[0]));
        } else {
            return made;
        }
    }
}

// Owns a gt_groups, and passes for a pointer to it. It can be moved, and not copied.
class Groups {
  public:
    // Calls a gt_groups_by_ function with its other arguments: Groups(gt_groups_by_key, keys).
    template <class... Params, class... Args>
    explicit Groups(gt_err (*function)(gt_groups *, Params...), Args &&...args) : groups_(new gt_groups{}) {
        groups_->size = sizeof(gt_groups);
        detail::invoke(function, groups_.get(), std::forward<Args>(args)...);
    }

    operator const gt_groups *() const noexcept { return groups_.get(); }
    const gt_groups *operator->() const noexcept { return groups_.get(); }

  private:
    struct Deleter {
        void operator()(gt_groups *groups) const noexcept {
            if (groups->offsets) (void)gt_groups_delete(groups);
            delete groups;
        }
    };
    std::unique_ptr<gt_groups, Deleter> groups_;
};

} // namespace gotensor

#endif
