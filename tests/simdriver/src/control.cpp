// The one entry point for tests, wrapped by simdriver.go and tests/sim.py.
#include "machine/profile.h"
#include "sim.h"

using namespace sim;

namespace {

using Arguments = const int64_t*;

char* text(int64_t address) { return reinterpret_cast<char*>(address); }

int64_t succeed(CUresult result) {
  if (result != CUDA_SUCCESS) throw result;
  return 0;
}

int64_t read_counter(const std::string& name) {
  auto live = [](const auto& entry) {
    const Allocation& allocation = entry.second;
    return !allocation.freed && !allocation.foreign && allocation.kind == Memory::device;
  };
  State& all = state();
  if (name == "live_allocations") return std::count_if(all.allocations.begin(), all.allocations.end(), live);
  if (name == "live_events") {
    return std::count_if(all.events.begin(), all.events.end(), [](CUevent event) { return !event->foreign; });
  }
  if (name == "live_streams") return all.streams.size();
  if (name == "live_pools") {
    return std::count_if(all.pools.begin(), all.pools.end(),
                         [](auto pool) { return pool != pool->context->default_pool; });
  }
  if (name == "queued") return all.queued.size();
  if (name == "context_counts") return all.contexts[0].retained + all.contexts[1].retained;
  return all.counters[name];
}

int64_t change_setting(const char* name, int64_t value) {
  int64_t* setting = settings().find(name);
  require(setting, CUDA_ERROR_NOT_FOUND, "there is no such setting");
  return std::exchange(*setting, value);
}

int64_t reset_settings() {
  settings() = Settings::from_environment();
  for (CUstream stream : state().timelines) stream->capture.reset();
  for (CUctx_st& context : state().contexts) context.memory_limit = CUctx_st().memory_limit;
  return 0;
}

// Gives the length of the profile so far, and as much of it as fits.
int64_t read_profile(char* destination, size_t size) {
  return snprintf(destination, size, "%s", machine::profile.value_or("").c_str());
}

int64_t keep_profile(bool on) {
  machine::profile = on ? std::optional<std::string>("") : std::nullopt;
  return 0;
}

// Returns -1 if there is no such command.
int64_t configure(const std::string& command, Arguments a) {
  if (command == "counter") return read_counter(text(a[0]));
  if (command == "take_violation") return snprintf(text(a[0]), a[1], "%s", take_violation().c_str());
  if (command == "keep_profile") return keep_profile(a[0]);
  if (command == "read_profile") return read_profile(text(a[0]), a[1]);
  if (command == "set") return change_setting(text(a[0]), a[1]);
  if (command == "reset") return reset_settings();
  if (command == "memory_limit") return std::exchange(device_context(a[0])->memory_limit, a[1]);
  if (command == "memory_used") return device_context(a[0])->memory_used;
  return -1;
}

// The results of queued reads, which outlive a test that forgets them.
struct Read {
  std::vector<char> bytes;
  bool done = false;
};
auto& reads = *new std::map<int64_t, std::shared_ptr<Read>>;

int64_t queue_read(uintptr_t address, size_t size, CUstream stream) {
  static int64_t tickets = 0;
  auto read = reads[++tickets] = std::make_shared<Read>(Read{std::vector<char>(size)});
  enqueue(stream, "another library's kernel", [=] {
    read->done = true;
    if (size == 0) return;
    if (!touch(address, size, false)) return flag("another library reads freed memory");
    memcpy(read->bytes.data(), text(address), size);
  });
  return tickets;
}

int64_t collect_read(int64_t ticket, char* destination) {
  if (!reads.count(ticket) || !reads[ticket]->done) return 0;
  std::copy(reads[ticket]->bytes.begin(), reads[ticket]->bytes.end(), destination);
  return reads.erase(ticket);
}

int64_t synchronize_devices() {
  for (CUctx_st& context : state().contexts) wait_on_host(all_work(&context));
  return 0;
}

// What another library might do. a[0] is a stream wherever one is needed.
int64_t act(const std::string& command, Arguments a) {
  auto stream = reinterpret_cast<CUstream>(a[0]);
  auto event = reinterpret_cast<CUevent>(a[1]);
  if (command == "malloc") return allocate(a[1], Memory(a[2]), current_context()).base;
  if (command == "free") return succeed(cuMemFreeAsync(a[1], stream));
  if (command == "write") return succeed(cuMemcpyAsync(a[1], a[2], a[3], stream));
  if (command == "read") return queue_read(a[1], a[2], find_stream(stream));
  if (command == "collect") return collect_read(a[1], text(a[2]));
  if (command == "destroy_stream") return succeed(cuStreamDestroy(stream));
  if (command == "wait_event") return succeed(cuStreamWaitEvent(stream, event, 0));
  if (command == "synchronize_stream") return succeed(cuStreamSynchronize(stream));
  if (command == "synchronize") return synchronize_devices();
  if (command == "begin_capture") return succeed(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  if (command == "end_capture") return end_capture(find_stream(stream))->graph->nodes.size();
  if (command == "create_stream") {
    succeed(cuStreamCreate(&stream, a[1] ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING));
    return reinterpret_cast<int64_t>(stream);
  }
  if (command == "record_event") {
    succeed(cuEventCreate(&event, 0));
    succeed(cuEventRecord(event, stream));
    return reinterpret_cast<int64_t>(event);
  }
  if (command == "probe") {
    launch_probe(text(a[1]), a + 2, find_stream(stream));
    return 0;
  }
  throw CUDA_ERROR_NOT_FOUND;
}

}  // namespace

// Returns a negated CUresult on failure. A stream that was created knows its device, which then wins.
extern "C" __attribute__((visibility("default"))) int64_t gtsim_control(const char* command, int device,
                                                                        Arguments arguments) {
  std::lock_guard guard(state().lock);
  Thread& self = thread();
  size_t depth = self.contexts.size();
  self.foreign = self.testing = true;
  self.call = "another library";
  int64_t result;
  try {
    result = configure(command, arguments);
    if (result < 0) {
      auto stream = state().streams.find(reinterpret_cast<CUstream>(arguments[0]));
      CUcontext context = stream == state().streams.end() ? device_context(device) : stream->second->context;
      succeed(cuInit(0));
      context->retained += !std::exchange(context->retained_by_test, true);
      self.contexts.push_back(context);
      result = act(command, arguments);
    }
  } catch (CUresult failure) {
    result = -int64_t(failure);
  }
  self.contexts.resize(depth);
  self.testing = false;
  return result;
}
