// What every driver call goes through, and the calls about devices and contexts.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdarg>

#include "sim.h"

namespace sim {

// Neither is ever destroyed, since calls may arrive while the process exits.
State& state() {
  static State* const instance = new State;
  return *instance;
}

Thread& thread() {
  static auto* const threads = new std::list<Thread>;
  static thread_local Thread* instance = nullptr;
  if (!instance) instance = &threads->emplace_back();
  return *instance;
}

void flag(const char* format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (state().violations.size() < 100) state().violations.push_back(text);
}

void require(bool condition, CUresult code, const char* problem) {
  if (condition) return;
  flag("%s: %s", thread().call, problem);
  throw code;
}

void count(const char* counter, int64_t amount) { state().counters[counter] += amount; }

static pid_t initialising_process = 0;

static void inject_failure(const std::string& name) {
  if (thread().foreign || name == "cuThreadExchangeStreamCaptureMode" || name == "cuGetErrorName") return;
  bool background = thread().background();
  count(background ? "background_calls" : "calls");
  int64_t& countdown = background ? settings().fail_background : settings().fail;
  if (countdown == 0 || --countdown > 0) return;
  count("injected_failures");
  throw name.find("Alloc") != name.npos ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

CUresult call(const char* name, const std::function<void()>& body) {
  // As on a GPU, a forked child cannot use its parent's driver.
  pid_t owner = __atomic_load_n(&initialising_process, __ATOMIC_RELAXED);
  if (owner != 0 && owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  std::lock_guard guard(state().lock);
  thread().call = name;
  try {
    require(state().initialised || !strcmp(name, "cuInit"), CUDA_ERROR_NOT_INITIALIZED, "before cuInit");
    inject_failure(name);
    body();
    return CUDA_SUCCESS;
  } catch (CUresult failure) {
    return failure;
  }
}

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

static int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return settings().arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return settings().arch % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return settings().multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
    default: return 0;
  }
}

}  // namespace sim

using namespace sim;

CUresult cuInit(unsigned flags) {
  DRIVER_CALL({
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    state().initialised = true;
    if (!thread().foreign) __atomic_store_n(&initialising_process, getpid(), __ATOMIC_RELAXED);
  });
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult code, const char** name) {
#define NAME(error) \
  case error: *name = #error; return CUDA_SUCCESS
  switch (code) {
    NAME(CUDA_SUCCESS);
    NAME(CUDA_ERROR_INVALID_VALUE);
    NAME(CUDA_ERROR_OUT_OF_MEMORY);
    NAME(CUDA_ERROR_NOT_INITIALIZED);
    NAME(CUDA_ERROR_INVALID_DEVICE);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_INVALID_HANDLE);
    NAME(CUDA_ERROR_NOT_FOUND);
    NAME(CUDA_ERROR_NOT_READY);
    NAME(CUDA_ERROR_NOT_SUPPORTED);
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    NAME(CUDA_ERROR_UNKNOWN);
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult code, const char** text) { return cuGetErrorName(code, text); }

// Each function here has one version, which is the one that cuda.h names. Those that are not simulated
// are found too, and fail when called, since cuda.core will not start without them.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult* status) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (!*function) *function = dlsym(self, name);
  if (!*function) *function = reinterpret_cast<void*>(+[] { return CUDA_ERROR_NOT_SUPPORTED; });
  if (status) *status = CU_GET_PROC_ADDRESS_SUCCESS;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* devices) {
  DRIVER_CALL({ *devices = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  DRIVER_CALL({ *device = device_context(ordinal)->ordinal; });
}

CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  DRIVER_CALL({ snprintf(name, room, "Simulated device %d (not a GPU)", device_context(device)->ordinal); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  DRIVER_CALL({
    device_context(device);
    *bytes = CUctx_st().memory_limit;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  DRIVER_CALL({
    device_context(device);
    *value = attribute_value(attribute);
  });
}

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
    count("pushed_contexts");
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  DRIVER_CALL({
    CUcontext popped = current_context();
    if (context) *context = popped;
    thread().contexts.pop_back();
    count("pushed_contexts", -1);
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

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  DRIVER_CALL({ std::swap(*mode, thread().capture_mode); });
}
