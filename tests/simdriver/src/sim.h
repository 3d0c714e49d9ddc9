// The simulator's state. One lock guards all of it, and kernels run under that lock.
#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "settings.h"

struct CUctx_st {
  int ordinal = 0;
  int retained = 0;
  bool retained_by_test = false;
  size_t memory_limit = size_t(16) << 30;
  size_t memory_used = 0;
  CUstream legacy = nullptr;
  CUmemoryPool default_pool = nullptr, current_pool = nullptr;
  std::set<CUcontext> peers = {};  // whose plain allocations its kernels may touch
};

namespace sim {

constexpr int device_count = 2;
constexpr int poison = 0xa5;

// A Clock names a set of work: for each timeline, its first so many operations.
struct Clock {
  std::vector<uint64_t> ticks;
  uint64_t operator[](size_t timeline) const { return timeline < ticks.size() ? ticks[timeline] : 0; }
  void raise(size_t timeline, uint64_t tick);
  void join(const Clock& other);
  bool covers(const Clock& other) const;
};

struct Moment {
  size_t timeline;
  uint64_t tick;
  bool within(const Clock& clock) const { return tick <= clock[timeline]; }
};

struct Operation {
  const char* name;
  CUcontext context;
  Moment moment;
  Clock after;  // all that is ordered before it, and itself
  std::function<void()> run;
};

struct Range {
  uintptr_t low = UINTPTR_MAX, high = 0;
  void include(uintptr_t address, size_t size) {
    low = std::min(low, address);
    high = std::max(high, address + size);
  }
  bool overlaps(const Range& other) const { return low < other.high && other.low < high; }
};

struct Access {
  const char* name;
  Moment moment;
  Range range;
  bool write;
};

enum class Memory { device, managed, pinned };

struct Allocation {
  uintptr_t base;
  size_t size;
  Memory kind;
  CUcontext context;
  CUmemoryPool pool;
  bool foreign;
  int owners = 1;      // the caller, and the graph that it was allocated in
  bool freed = false;  // by a call; the stream may not have got there yet
  bool unmapping = false;
  bool fresh = true;
  bool open = false;      // to the running operation
  Range touched[2] = {};  // what that has read and written
  std::vector<Access> history = {};
};

// Work that a stream took down instead of queueing, in the order of the calls.
struct Graph {
  std::vector<std::pair<const char*, std::function<void()>>> nodes;
  std::set<uintptr_t> allocations;
  ~Graph();
};

struct Thread;

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  const Thread* thread;
  uint64_t id;
  bool broken = false;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
};

}  // namespace sim

struct CUstream_st {
  CUcontext context;
  bool blocking;
  bool alive;
  size_t timeline;
  sim::Clock clock;
  std::shared_ptr<sim::Capture> capture = {};
};

struct CUevent_st {
  CUcontext context;
  bool foreign;
  sim::Clock clock = {};
  bool captured = false;  // when it was last recorded
  std::weak_ptr<sim::Capture> capture = {};
};

struct CUmemPoolHandle_st {
  CUcontext context;
  size_t used = 0, reserved = 0, release_threshold = 0;
  std::vector<std::pair<sim::Moment, size_t>> unseen_frees = {};
  std::set<CUcontext> readers = {};  // the other devices that may touch its memory
};

namespace sim {

struct State {
  std::recursive_mutex lock;
  bool initialised = false, exited = false;
  CUctx_st contexts[device_count];
  std::vector<std::string> violations;
  std::map<std::string, int64_t, std::less<>> counters;

  std::list<Operation> queued;
  std::chrono::steady_clock::time_point last_queued;
  Clock executed, seen;  // seen is what the host knows to have finished
  std::vector<CUstream> timelines;
  std::map<CUstream, CUstream> streams;  // by handle
  std::set<CUevent> events;
  std::map<uintptr_t, Allocation> allocations;
  std::set<CUmemoryPool> pools;
};

struct Thread {
  std::vector<CUcontext> contexts;
  CUstream default_streams[device_count] = {};
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  const char* call = "";
  bool foreign = false;  // the call is not gotensor's, but another library's or a test's
  bool testing = false;  // it came through gtsim_control
  bool background() const { return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED; }
};

State& state();
Thread& thread();

// violations.cpp
void flag(const char* format, ...) __attribute__((format(printf, 1, 2)));
// Gives the oldest violation that no test has taken, or "".
std::string take_violation();
// Plays the real driver's own exit handler, after which no call is allowed.
void shut_down_at_exit();
// Flags a misuse of the driver unless the condition holds, and then ends the call with the code.
void require(bool condition, CUresult code, const char* problem);

// calls.cpp
void count(const char* counter, int64_t amount = 1);
CUresult call(const char* name, void* caller, const std::function<void()>& body);

// contexts.cpp
CUcontext current_context();
CUcontext device_context(int ordinal);
CUcontext live_context(CUcontext context);

// The body of a driver function, which fails by throwing a CUresult.
#define DRIVER_CALL(...) return sim::call(__func__, __builtin_return_address(0), [&] __VA_ARGS__)

// streams.cpp
CUstream find_stream(CUstream handle);
// Queues work, or adds it to the stream's capture. A graph runs it again at each launch.
Moment enqueue(CUstream stream, const char* name, std::function<void()> run);
void wait_on_host(Clock clock);
void wait_for_stream(CUstream stream);
Clock all_work(CUcontext context);
void run_until(const Clock& clock);

// graphs.cpp
void begin_capture(CUstream stream, CUstreamCaptureMode mode);
std::shared_ptr<Capture> end_capture(CUstream stream);
// Ends the call with the code, and leaves the capture unusable.
[[noreturn]] void break_capture(Capture& capture, CUresult code, const char* problem);
// Breaks the first capture of a stream that the test holds for.
void forbid_captures(const std::function<bool(CUstream)>& test, CUresult code, const char* problem);
// For the calls that CUDA terms potentially unsafe, which the capture modes rule on.
void forbid_unless_relaxed();

// memory.cpp
Allocation* find_allocation(uintptr_t address, size_t size);
Allocation& allocate(size_t size, Memory kind, CUcontext context, CUmemoryPool pool = nullptr);
void free_on_stream(uintptr_t address, CUstream stream);
// Frees with a wait for the device, as cuMemFree does.
void free_now(uintptr_t address);
// Whether kernels of the context may touch the allocation.
bool reachable(const Allocation& allocation, CUcontext context);
void open(Allocation& allocation);
bool touch(uintptr_t address, size_t size, bool write);
// Checks what an operation has touched against earlier work, and hides device memory again.
void close_allocations(const Operation& operation);

// pools.cpp
void trim_pools_to_threshold();

// launches.cpp
// Queues a kernel of probes.cu.
void launch_probe(const char* name, const void* params, CUstream stream);

}  // namespace sim
