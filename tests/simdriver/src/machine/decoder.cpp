#include "decoder.h"

#include <algorithm>

#include "tools.h"

namespace sim::machine {
namespace {

Handler find_handler(const std::string& mnemonic) {
  static const Table* const handlers = [] {
    auto* all = new Table;
    for (auto table :
         {atomic_instructions, bit_instructions, control_instructions, conversion_instructions, float_instructions,
          half_instructions, integer_instructions, move_instructions, memory_instructions, warp_instructions}) {
      all->merge(table());
    }
    return all;
  }();
  auto found = handlers->find(mnemonic);
  if (found == handlers->end() && mnemonic[0] == 'U') found = handlers->find(mnemonic.substr(1));
  if (found == handlers->end()) throw Unsupported{"the unknown instruction " + mnemonic};
  return found->second;
}

}  // namespace

Instruction Decoder::decode() {
  Action action = find_handler(syntax_.mnemonic)(*this);
  if (!syntax_.modifiers.empty())
    throw Unsupported{"the unknown modifier " + syntax_.mnemonic + "." + syntax_.modifiers[0]};
  if (operands_left()) throw Unsupported{"an operand too many for " + syntax_.mnemonic};
  return {std::move(action), syntax_.guard.index, syntax_.guard.inverted ? all_lanes : 0};
}

bool Decoder::has(std::string_view modifier) {
  auto found = std::find(syntax_.modifiers.begin(), syntax_.modifiers.end(), modifier);
  if (found == syntax_.modifiers.end()) return false;
  syntax_.modifiers.erase(found);
  return true;
}

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (std::string_view modifier : modifiers) has(modifier);
}

Operand& Decoder::peek() {
  if (!operands_left()) throw Unsupported{"an operand too few for " + syntax_.mnemonic};
  return syntax_.operands[taken_];
}

Operand Decoder::take(Kind kind) {
  Operand& operand = peek();
  if (operand.kind != kind) throw Unsupported{"an unexpected kind of operand for " + syntax_.mnemonic};
  if (!operand.suffix.empty() && kind != Kind::address) {
    throw Unsupported{"the unknown operand suffix " + operand.suffix + " for " + syntax_.mnemonic};
  }
  if (kind == Kind::constant) {
    if (operand.bank >= bank_count) throw Unsupported{"an unknown constant bank"};
    program.uses_bank[operand.bank] = true;
    program.reads_grid_size |= operand.bank == 0 && operand.value == grid_size_offset;
  }
  ++taken_;
  return operand;
}

int Decoder::take_byte_offset() {
  const std::string& suffix = peek().suffix;
  if (suffix.size() != 2 || (suffix[0] != 'B' && suffix[0] != 'H')) return 0;
  int unit = suffix[0] == 'B' ? 8 : 16;
  return unit * (take_suffix()[1] - '0');
}

u32 Decoder::label() { return (integer() - position.origin) / instruction_bytes; }

Place Decoder::place(bool is_double) {
  if (next_is(Kind::integer)) return {program.immediate(integer())};
  if (next_is(Kind::real)) {
    take(Kind::real);
    return {program.immediate(u64(position.immediate_field) << (is_double ? 32 : 0))};
  }
  if (!next_is(Kind::constant)) return {nullptr, take(Kind::reg).index};
  Operand constant = take(Kind::constant);
  if (constant.index != zero_register || constant.uniform_index != zero_register) {
    throw Unsupported{"an indexed constant for " + syntax_.mnemonic};
  }
  return {program.constant(constant.bank, constant.value)};
}

template <>
Source<bool> Decoder::source<bool>() {
  Operand operand = take(Kind::predicate);
  return {operand.index, operand.inverted ? all_lanes : 0};
}

Source<bool> Decoder::optional_predicate(Source<bool> fallback) {
  return next_is(Kind::predicate) ? source<bool>() : fallback;
}

Action Decoder::in_float_mode(Action action) {
  u32 mode = choose<u32>({{"RN", 0}, {"RM", _MM_ROUND_DOWN}, {"RP", _MM_ROUND_UP}, {"RZ", _MM_ROUND_TOWARD_ZERO}}, 0);
  if (has("FTZ")) mode |= _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
  if (mode == 0) return action;
  return [=](Warp& warp, Mask lanes) {
    _mm_setcsr(_MM_MASK_MASK | mode);
    action(warp, lanes);
    _mm_setcsr(_MM_MASK_MASK);
  };
}

}  // namespace sim::machine
