// What a handler uses to turn one instruction into an Action. It takes modifiers and operands as it understands
// them, and any that are left over make the instruction unknown, so none is ever silently ignored.
#pragma once
#include <optional>
#include <tuple>
#include <utility>

#include "operands.h"
#include "syntax.h"

namespace sim::machine {

class Decoder;
using Handler = Action (*)(Decoder&);
using Table = std::map<std::string, Handler>;

// One for each file in instructions/. A uniform twin, such as UIADD3, needs no entry.
Table atomic_instructions(), bit_instructions(), control_instructions(), conversion_instructions(),
    float_instructions(), half_instructions(), integer_instructions(), move_instructions(), memory_instructions(),
    warp_instructions();

class Decoder {
 public:
  using Kind = Operand::Kind;

  struct Position {
    u64 origin;  // the address that the listing gives to the kernel's first instruction
    u32 index;
    u32 immediate_field;  // the bits of a real number, whose text loses a NaN's payload
  };

  Decoder(Program& program, std::string_view text, Position position)
      : program(program), position(position), syntax_(text) {}

  Instruction decode();

  // Takes a modifier, and says if it was there.
  bool has(std::string_view modifier);
  bool has_any_modifier() const { return !syntax_.modifiers.empty(); }
  // Takes modifiers that change nothing that is modelled, such as cache hints.
  void ignore(std::initializer_list<std::string_view> modifiers);

  // Takes the instruction's first modifier that is among the options, and gives its meaning.
  template <class T>
  T choose(std::initializer_list<std::pair<std::string_view, T>> options, std::optional<T> fallback = {}) {
    for (const std::string& modifier : syntax_.modifiers) {
      for (const auto& [name, meaning] : options) {
        if (name == modifier && has(name)) return meaning;
      }
    }
    if (!fallback) throw Unsupported{"an unknown variant of " + syntax_.mnemonic};
    return *fallback;
  }

  // Operands are taken from left to right.
  size_t operands_left() const { return syntax_.operands.size() - taken_; }
  bool next_is(Kind kind) const { return operands_left() && syntax_.operands[taken_].kind == kind; }
  Operand& peek();
  Operand take(Kind kind);
  // Takes the suffix of the next operand, which source() would refuse.
  std::string take_suffix() { return std::exchange(peek().suffix, ""); }
  // Takes a suffix that names a byte or a half of the next operand, such as B1 or H1, and gives its first bit.
  int take_byte_offset();
  i64 integer() { return take(Kind::integer).value; }
  // Takes an address in the code, and gives the index of its instruction.
  u32 label();

  template <class T>
  Source<T> source() {
    Operand operand = peek();
    Source<T> source{place(sizeof(T) == 8 && !std::is_integral_v<T>)};
    using Bits = typename Source<T>::Bits;
    if constexpr (std::is_integral_v<T>) {
      if (operand.absolute) throw Unsupported{"the magnitude of an integer"};
      source.flip = operand.negated || operand.inverted ? ~Bits(0) : 0;
      source.add = operand.negated;
    } else {
      constexpr Bits sign = Bits(1) << (8 * sizeof(T) - 1);
      source.keep = operand.absolute ? ~sign : ~Bits(0);
      source.flip = operand.negated ? sign : 0;
    }
    return source;
  }

  template <class T>
  Target<T> target() {
    Operand operand = take(std::is_same_v<T, bool> ? Kind::predicate : Kind::reg);
    if (operand.index == (std::is_same_v<T, bool> ? true_predicate : zero_register)) return {};
    return {operand.index, operand.uniform ? all_lanes : 0};
  }

  Target<bool> optional_predicate_target() { return next_is(Kind::predicate) ? target<bool>() : Target<bool>{}; }
  Source<bool> optional_predicate(Source<bool> fallback);

  // For an instruction that is a function of each lane's values. The function's types say how to take the operands.
  template <class Function>
  Action lanewise(Function function) {
    return lanewise_as(function, &Function::operator());
  }

  // Wraps an action in the rounding mode (RN, RM, RP or RZ) and the flushing of subnormals (FTZ) that are asked for.
  Action in_float_mode(Action action);

  Program& program;
  const Position position;

 private:
  Place place(bool is_double);

  template <class Function, class Result, class... Arguments>
  Action lanewise_as(Function function, Result (Function::*)(Arguments...) const) {
    std::tuple operands{target<Result>(), source<Arguments>()...};  // braces keep the order
    return std::apply([&](auto... each) { return machine::lanewise(function, each...); }, operands);
  }

  Syntax syntax_;
  size_t taken_ = 0;
};

template <>
Source<bool> Decoder::source<bool>();

}  // namespace sim::machine
