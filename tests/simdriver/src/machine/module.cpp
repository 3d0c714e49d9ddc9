#include "module.h"

#include "tools.h"

namespace sim::machine {
namespace {

constexpr uintptr_t first_external = 0xfffe'0000'0000'0000;
constexpr u32 relocate_64_bits = 2, relocate_generic_64_bits = 4;

}  // namespace

Program& Module::program(const KernelInfo& kernel) {
  auto found = programs_.find(&kernel);
  if (found != programs_.end()) return found->second;
  if (!cubin.relocations(cubin.find_section(".text." + kernel.name)).empty()) {
    throw Unsupported{"code with relocations, as separate compilation gives, is not simulated"};
  }
  return programs_.try_emplace(&kernel, kernel.code, disassemble(cubin, kernel, strict)).first->second;
}

std::string_view Module::constant_bank(const KernelInfo& kernel, int bank) {
  std::string name = ".nv.constant" + std::to_string(bank);
  if (u32 own = cubin.find_section(name + "." + kernel.name)) return cubin.sections[own].bytes;
  u32 common = cubin.find_section(name);
  if (cubin.sections[common].size == 0) return {};
  return {place(common), cubin.sections[common].size};
}

uintptr_t Module::address_of(const Symbol& symbol) {
  if (symbol.section == SHN_UNDEF) return first_external + (&symbol - cubin.symbols.data());
  // A kernel's callees share its section, and calls count from the start of that.
  if (cubin.sections.at(symbol.section).name.substr(0, 6) == ".text.") return symbol.offset;
  return reinterpret_cast<uintptr_t>(place(symbol.section)) + symbol.offset;
}

std::string_view Module::external_at(uintptr_t address) const {
  return address - first_external < cubin.symbols.size() ? cubin.symbols[address - first_external].name : "";
}

// A section of data gets managed memory, which kernels and copies can reach, and which no test counts.
char* Module::place(u32 index) {
  if (auto found = placed_.find(index); found != placed_.end()) return found->second;
  const Section& section = cubin.sections[index];
  auto memory = reinterpret_cast<char*>(allocate(std::max<size_t>(section.size, 1), Memory::managed, context).base);
  placed_[index] = memory;
  std::copy(section.bytes.begin(), section.bytes.end(), memory);
  for (const Relocation& relocation : cubin.relocations(index)) {
    if (relocation.type != relocate_64_bits && relocation.type != relocate_generic_64_bits) {
      throw Unsupported{"relocations of type " + std::to_string(relocation.type) + " are not simulated"};
    }
    u64 address = read_at<u64>(section.bytes, relocation.offset) + relocation.addend;
    address += address_of(cubin.symbols.at(relocation.symbol));
    memcpy(memory + relocation.offset, &address, sizeof address);
  }
  return memory;
}

}  // namespace sim::machine
