// A cubin loaded into one context: its variables, its constant banks and its decoded kernels.
#pragma once
#include "../sim.h"
#include "cubin.h"
#include "program.h"

namespace sim::machine {

class Module {
 public:
  Module(std::string image, CUcontext context, bool strict)
      : cubin(std::move(image)), context(context), strict(strict) {}

  // Decodes a kernel at its first use.
  Program& program(const KernelInfo& kernel);
  std::string_view constant_bank(const KernelInfo& kernel, int bank);
  uintptr_t address_of(const Symbol& symbol);
  // Names the function of the driver, such as vprintf, that address_of gave an address for. Empty if none.
  std::string_view external_at(uintptr_t address) const;

  const Cubin cubin;
  const CUcontext context;
  // gotensor's kernels, and the probes, are held to more than a GPU demands. Other libraries' are trusted.
  const bool strict;

 private:
  char* place(u32 section);

  std::map<u32, char*> placed_;
  std::map<const KernelInfo*, Program> programs_;
};

}  // namespace sim::machine
