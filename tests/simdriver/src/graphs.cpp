// Stream capture, what breaks it, and the replay of its graphs.
#include "sim.h"

struct CUgraph_st {
  std::shared_ptr<sim::Graph> graph;
};

struct CUgraphExec_st : CUgraph_st {};

namespace sim {

Graph::~Graph() {
  for (uintptr_t address : allocations) free_now(address);
}

void begin_capture(CUstream stream, CUstreamCaptureMode mode) {
  static uint64_t ids = 0;
  if (stream == stream->context->legacy) throw CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (stream->capture) throw CUDA_ERROR_ILLEGAL_STATE;
  stream->capture = std::make_shared<Capture>(Capture{stream, mode, &thread(), ++ids});
}

std::shared_ptr<Capture> end_capture(CUstream stream) {
  std::shared_ptr<Capture> capture = stream->capture;
  if (!capture) throw CUDA_ERROR_ILLEGAL_STATE;
  if (capture->origin != stream) throw CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  for (CUstream member : state().timelines) {
    if (member->capture == capture) member->capture.reset();
  }
  return capture;
}

// Another library reports the error to its user, who may have meant to provoke it.
void break_capture(Capture& capture, CUresult code, const char* problem) {
  capture.broken = true;
  if (!thread().foreign || thread().testing) flag("%s: %s broke a graph capture", thread().call, problem);
  throw code;
}

void forbid_captures(const std::function<bool(CUstream)>& test, CUresult code, const char* problem) {
  for (CUstream stream : state().timelines) {
    if (stream->capture && test(stream)) break_capture(*stream->capture, code, problem);
  }
}

void forbid_unless_relaxed() {
  const Thread& self = thread();
  auto forbids = [&](CUstream stream) {
    const Capture& capture = *stream->capture;
    if (self.background() || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    return capture.thread == &self ||
           (capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL && self.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
  };
  forbid_captures(forbids, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a call outside relaxed capture mode");
}

static CUstreamCaptureStatus capture_status(CUstream stream) {
  for (CUstream other : state().timelines) {
    if (stream == other->context->legacy && other->blocking && other->capture) {
      throw CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;  // and asking breaks nothing
    }
  }
  if (!stream->capture) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream->capture->broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

}  // namespace sim

using namespace sim;

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  DRIVER_CALL({ std::swap(*mode, thread().capture_mode); });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  DRIVER_CALL({ begin_capture(find_stream(handle), mode); });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  DRIVER_CALL({
    *graph = nullptr;
    auto capture = end_capture(find_stream(handle));
    if (capture->broken) throw CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    *graph = new CUgraph_st{capture->graph};
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  DRIVER_CALL({ *status = capture_status(find_stream(handle)); });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                const CUgraphNode** dependencies, size_t* count) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    *status = capture_status(stream);
    if (id && stream->capture) *id = stream->capture->id;
    if (graph) *graph = nullptr;
    if (dependencies) *dependencies = nullptr;
    if (count) *count = 0;
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  DRIVER_CALL({
    require(!nodes, CUDA_ERROR_NOT_SUPPORTED, "only the number of nodes is simulated");
    *count = graph->graph->nodes.size();
  });
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  DRIVER_CALL({ *executable = new CUgraphExec_st{*graph}; });
}

CUresult cuGraphUpload(CUgraphExec, CUstream handle) {
  DRIVER_CALL({ find_stream(handle); });
}

// The nodes run one after another, so two branches of one graph are not checked against each other.
CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  DRIVER_CALL({
    CUstream stream = find_stream(handle);
    for (const auto& [name, run] : executable->graph->nodes) enqueue(stream, name, run);
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  DRIVER_CALL({ delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  DRIVER_CALL({ delete executable; });
}
