// What every driver call goes through, and the calls about the driver itself.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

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

void count(const char* counter, int64_t amount) { state().counters[counter] += amount; }

static pid_t initialising_process = 0;

static void inject_failure(const std::string& name) {
  if (thread().foreign || name == "cuThreadExchangeStreamCaptureMode" || name == "cuGetErrorName") return;
  bool background = thread().background();
  count(background ? "background_calls" : "calls");
  if (settings().fail_queries && name == "cuEventQuery") throw CUDA_ERROR_UNKNOWN;
  int64_t& countdown = background ? settings().fail_background : settings().fail;
  if (countdown == 0 || --countdown > 0) return;
  count("injected_failures");
  throw name.find("Alloc") != name.npos ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

// gotensor's code is in the program itself, in libgotensor.so, or in the copy of that which a fork loads.
static bool is_gotensor(void* caller) {
  static thread_local std::pair<void*, bool> known[61];
  auto& [address, answer] = known[uintptr_t(caller) % std::size(known)];
  if (std::exchange(address, caller) == caller) return answer;
  Dl_info ignored;
  link_map* object;
  if (!dladdr1(caller, &ignored, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP)) return answer = false;
  const char* path = object->l_name;
  return answer = !*path || strstr(path, "libgotensor") || strstr(path, "/proc/");
}

CUresult call(const char* name, void* caller, const std::function<void()>& body) {
  // As on a GPU, a forked child cannot use its parent's driver.
  pid_t owner = __atomic_load_n(&initialising_process, __ATOMIC_RELAXED);
  if (owner != 0 && owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  bool foreign = !is_gotensor(caller);
  std::lock_guard guard(state().lock);
  thread().call = name;
  thread().foreign = foreign || thread().testing;
  CUresult result = CUDA_SUCCESS;
  try {
    require(!state().exited, CUDA_ERROR_DEINITIALIZED, "after exit() began");
    if (!state().initialised && strcmp(name, "cuInit")) {
      require(foreign, CUDA_ERROR_NOT_INITIALIZED, "before cuInit");
      throw CUDA_ERROR_NOT_INITIALIZED;  // which is how others ask whether the driver is in use
    }
    inject_failure(name);
    body();
  } catch (CUresult failure) {
    result = failure;
  }
  if (settings().trace) fprintf(stderr, "%s %s: %d\n", foreign ? "other   " : "gotensor", name, result);
  return result;
}

}  // namespace sim

using namespace sim;

CUresult cuInit(unsigned flags) {
  DRIVER_CALL({
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!*visible || *visible == '-') && !thread().testing) throw CUDA_ERROR_NO_DEVICE;
    if (!std::exchange(state().initialised, true)) shut_down_at_exit();
    if (!thread().testing) __atomic_store_n(&initialising_process, getpid(), __ATOMIC_RELAXED);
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
    NAME(CUDA_ERROR_DEINITIALIZED);
    NAME(CUDA_ERROR_NO_DEVICE);
    NAME(CUDA_ERROR_INVALID_DEVICE);
    NAME(CUDA_ERROR_INVALID_IMAGE);
    NAME(CUDA_ERROR_INVALID_CONTEXT);
    NAME(CUDA_ERROR_INVALID_HANDLE);
    NAME(CUDA_ERROR_ILLEGAL_STATE);
    NAME(CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAME(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    NAME(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    NAME(CUDA_ERROR_NOT_FOUND);
    NAME(CUDA_ERROR_NOT_READY);
    NAME(CUDA_ERROR_NOT_SUPPORTED);
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    NAME(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    NAME(CUDA_ERROR_STREAM_CAPTURE_MERGE);
    NAME(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    NAME(CUDA_ERROR_CAPTURED_EVENT);
    NAME(CUDA_ERROR_UNKNOWN);
    default: *name = nullptr; return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult code, const char** text) { return cuGetErrorName(code, text); }

// Each function here has one version, which is the one that cuda.h names. Those that are not simulated
// are found too, and fail when called, since cuda.core will not start without them.
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t, CUdriverProcAddressQueryResult* status) {
  static void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (!*function) *function = dlsym(self, name);
  if (!*function) *function = reinterpret_cast<void*>(+[] { return CUDA_ERROR_NOT_SUPPORTED; });
  if (status) *status = CU_GET_PROC_ADDRESS_SUCCESS;
  return CUDA_SUCCESS;
}
