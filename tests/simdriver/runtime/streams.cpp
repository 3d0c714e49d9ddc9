// Streams, events and graphs.
#include "runtime.h"

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* most) FORWARD(cuCtxGetStreamPriorityRange(least, most));
cudaError_t cudaStreamCreate(cudaStream_t* s) FORWARD(cuStreamCreate(s, 0));
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* s, unsigned flags) FORWARD(cuStreamCreate(s, flags));
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* s, unsigned flags, int) FORWARD(cuStreamCreate(s, flags));
cudaError_t cudaStreamDestroy(cudaStream_t s) FORWARD(cuStreamDestroy(s));
cudaError_t cudaStreamGetFlags(cudaStream_t s, unsigned* flags) FORWARD(cuStreamGetFlags(s, flags));
cudaError_t cudaStreamGetPriority(cudaStream_t s, int* priority) FORWARD(cuStreamGetPriority(s, priority));
cudaError_t cudaStreamQuery(cudaStream_t s) FORWARD(cuStreamQuery(s));
cudaError_t cudaStreamSynchronize(cudaStream_t s) FORWARD(cuStreamSynchronize(s));
cudaError_t cudaStreamWaitEvent(cudaStream_t s, cudaEvent_t e, unsigned flags) FORWARD(cuStreamWaitEvent(s, e, flags));
cudaError_t cudaLaunchHostFunc(cudaStream_t s, cudaHostFn_t run, void* with) FORWARD(cuLaunchHostFunc(s, run, with));

cudaError_t cudaEventCreate(cudaEvent_t* e) FORWARD(cuEventCreate(e, 0));
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* e, unsigned flags) FORWARD(cuEventCreate(e, flags));
cudaError_t cudaEventDestroy(cudaEvent_t e) FORWARD(cuEventDestroy(e));
cudaError_t cudaEventRecord(cudaEvent_t e, cudaStream_t s) FORWARD(cuEventRecord(e, s));
cudaError_t cudaEventRecordWithFlags(cudaEvent_t e, cudaStream_t s, unsigned) FORWARD(cuEventRecord(e, s));
cudaError_t cudaEventQuery(cudaEvent_t e) FORWARD(cuEventQuery(e));
cudaError_t cudaEventSynchronize(cudaEvent_t e) FORWARD(cuEventSynchronize(e));

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode)
    FORWARD(cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode*)mode));
cudaError_t cudaStreamBeginCapture(cudaStream_t s, cudaStreamCaptureMode mode)
    FORWARD(cuStreamBeginCapture(s, CUstreamCaptureMode(mode)));
cudaError_t cudaStreamEndCapture(cudaStream_t s, cudaGraph_t* graph) FORWARD(cuStreamEndCapture(s, graph));
cudaError_t cudaStreamIsCapturing(cudaStream_t s, cudaStreamCaptureStatus* status)
    FORWARD(cuStreamIsCapturing(s, (CUstreamCaptureStatus*)status));
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t s, cudaStreamCaptureStatus* status, unsigned long long* id,
                                     cudaGraph_t* graph, const cudaGraphNode_t** dependencies,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData**,
#endif
                                     size_t* count)
    FORWARD(cuStreamGetCaptureInfo(s, (CUstreamCaptureStatus*)status, (cuuint64_t*)id, graph, dependencies, count));

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count)
    FORWARD(cuGraphGetNodes(graph, nodes, count));
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long flags)
    FORWARD(cuGraphInstantiate(made, graph, flags));
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long flags)
    FORWARD(cuGraphInstantiate(made, graph, flags));
cudaError_t cudaGraphUpload(cudaGraphExec_t graph, cudaStream_t s) FORWARD(cuGraphUpload(graph, s));
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t s) FORWARD(cuGraphLaunch(graph, s));
cudaError_t cudaGraphDestroy(cudaGraph_t graph) FORWARD(cuGraphDestroy(graph));
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) FORWARD(cuGraphExecDestroy(graph));
