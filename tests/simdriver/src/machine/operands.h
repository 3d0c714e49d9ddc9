// Decoded operands. A Source, bound to a warp by in(), gives a value for each lane; a Target takes one.
// All of it inlines into loops over the lanes that the compiler vectorises.
#pragma once
#include <type_traits>

#include "warp.h"

namespace sim::machine {

// A register, or else an immediate or a constant that the program has spread over the lanes.
struct Place {
  const Lanes* fixed = nullptr;
  int index = zero_register;

  const Lanes* in(const Warp& warp) const { return fixed ? fixed : warp.registers + index; }
};

// A number of 4 or 8 bytes. -x and ~x, and for floats |x|, come down to the same few bit operations.
template <class T>
struct Source {
  using Bits = std::conditional_t<sizeof(T) == 8, u64, u32>;

  Place place;
  Bits keep = ~Bits(0), flip = 0, add = 0;

  auto in(const Warp& warp) const {
    return [words = place.in(warp), keep = keep, flip = flip, add = add](int lane) {
      Bits bits = words[0][lane];
      if constexpr (sizeof(T) == 8) bits |= u64(words[1][lane]) << 32;
      if constexpr (std::is_integral_v<T>) return T((bits ^ flip) + add);
      else return bit_cast<T>((bits & keep) ^ flip);
    };
  }
};

template <>
struct Source<bool> {
  int index = true_predicate;
  Mask flip = 0;

  Mask mask(const Warp& warp) const { return warp.predicates[index] ^ flip; }
  auto in(const Warp& warp) const {
    return [lanes = mask(warp)](int lane) { return has_lane(lanes, lane); };
  }
};

constexpr Source<bool> always{}, never{true_predicate, all_lanes};

// The lanes for which test(lane) holds.
template <class Test>
inline Mask lanes_where(Test test) {
  Lanes results;
  for (int lane = 0; lane < warp_size; ++lane) results[lane] = test(lane) ? ~0u : 0;
  return top_bits(results);
}

template <class T>
struct Target {
  int index = discarded_register;
  Mask forced = 0;  // a uniform register is written in every lane

  // compute(lane) runs for idle lanes too, and all before anything is written.
  template <class Compute>
  void set(Warp& warp, Mask lanes, Compute compute) const {
    Lanes words[sizeof(T) / 4];
    for (int lane = 0; lane < warp_size; ++lane) {
      auto bits = bit_cast<typename Source<T>::Bits>(T(compute(lane)));
      words[0][lane] = bits;
      if constexpr (sizeof(T) == 8) words[1][lane] = bits >> 32;
    }
    for (size_t word = 0; word < sizeof(T) / 4; ++word)
      assign(warp.registers[index + word], lanes | forced, words[word]);
  }
};

template <>
struct Target<bool> {
  int index = discarded_predicate;
  Mask forced = 0;

  bool wanted() const { return index != discarded_predicate; }
  void set_mask(Warp& warp, Mask lanes, Mask values) const {
    Mask& predicate = warp.predicates[index];
    predicate ^= (predicate ^ values) & (lanes | forced);
  }
  template <class Compute>
  void set(Warp& warp, Mask lanes, Compute compute) const {
    set_mask(warp, lanes, lanes_where(compute));
  }
};

// The action that sets target = function(sources...) in each lane.
template <class Function, class Result, class... Sources>
Action lanewise(Function function, Target<Result> target, Sources... sources) {
  return [=](Warp& warp, Mask lanes) __attribute__((flatten)) {
    auto apply = [&, function](auto... values) {
      target.set(warp, lanes, [=]([[maybe_unused]] int lane) { return function(values(lane)...); });
    };
    apply(sources.in(warp)...);
  };
}

}  // namespace sim::machine
