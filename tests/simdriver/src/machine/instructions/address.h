// The operand in brackets of a load, a store or an atomic.
#pragma once
#include "../block.h"
#include "../decoder.h"

namespace sim::machine {

class Address {
 public:
  Address(Decoder& in, Space space) : space(space) {
    in.ignore({"E", "SYS", "GPU", "SM", "CTA", "CONSTANT", "PRIVATE", "EF", "EL", "EU", "LU", "NA", "LTC64B", "LTC128B",
               "LTC256B"});  // scopes and cache hints
    Operand operand = in.take(Operand::Kind::address);
    index_ = operand.index;
    uniform_index_ = operand.uniform_index;
    offset_ = operand.value;
    const std::string& suffix = operand.suffix;
    if (suffix == "U32") upper_bits_ = 0;
    else if (suffix[0] == 'X') scale_ = std::stoi(suffix.substr(1));
    else if (!suffix.empty() && suffix != "64") throw Unsupported{"the unknown address suffix " + suffix};
  }

  Addresses in(const Warp& warp) const {
    const Lanes *words = warp.registers + index_, *uniform = warp.registers + uniform_index_;
    Addresses addresses;
    if (space == Space::shared || space == Space::local) {
      u32 base = uniform[0][0] + offset_;
      // The top byte of a shared address names a block of the cluster.
      for (int lane = 0; lane < warp_size; ++lane) addresses[lane] = (words[0][lane] * scale_ + base) & 0xffffff;
    } else {
      u64 base = (uniform[0][0] | u64(uniform[1][0]) << 32) + offset_;
      for (int lane = 0; lane < warp_size; ++lane) {
        addresses[lane] = (words[0][lane] | u64(words[1][lane] & upper_bits_) << 32) + base;
      }
    }
    return addresses;
  }

  Space space;

 private:
  int index_, uniform_index_;
  i64 offset_;
  u32 scale_ = 1, upper_bits_ = ~0u;
};

}  // namespace sim::machine
