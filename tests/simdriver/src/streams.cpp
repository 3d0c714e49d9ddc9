// Streams and events. Work is only queued, with a vector clock, until the host waits or polls for it.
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
    require(!state().capturing, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream broke a graph capture");
    for (CUstream other : state().timelines) {
      if (other->blocking && other->context == stream->context) stream->clock.join(other->clock);
    }
  } else if (stream->blocking && legacy) {
    stream->clock.join(legacy->clock);
  }
  stream->clock.join(state().seen);
  return stream->clock;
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

void forbid_during_capture() {
  require(!state().capturing || thread().background(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
          "broke a graph capture, outside relaxed capture mode");
}

// The first poll finds the work unfinished, and the second lets it run.
void poll(const Clock& clock, bool& polled) {
  forbid_during_capture();
  if (std::exchange(polled, true) && !settings().hold) run_until(clock);
  if (!state().executed.covers(clock)) throw CUDA_ERROR_NOT_READY;
  state().seen.join(clock);
}

Clock fence(CUcontext context) {
  require(!state().capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a fence broke a graph capture");
  if (thread().background()) flag("%s: a fence from a background thread", thread().call);
  if (!thread().foreign) count("fences");
  return all_work(context);
}

CUevent find_event(CUevent event) {
  current_context();
  require(state().events.count(event), CUDA_ERROR_INVALID_HANDLE, "dead event handle");
  return event;
}

void record(CUevent event, CUcontext context, const Clock& clock) {
  require(find_event(event)->context == context, CUDA_ERROR_INVALID_HANDLE, "event of another context");
  event->clock = clock;
  event->polled = false;
}

}  // namespace

CUstream find_stream(CUstream handle) {
  CUcontext context = current_context();
  if (handle > CU_STREAM_PER_THREAD) {
    auto found = state().streams.find(handle);
    require(found != state().streams.end(), CUDA_ERROR_INVALID_HANDLE, "dead stream handle");
    return found->second;
  }
  CUstream& stream =
      handle == CU_STREAM_PER_THREAD ? thread().default_streams[context->ordinal] : context->legacy;
  if (!stream) stream = start_timeline(context, true);
  return stream;
}

Moment enqueue(CUstream stream, const char* name, std::function<void()> run) {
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
  forbid_during_capture();
  if (!thread().foreign && !thread().background()) count("host_waits");
  run_until(clock);
  state().seen.join(clock);
  trim_pools_to_threshold();
}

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

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int) {
  return cuStreamCreate(handle, flags);
}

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

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    if (state().capturing && stream == stream->context->legacy) throw CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  DRIVER_CALL({ wait_on_host(act_on(find_stream(handle))); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
  DRIVER_CALL({ act_on(find_stream(handle)).join(find_event(event)->clock); });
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
    record(event, stream->context, act_on(stream));
  });
}

CUresult cuEventQuery(CUevent event) {
  DRIVER_CALL({ poll(find_event(event)->clock, event->polled); });
}

CUresult cuEventSynchronize(CUevent event) {
  DRIVER_CALL({ wait_on_host(find_event(event)->clock); });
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
