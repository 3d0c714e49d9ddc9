// Primary contexts, and each thread's stack of them.
#include "sim.h"

namespace sim {

CUcontext current_context() {
  require(!thread().contexts.empty(), CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  return live_context(thread().contexts.back());
}

CUcontext device_context(int ordinal) {
  if (ordinal < 0 || ordinal >= device_count) throw CUDA_ERROR_INVALID_DEVICE;
  state().contexts[ordinal].ordinal = ordinal;
  return &state().contexts[ordinal];
}

CUcontext live_context(CUcontext context) {
  bool known = context >= state().contexts && context < state().contexts + device_count;
  require(known && context->retained > 0, CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  return context;
}

}  // namespace sim

using namespace sim;

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  DRIVER_CALL({
    *context = device_context(device);
    ++(*context)->retained;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  DRIVER_CALL({ --live_context(device_context(device))->retained; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  DRIVER_CALL({
    thread().contexts.push_back(live_context(context));
    if (!thread().foreign) count("pushed_contexts");
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  DRIVER_CALL({
    CUcontext popped = current_context();
    if (context) *context = popped;
    thread().contexts.pop_back();
    if (!thread().foreign) count("pushed_contexts", -1);
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  DRIVER_CALL({
    if (!thread().contexts.empty()) thread().contexts.pop_back();
    if (context) thread().contexts.push_back(live_context(context));
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  DRIVER_CALL({ *context = thread().contexts.empty() ? nullptr : thread().contexts.back(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  DRIVER_CALL({
    if (thread().contexts.empty()) throw CUDA_ERROR_INVALID_CONTEXT;  // callers probe with this
    *device = current_context()->ordinal;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  DRIVER_CALL({
    *flags = 0;
    *active = device_context(device)->retained > 0;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned) {
  DRIVER_CALL({
    if (!settings().peer_access) throw CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    if (!current_context()->peers.insert(live_context(peer)).second) throw CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  });
}

// No limit is simulated. Triton links with these, and torch.compile loads Triton wherever it sees a GPU.
CUresult cuCtxGetLimit(size_t*, CUlimit) { return CUDA_ERROR_UNSUPPORTED_LIMIT; }

CUresult cuCtxSetLimit(CUlimit, size_t) { return CUDA_ERROR_UNSUPPORTED_LIMIT; }
