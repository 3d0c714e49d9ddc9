// A kernel decoded for running: a closure for each instruction, with its operands already resolved.
#pragma once
#include <array>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "lanes.h"

namespace sim::machine {

struct Warp;

// What an instruction does. The mask holds the lanes that are running and pass its guard, and is never empty.
using Action = std::function<void(Warp&, Mask)>;

struct Instruction {
  Action action;
  int guard;  // a predicate
  Mask guard_flip;
};

constexpr int bank_count = 5;
constexpr u32 grid_size_offset = 12;  // of gridDim.x, in bank 0
using Banks = std::array<std::string_view, bank_count>;

class Program {
 public:
  Program(std::string_view code, const std::string& listing);
  Program(const Program&) = delete;

  // Immediates and constants are spread over the lanes ahead of time, so that they read like a pair of registers.
  const Lanes* immediate(u64 value);
  const Lanes* constant(int bank, u32 offset);
  void load_constants(const Banks& banks);

  std::vector<Instruction> instructions;
  std::vector<std::string> texts;
  std::array<bool, bank_count> uses_bank = {};
  bool reads_grid_size = false;

 private:
  using Pair = std::array<Lanes, 2>;
  std::map<u64, Pair> immediates_;
  std::map<std::pair<int, u32>, Pair> constants_;
};

}  // namespace sim::machine
