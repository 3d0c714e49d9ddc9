// NVIDIA's tools, which turn an image into text. What they answer is kept on disk, under a hash of the question.
#pragma once
#include "cubin.h"

namespace sim::machine {

constexpr size_t instruction_bytes = 16;

// Gives the cubin that a device would run for an image: a cubin, a fat binary or PTX. It is empty if there is none.
std::string cubin_for(const void* image, int arch);

// Gives a line for each instruction of a kernel: its address, a space and its text.
// The first address is not always 0, and those in the text count from the same origin.
std::string disassemble(const Cubin& cubin, const KernelInfo& kernel);

std::string read_file(const std::string& path);

}  // namespace sim::machine
