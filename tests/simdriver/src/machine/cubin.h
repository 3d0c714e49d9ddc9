// Reads a cubin: an ELF file with a section of code, and one of attributes, for each kernel.
#pragma once
#include <elf.h>

#include <map>
#include <string_view>
#include <vector>

#include "lanes.h"

namespace sim::machine {

struct Parameter {
  u32 offset, size;
};

struct KernelInfo {
  std::string name;
  std::string_view code;
  std::vector<Parameter> parameters = {};
  u32 parameter_base = 0;  // in constant bank 0
  u32 parameter_bytes = 0;
  u32 max_threads = 1024;
  u32 shared_bytes = 0;  // with those that the architecture reserves
  u32 stack_bytes = 0;
  u32 registers = 0;
};

struct Section {
  std::string_view name, bytes;  // a section that starts as zeros has no bytes
  size_t size;
  u32 type, target;  // the section that this one's relocations apply to
};

struct Symbol {
  std::string_view name;
  u32 section;
  u64 offset, size;
};

// Asks for the address of a symbol to be stored at an offset of a section.
struct Relocation {
  u64 offset;
  u32 type, symbol;
  i64 addend;
};

class Cubin {
 public:
  static size_t size_at(const void* image);
  static int arch_of(std::string_view image);

  explicit Cubin(std::string image);
  Cubin(const Cubin&) = delete;

  // Gives 0, the null section, if there is none of that name.
  u32 find_section(const std::string& name) const;
  std::vector<Relocation> relocations(u32 section) const;
  u32 reserved_shared_bytes() const { return arch >= 90 ? 1024 : 0; }

  int arch;
  std::vector<Section> sections;
  std::vector<Symbol> symbols;
  std::map<std::string, KernelInfo> kernels;

 private:
  void read_sections(const Elf64_Ehdr& header);
  void read_symbols();
  void read_kernel(const std::string& name, u32 code_section);
  void read_resources();

  const std::string image_;
  std::map<std::string_view, u32> section_names_;
};

// Reads a value that need not be aligned.
template <class T>
T read_at(std::string_view bytes, size_t offset) {
  if (offset > bytes.size() || sizeof(T) > bytes.size() - offset) throw Unsupported{"the image is cut short"};
  T value;
  memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace sim::machine
