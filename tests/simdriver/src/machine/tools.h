// NVIDIA's tools, which turn an image into text. What they answer is kept on disk, under a hash of the question.
#pragma once
#include "cubin.h"

namespace sim::machine {

constexpr size_t instruction_bytes = 16;

// Gives the cubin that a device would run for an image: a cubin, a fat binary or PTX. It is empty if there is none.
std::string cubin_for(const void* image, int arch);

// Gives a line for each instruction of a kernel: its address, a space and its text.
// The first address is not always 0, and those in the text count from the same origin.
// nvdisasm takes half a second to start, so it can do the rest of a module that will be used widely in the same run.
std::string disassemble(const Cubin& cubin, const KernelInfo& kernel, bool with_the_rest);

std::string read_file(const std::string& path);

}  // namespace sim::machine
