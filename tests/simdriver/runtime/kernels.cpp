// The calls that nvcc writes for <<<...>>>. A library registers its kernels as it loads, and each image goes to the
// driver when one of its kernels is first launched on a device.
#include <map>
#include <mutex>
#include <unordered_map>

#include "runtime.h"

namespace {

struct FatbinWrapper {
  int magic, version;
  const void* image;
};

struct Image {
  const void* bytes;
  std::map<int, CUmodule> modules = {};  // by device
};

struct Kernel {
  Image* image;
  const char* name;
};

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

std::mutex lock;
auto& kernels = *new std::unordered_map<const void*, Kernel>;  // by the address of the host's stub
thread_local Configuration configuration;

int find_function(const void* stub, CUfunction* function) {
  int device;
  TRY(runtime::enter());
  TRY(cuCtxGetDevice(&device));
  std::lock_guard guard(lock);
  auto found = kernels.find(stub);
  if (found == kernels.end()) return cudaErrorInvalidDeviceFunction;
  auto [image, name] = found->second;
  if (!image->modules[device]) TRY(cuModuleLoadData(&image->modules[device], image->bytes));
  return cuModuleGetFunction(function, image->modules[device], name);
}

}  // namespace

extern "C" {

Image* __cudaRegisterFatBinary(const FatbinWrapper* wrapper) { return new Image{wrapper->image}; }
void __cudaRegisterFatBinaryEnd(Image*) {}
void __cudaUnregisterFatBinary(Image*) {}
void __cudaRegisterVar(Image*) {}

void __cudaRegisterFunction(Image* image, const void* stub, char*, const char* name) {
  std::lock_guard guard(lock);
  kernels[stub] = {image, name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configuration = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(configuration.grid, configuration.block, configuration.shared_bytes, configuration.stream);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared_bytes,
                             cudaStream_t stream) {
  CUfunction function;
  TRY(find_function(stub, &function));
  FORWARD(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream, arguments,
                         nullptr));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* stub, void** arguments) {
  return cudaLaunchKernel(stub, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes, launch->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  CUfunction function;
  TRY(find_function(stub, &function));
  auto get = [&](CUfunction_attribute attribute) {
    int value = 0;
    cuFuncGetAttribute(&value, attribute, function);
    return value;
  };
  *attributes = {};
  attributes->sharedSizeBytes = get(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  attributes->localSizeBytes = get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  attributes->maxThreadsPerBlock = get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  attributes->numRegs = get(CU_FUNC_ATTRIBUTE_NUM_REGS);
  attributes->ptxVersion = get(CU_FUNC_ATTRIBUTE_PTX_VERSION);
  attributes->binaryVersion = get(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
  attributes->maxDynamicSharedSizeBytes = get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  CUfunction function;
  TRY(find_function(stub, &function));
  FORWARD(cuFuncSetAttribute(function, CUfunction_attribute(attribute), value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub, int threads,
                                                                   size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub, int threads,
                                                          size_t shared_bytes) {
  CUfunction function;
  TRY(find_function(stub, &function));
  FORWARD(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes));
}
