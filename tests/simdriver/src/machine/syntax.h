// Splits a line of nvdisasm's text, such as "@!P0 FADD.FTZ R0, -|R1|, c[0x0][0x210]", into its parts.
#pragma once
#include <vector>

#include "warp.h"

namespace sim::machine {

struct Operand {
  enum class Kind { reg, predicate, integer, real, constant, address, barrier, name };

  Kind kind = Kind::name;
  std::string text;    // of a name, such as SR_TID.X, or of a real number
  std::string suffix;  // such as H0_H0 or B1; in an address, that of its register: 64, U32 or X4
  bool negated = false, inverted = false, absolute = false, uniform = false;
  int index = zero_register;          // of a register, predicate or barrier, or of the register in brackets
  int uniform_index = zero_register;  // of the uniform register in brackets
  int bank = 0;
  i64 value = 0;  // of an integer, or the offset in brackets
};

struct Syntax {
  explicit Syntax(std::string_view text);

  Operand guard;
  std::string mnemonic;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
};

}  // namespace sim::machine
