// A small CUDA runtime over the driver's public calls. NVIDIA's needs private ones, which are not simulated.
#pragma once
#include <cuda_runtime_api.h>

namespace runtime {

// Keeps a failure for cudaGetLastError. The two APIs number their errors alike.
cudaError_t report(int code);
int start_driver();
int primary_context(int device, CUcontext* context);
// Makes device 0 current on a thread that has no context.
int enter();

}  // namespace runtime

#define TRY(call) \
  if (int failure = (call)) return runtime::report(failure)

// The body of a function that is one driver call in the current context.
#define FORWARD(call)             \
  {                               \
    TRY(runtime::enter());        \
    return runtime::report(call); \
  }
