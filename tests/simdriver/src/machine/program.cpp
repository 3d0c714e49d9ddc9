#include "program.h"

#include <set>
#include <sstream>

#include "cubin.h"
#include "decoder.h"
#include "tools.h"

namespace sim::machine {
namespace {

void spread(u64 value, std::array<Lanes, 2>& pair) {
  pair[0].fill(value);
  pair[1].fill(value >> 32);
}

}  // namespace

Program::Program(std::string_view code, const std::string& listing) {
  std::istringstream lines(listing);
  u64 origin = std::stoull(listing, nullptr, 16);
  std::set<std::string> problems;
  std::string report;
  for (std::string line; std::getline(lines, line);) {
    u32 index = texts.size();
    texts.push_back(line.substr(line.find(' ') + 1));
    try {
      u32 immediate_field = read_at<u32>(code, index * instruction_bytes + 4);
      instructions.push_back(Decoder(*this, texts.back(), {origin, index, immediate_field}).decode());
    } catch (const Unsupported& refusal) {
      if (problems.insert(refusal.problem).second) report += "\n  " + refusal.problem + " in: " + texts.back();
    }
  }
  if (!report.empty()) throw Unsupported{"it needs what docs/machine-code.md says how to add:" + report};
}

const Lanes* Program::immediate(u64 value) {
  auto [entry, fresh] = immediates_.try_emplace(value);
  if (fresh) spread(value, entry->second);
  return entry->second.data();
}

const Lanes* Program::constant(int bank, u32 offset) { return constants_[{bank, offset}].data(); }

void Program::load_constants(const Banks& banks) {
  for (auto& [place, pair] : constants_) {
    auto [bank, offset] = place;
    u64 value = 0;
    if (offset < banks[bank].size()) banks[bank].copy(reinterpret_cast<char*>(&value), sizeof value, offset);
    spread(value, pair);
  }
}

}  // namespace sim::machine
