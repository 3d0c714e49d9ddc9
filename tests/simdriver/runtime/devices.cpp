// Errors, start and exit, and the choice of device.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "runtime.h"

namespace runtime {

static thread_local cudaError_t last_error = cudaSuccess;

cudaError_t report(int code) {
  if (code != cudaSuccess && code != cudaErrorNotReady) last_error = cudaError_t(code);
  return cudaError_t(code);
}

// Static destructors still call the runtime at exit, and it keeps those calls from the driver.
int start_driver() {
  static std::atomic<int> status = [] {
    int result = cuInit(0);
    atexit([] { status = cudaErrorCudartUnloading; });
    return result;
  }();
  return status;
}

int primary_context(int device, CUcontext* context) {
  static std::mutex lock;
  static auto& retained = *new std::map<int, CUcontext>;
  TRY(start_driver());
  std::lock_guard guard(lock);
  if (!retained[device]) TRY(cuDevicePrimaryCtxRetain(&retained[device], device));
  *context = retained[device];
  return cudaSuccess;
}

int enter() {
  CUcontext context;
  TRY(start_driver());
  TRY(cuCtxGetCurrent(&context));
  return context ? cudaSuccess : cudaSetDevice(0);
}

}  // namespace runtime

using namespace runtime;

// Every function that is not written here is a stub that calls this one.
extern "C" int not_simulated(const char* name) {
  fprintf(stderr, "simulated CUDA runtime: %s is not simulated\n", name);
  return report(cudaErrorNotSupported);
}

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
  cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
  const char* name;
  return cuGetErrorName(CUresult(error), &name) == CUDA_SUCCESS ? name : "an unnamed error";
}

const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }

cudaError_t cudaDriverGetVersion(int* version) { return report(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* status) {
  return report(cuGetProcAddress(name, function, version, flags, (CUdriverProcAddressQueryResult*)status));
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 0;
  TRY(start_driver());
  return report(cuDeviceGetCount(count));
}

cudaError_t cudaSetDevice(int device) {
  CUcontext context;
  TRY(primary_context(device, &context));
  return report(cuCtxSetCurrent(context));
}

cudaError_t cudaGetDevice(int* device) {
  TRY(start_driver());
  if (cuCtxGetDevice(device) != CUDA_SUCCESS) *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  TRY(start_driver());
  return report(cuDeviceGetAttribute(value, CUdevice_attribute(attribute), device));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  cudaDeviceProp& p = *properties = {};
  TRY(start_driver());
  TRY(cuDeviceGetName(p.name, sizeof p.name, device));
  TRY(cuDeviceTotalMem(&p.totalGlobalMem, device));
  auto read = [device](auto& field, cudaDeviceAttr attribute) {
    int value = 0;
    cudaDeviceGetAttribute(&value, attribute, device);
    field = value;
  };
  read(p.major, cudaDevAttrComputeCapabilityMajor);
  read(p.minor, cudaDevAttrComputeCapabilityMinor);
  read(p.warpSize, cudaDevAttrWarpSize);
  read(p.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  read(p.maxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
  read(p.maxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
  read(p.maxBlocksPerMultiProcessor, cudaDevAttrMaxBlocksPerMultiprocessor);
  read(p.sharedMemPerBlock, cudaDevAttrMaxSharedMemoryPerBlock);
  read(p.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  read(p.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  read(p.regsPerBlock, cudaDevAttrMaxRegistersPerBlock);
  read(p.regsPerMultiprocessor, cudaDevAttrMaxRegistersPerMultiprocessor);
  read(p.unifiedAddressing, cudaDevAttrUnifiedAddressing);
  read(p.managedMemory, cudaDevAttrManagedMemory);
  for (int axis = 0; axis < 3; ++axis) {
    read(p.maxThreadsDim[axis], cudaDeviceAttr(cudaDevAttrMaxBlockDimX + axis));
    read(p.maxGridSize[axis], cudaDeviceAttr(cudaDevAttrMaxGridDimX + axis));
  }
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  CUcontext context;
  TRY(primary_context(peer, &context));
  FORWARD(cuCtxEnablePeerAccess(context, flags));
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) FORWARD(cuDeviceCanAccessPeer(can, device, peer));
cudaError_t cudaDeviceSynchronize() FORWARD(cuCtxSynchronize());
