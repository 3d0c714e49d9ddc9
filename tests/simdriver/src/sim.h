// The simulator's state. One lock guards all of it, and kernels run under that lock.
#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <algorithm>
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
  bool freed = false;  // by a call; the stream may not have got there yet
  bool unmapping = false;
  bool fresh = true;
  bool open = false;  // to the running operation
  Range touched[2] = {};  // what that has read and written
  std::vector<Access> history = {};
};

}  // namespace sim

struct CUstream_st {
  CUcontext context;
  bool blocking;
  bool alive;
  size_t timeline;
  sim::Clock clock;
};

struct CUevent_st {
  CUcontext context;
  bool foreign;
  bool polled = false;
  sim::Clock clock = {};
};

struct CUmemPoolHandle_st {
  CUcontext context;
  size_t used = 0, reserved = 0, release_threshold = 0;
  std::vector<std::pair<sim::Moment, size_t>> unseen_frees = {};
};

namespace sim {

struct State {
  std::recursive_mutex lock;
  bool initialised = false;
  CUctx_st contexts[device_count];
  std::vector<std::string> violations;
  std::map<std::string, int64_t, std::less<>> counters;

  bool capturing = false;

  std::list<Operation> queued;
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
  bool foreign = false;  // a test is acting as another library
  bool background() const { return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED; }
};

State& state();
Thread& thread();

// calls.cpp
void flag(const char* format, ...) __attribute__((format(printf, 1, 2)));
// Flags a misuse of the driver unless the condition holds, and then ends the call with the code.
void require(bool condition, CUresult code, const char* problem);
void count(const char* counter, int64_t amount = 1);
CUresult call(const char* name, const std::function<void()>& body);
CUcontext current_context();
CUcontext device_context(int ordinal);
CUcontext live_context(CUcontext context);

// The body of a driver function, which fails by throwing a CUresult.
#define DRIVER_CALL(...) return sim::call(__func__, [&] __VA_ARGS__)

// streams.cpp
CUstream find_stream(CUstream handle);
Moment enqueue(CUstream stream, const char* name, std::function<void()> run);
void wait_on_host(Clock clock);
Clock all_work(CUcontext context);

// memory.cpp
Allocation* find_allocation(uintptr_t address, size_t size);
Allocation& allocate(size_t size, Memory kind, CUcontext context, CUmemoryPool pool = nullptr);
void free_on_stream(uintptr_t address, CUstream stream);
void open(Allocation& allocation);
bool touch(uintptr_t address, size_t size, bool write);
// Checks what an operation has touched against earlier work, and hides device memory again.
void close_allocations(const Operation& operation);

// pools.cpp
void trim_pools_to_threshold();

// modules.cpp
// Queues one block of 64 threads of a kernel in probes.cu.
void launch_probe(const char* name, const void* params, CUstream stream);

}  // namespace sim
