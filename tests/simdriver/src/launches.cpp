// Checks a launch, and queues it for the interpreter in machine/.
#include "machine/block.h"
#include "modules.h"

namespace sim {
namespace {

using machine::Extent;
using machine::KernelInfo;

std::string gather_parameters(const KernelInfo& kernel, void** each) {
  std::string bytes(kernel.parameter_bytes, 0);
  require(each || bytes.empty(), CUDA_ERROR_INVALID_VALUE, "the kernel takes parameters, and got none");
  for (auto [offset, size] : kernel.parameters) memcpy(&bytes[offset], *each++, size);
  return bytes;
}

std::string copy_parameter_buffer(const KernelInfo& kernel, void** extra) {
  require(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
              extra[4] == CU_LAUNCH_PARAM_END,
          CUDA_ERROR_NOT_SUPPORTED, "only a buffer of parameters followed by its size is simulated");
  size_t size = *static_cast<size_t*>(extra[3]);
  if (size != kernel.parameter_bytes) {
    flag("%s was given %zu parameter bytes, not %u", kernel.name.c_str(), size, kernel.parameter_bytes);
    throw CUDA_ERROR_INVALID_VALUE;
  }
  return {static_cast<const char*>(extra[1]), size};
}

void launch(CUfunction function, Extent grid, Extent block, unsigned shared_bytes, CUstream stream,
            std::string parameters) {
  const KernelInfo& kernel = *function->kernel;
  require(function->module->context == current_context() && stream->context == current_context(),
          CUDA_ERROR_INVALID_HANDLE, "the kernel or the stream is of another context");
  require(grid.volume() > 0 && grid.x <= INT32_MAX && std::max(grid.y, grid.z) <= UINT16_MAX, CUDA_ERROR_INVALID_VALUE,
          "the grid size is out of range");
  require(block.volume() > 0 && block.volume() <= kernel.max_threads, CUDA_ERROR_INVALID_VALUE,
          "the block size is beyond the kernel's launch bound");
  require(int64_t(shared_bytes) <= function->dynamic_shared_limit, CUDA_ERROR_INVALID_VALUE,
          "the dynamic shared memory is beyond the kernel's limit");
  or_refuse(kernel.name, CUDA_ERROR_NOT_SUPPORTED, [&] { function->module->program(kernel); });

  bool strict = function->module->strict;
  // A kernel that never asks for the size of its grid cannot make up for missing blocks.
  bool cut = strict && settings().one_block && grid.x > 1 && function->module->program(kernel).reads_grid_size;
  if (cut) grid.x = 1;
  count("launches");
  if (strict) count(((cut ? "cut launches of " : "whole launches of ") + kernel.name).c_str());
  if (strict && grid.volume() == 1) count(("one-block launches of " + kernel.name).c_str());
  machine::Launch work{function->module,          &kernel, grid, block, shared_bytes, std::move(parameters),
                       strict && settings().races};
  enqueue(stream, kernel.name.c_str(), [work = std::move(work)] { machine::execute(work); });
}

void launch_call(CUfunction handle, Extent grid, Extent block, unsigned shared_bytes, CUstream stream,
                 void** parameters, void** extra) {
  CUfunction function = resolve(handle);
  require(!parameters || !extra, CUDA_ERROR_INVALID_VALUE, "the parameters are given twice");
  launch(function, grid, block, shared_bytes, find_stream(stream),
         extra ? copy_parameter_buffer(*function->kernel, extra) : gather_parameters(*function->kernel, parameters));
}

}  // namespace

void launch_probe(const char* name, const void* params, CUstream stream) {
  CUfunction probe = find_probe(name);
  launch(probe, {2}, {64}, 0, stream, {static_cast<const char*>(params), probe->kernel->parameter_bytes});
}

}  // namespace sim

using namespace sim;

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
                        void** extra) {
  DRIVER_CALL({
    launch_call(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream, parameters,
                extra);
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra) {
  DRIVER_CALL({
    require(config->numAttrs == 0, CUDA_ERROR_NOT_SUPPORTED, "launch attributes are not simulated");
    launch_call(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
                {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes, config->hStream,
                parameters, extra);
  });
}
