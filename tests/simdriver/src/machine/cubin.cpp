#include "cubin.h"

#include <algorithm>

namespace sim::machine {
namespace {

// `cuobjdump -elf` prints these with the prefix EIATTR_.
enum Attribute : u8 {
  max_threads = 0x05,
  param_cbank = 0x0a,
  frame_size = 0x11,
  min_stack_size = 0x12,
  kparam_info = 0x17,
  regcount = 0x2f,
  kparam_info_v2 = 0x45,
};

constexpr u8 entry_point_flag = 0x10;

// A record has a format, an attribute and two more bytes, which in one format are the size of what follows.
template <class Visit>
void each_attribute(std::string_view records, Visit visit) {
  constexpr u8 sized_format = 4;
  for (size_t at = 0; at < records.size();) {
    size_t size = read_at<u8>(records, at) == sized_format ? read_at<u16>(records, at + 2) : 0;
    visit(Attribute(read_at<u8>(records, at + 1)), records.substr(at + 4, size));
    at += 4 + size;
  }
}

}  // namespace

size_t Cubin::size_at(const void* image) {
  auto header = read_at<Elf64_Ehdr>({static_cast<const char*>(image), sizeof(Elf64_Ehdr)}, 0);
  return std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                  header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
}

int Cubin::arch_of(std::string_view image) {
  auto header = read_at<Elf64_Ehdr>(image, 0);
  if (header.e_machine != EM_CUDA) throw Unsupported{"the ELF file is not a cubin"};
  bool from_cuda_13 = header.e_ident[EI_ABIVERSION] >= 8;
  return header.e_flags >> (from_cuda_13 ? 8 : 0) & 0xff;
}

Cubin::Cubin(std::string image) : arch(arch_of(image)), image_(std::move(image)) {
  read_sections(read_at<Elf64_Ehdr>(image_, 0));
  read_symbols();
  read_resources();
}

void Cubin::read_sections(const Elf64_Ehdr& header) {
  auto entry = [&](u32 index) { return read_at<Elf64_Shdr>(image_, header.e_shoff + index * sizeof(Elf64_Shdr)); };
  const char* names = image_.data() + entry(header.e_shstrndx).sh_offset;
  for (u32 index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section = entry(index);
    std::string_view bytes = std::string_view(image_).substr(std::min(section.sh_offset, image_.size()));
    bytes = bytes.substr(0, section.sh_type == SHT_NOBITS ? 0 : section.sh_size);
    sections.push_back({names + section.sh_name, bytes, section.sh_size, section.sh_type, section.sh_info});
    section_names_[sections.back().name] = index;
  }
}

void Cubin::read_symbols() {
  std::string_view table = sections[find_section(".symtab")].bytes;
  const char* names = sections[find_section(".strtab")].bytes.data();
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Sym)) {
    auto symbol = read_at<Elf64_Sym>(table, at);
    symbols.push_back({names + symbol.st_name, symbol.st_shndx, symbol.st_value, symbol.st_size});
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & entry_point_flag) {
      read_kernel(names + symbol.st_name, symbol.st_shndx);
    }
  }
}

void Cubin::read_kernel(const std::string& name, u32 code_section) {
  KernelInfo& kernel = kernels[name] = {name, sections.at(code_section).bytes};
  kernel.shared_bytes = std::max<u32>(sections[find_section(".nv.shared." + name)].size, reserved_shared_bytes());
  each_attribute(sections[find_section(".nv.info." + name)].bytes, [&](Attribute attribute, std::string_view value) {
    if (attribute == max_threads) {
      kernel.max_threads = read_at<u32>(value, 0) * read_at<u32>(value, 4) * read_at<u32>(value, 8);
    } else if (attribute == param_cbank) {
      kernel.parameter_base = read_at<u16>(value, 4);
      kernel.parameter_bytes = read_at<u16>(value, 6);
    } else if (attribute == kparam_info || attribute == kparam_info_v2) {
      size_t ordinal = read_at<u16>(value, 4);
      u32 size = attribute == kparam_info ? read_at<u32>(value, 8) >> 18 : read_at<u16>(value, 8);
      kernel.parameters.resize(std::max(kernel.parameters.size(), ordinal + 1));
      kernel.parameters[ordinal] = {read_at<u16>(value, 6), size};
    }
  });
}

void Cubin::read_resources() {
  each_attribute(sections[find_section(".nv.info")].bytes, [&](Attribute attribute, std::string_view value) {
    if (attribute != regcount && attribute != frame_size && attribute != min_stack_size) return;
    auto kernel = kernels.find(std::string(symbols.at(read_at<u32>(value, 0)).name));
    if (kernel == kernels.end()) return;
    u32& resource = attribute == regcount ? kernel->second.registers : kernel->second.stack_bytes;
    resource = std::max<i32>(resource, read_at<i32>(value, 4));  // recursion gives a stack size of -1
  });
}

u32 Cubin::find_section(const std::string& name) const {
  auto found = section_names_.find(name);
  return found == section_names_.end() ? 0 : found->second;
}

std::vector<Relocation> Cubin::relocations(u32 target) const {
  std::vector<Relocation> found;
  for (const Section& section : sections) {
    if ((section.type != SHT_REL && section.type != SHT_RELA) || section.target != target) continue;
    bool has_addend = section.type == SHT_RELA;
    for (size_t at = 0; at < section.bytes.size(); at += has_addend ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) {
      auto entry = read_at<Elf64_Rel>(section.bytes, at);
      i64 addend = has_addend ? read_at<Elf64_Rela>(section.bytes, at).r_addend : 0;
      found.push_back({entry.r_offset, u32(ELF64_R_TYPE(entry.r_info)), u32(ELF64_R_SYM(entry.r_info)), addend});
    }
  }
  return found;
}

}  // namespace sim::machine
