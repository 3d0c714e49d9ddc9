// Streams and events. Work is only queued, with a vector clock, until the host waits for it or falls idle.
#include "sim.h"

namespace sim {

void Clock::raise(size_t timeline, uint64_t tick) {
  if (timeline >= ticks.size()) ticks.resize(timeline + 1);
  ticks[timeline] = std::max(ticks[timeline], tick);
}

void Clock::join(const Clock& other) {
  for (size_t i = other.ticks.size(); i-- > 0;) raise(i, other.ticks[i]);
}

bool Clock::covers(const Clock& other) const {
  for (size_t i = 0; i < other.ticks.size(); ++i) {
    if (other.ticks[i] > (*this)[i]) return false;
  }
  return true;
}

namespace {

constexpr size_t max_queued = 4096;

// Clocks stay short because a timeline is handed on once its stream is dead and known to be idle.
CUstream start_timeline(CUcontext context, bool blocking) {
  auto& timelines = state().timelines;
  auto spare = std::find_if(timelines.begin(), timelines.end(),
                            [](CUstream old) { return !old->alive && state().seen.covers(old->clock); });
  size_t timeline = spare - timelines.begin();
  if (spare == timelines.end()) timelines.push_back(new CUstream_st);
  *timelines[timeline] = {context, blocking, true, timeline, {}};
  return timelines[timeline];
}

// Applies the implicit order between the legacy stream and blocking streams, as any action on one does.
Clock& act_on(CUstream stream) {
  CUstream legacy = stream->context->legacy;
  if (stream == legacy) {
    forbid_captures([&](CUstream other) { return other->blocking && other->context == stream->context; },
                    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream");
    for (CUstream other : state().timelines) {
      if (other->blocking && other->context == stream->context) stream->clock.join(other->clock);
    }
  } else if (stream->blocking && legacy) {
    stream->clock.join(legacy->clock);
  }
  stream->clock.join(state().seen);
  return stream->clock;
}

// The device is as slow as it can be: a poll finds nothing finished while the host is still queueing work.
void poll(const Clock& clock) {
  forbid_unless_relaxed();
  auto idle = std::chrono::steady_clock::now() - state().last_queued;
  if (idle >= std::chrono::milliseconds(settings().lag_ms) && !settings().hold) run_until(clock);
  if (!state().executed.covers(clock)) throw CUDA_ERROR_NOT_READY;
  state().seen.join(clock);
}

// What the host waits for when it waits for a stream or an event. Captured work never finishes.
const Clock& work_of(CUstream stream) {
  if (stream->capture) break_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a wait or poll");
  return act_on(stream);
}

const Clock& work_of(CUevent event) {
  if (auto capture = event->capture.lock()) break_capture(*capture, CUDA_ERROR_CAPTURED_EVENT, "a wait or poll");
  if (event->captured) throw CUDA_ERROR_INVALID_VALUE;
  return event->clock;
}

Clock fence(CUcontext context) {
  forbid_captures([&](CUstream stream) { return stream->context == context; }, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "a fence");
  if (thread().background() && !thread().foreign) flag("%s: a fence from a background thread", thread().call);
  if (!thread().foreign) count("fences");
  return all_work(context);
}

CUevent find_event(CUevent event) {
  if (!thread().foreign) current_context();
  require(state().events.count(event), CUDA_ERROR_INVALID_HANDLE, "dead event handle");
  return event;
}

void record(CUevent event, CUcontext context, const Clock& clock, std::shared_ptr<Capture> capture = {}) {
  require(find_event(event)->context == context, CUDA_ERROR_INVALID_HANDLE, "event of another context");
  event->clock = clock;
  event->capture = capture;
  event->captured = bool(capture);
}

// A stream that waits for a captured event joins that capture.
void wait(CUstream stream, CUevent event) {
  auto capture = event->capture.lock();
  if (!capture && stream->capture) {
    break_capture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a wait for work outside it");
  }
  if (!capture) return act_on(stream).join(work_of(event));
  if (stream == stream->context->legacy) {
    break_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream");
  }
  if (stream->capture && stream->capture != capture) {
    break_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "a wait from another capture");
  }
  stream->capture = capture;
}

}  // namespace

CUstream find_stream(CUstream handle) {
  CUcontext context = current_context();
  if (handle > CU_STREAM_PER_THREAD) {
    auto found = state().streams.find(handle);
    require(found != state().streams.end(), CUDA_ERROR_INVALID_HANDLE, "dead stream handle");
    return found->second;
  }
  CUstream& stream = handle == CU_STREAM_PER_THREAD ? thread().default_streams[context->ordinal] : context->legacy;
  if (!stream) stream = start_timeline(context, true);
  return stream;
}

void run_until(const Clock& clock) {
  auto& queued = state().queued;
  for (auto operation = queued.begin(); !state().executed.covers(clock);) {
    if (!operation->moment.within(clock)) {
      ++operation;
      continue;
    }
    operation->run();
    close_allocations(*operation);
    state().executed.raise(operation->moment.timeline, operation->moment.tick);
    operation = queued.erase(operation);
  }
}

Moment enqueue(CUstream stream, const char* name, std::function<void()> run) {
  if (stream->capture) {
    if (stream->capture->broken) throw CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    stream->capture->graph->nodes.emplace_back(name, std::move(run));
    return {};
  }
  state().last_queued = std::chrono::steady_clock::now();
  Clock& clock = act_on(stream);
  Moment moment{stream->timeline, clock[stream->timeline] + 1};
  clock.raise(moment.timeline, moment.tick);
  auto& queued = state().queued;
  queued.push_back({name, stream->context, moment, clock, std::move(run)});
  if (queued.size() > max_queued && !settings().hold) run_until(Clock(queued.front().after));
  return moment;
}

Clock all_work(CUcontext context) {
  Clock clock;
  for (CUstream stream : state().timelines) {
    if (stream->context == context) clock.join(stream->clock);
  }
  return clock;
}

void wait_on_host(Clock clock) {
  forbid_unless_relaxed();
  if (!thread().foreign && !thread().background()) count("host_waits");
  run_until(clock);
  state().seen.join(clock);
  trim_pools_to_threshold();
}

void wait_for_stream(CUstream stream) { wait_on_host(work_of(stream)); }

}  // namespace sim

using namespace sim;

// A handle is the lowest free one, so a new stream takes over the handle of a destroyed one.
CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  DRIVER_CALL({
    CUstream stream = start_timeline(current_context(), !(flags & CU_STREAM_NON_BLOCKING));
    uintptr_t number = 0x10000;
    while (state().streams.count(CUstream(number))) number += 16;
    state().streams[*handle = CUstream(number)] = stream;
  });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int) { return cuStreamCreate(handle, flags); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  DRIVER_CALL({ *least = *greatest = 0; });
}

CUresult cuStreamDestroy(CUstream handle) {
  DRIVER_CALL({
    require(state().streams.count(handle), CUDA_ERROR_INVALID_HANDLE, "dead stream handle");
    state().streams.extract(handle).mapped()->alive = false;
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  DRIVER_CALL({ *context = find_stream(handle)->context; });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  DRIVER_CALL({ *flags = find_stream(handle)->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING; });
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
  DRIVER_CALL({
    find_stream(handle);
    *priority = 0;
  });
}

CUresult cuStreamQuery(CUstream handle) {
  DRIVER_CALL({ poll(work_of(find_stream(handle))); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  DRIVER_CALL({ wait_for_stream(find_stream(handle)); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  DRIVER_CALL({ wait(find_stream(handle), find_event(event)); });
}

// The function runs on the thread that makes the stream run. At exit its interpreter may be gone.
CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  DRIVER_CALL({
    enqueue(find_stream(handle), "a host function", [=] {
      if (!state().exited) function(argument);
    });
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  DRIVER_CALL({ state().events.insert(*event = new CUevent_st{current_context(), thread().foreign}); });
}

CUresult cuEventDestroy(CUevent event) {
  DRIVER_CALL({
    state().events.erase(find_event(event));
    delete event;
  });
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    record(event, stream->context, stream->capture ? Clock() : act_on(stream), stream->capture);
  });
}

CUresult cuEventQuery(CUevent event) {
  DRIVER_CALL({ poll(work_of(find_event(event))); });
}

CUresult cuEventSynchronize(CUevent event) {
  DRIVER_CALL({ wait_on_host(work_of(find_event(event))); });
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  DRIVER_CALL({
    if (settings().old_driver) throw CUDA_ERROR_NOT_SUPPORTED;
    record(event, context, fence(live_context(context)));
  });
}

CUresult cuCtxSynchronize() {
  DRIVER_CALL({ wait_on_host(fence(current_context())); });
}
