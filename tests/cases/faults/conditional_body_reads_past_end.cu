// The only kernel of a graph is in the body of a conditional node. Built without PTX, --require=access should fail,
// and the summary should name the kernel. `./case bug copy` has the body copy from a freed buffer instead.
// expect: kind=out-of-bounds access=read space=global allocation=1000
#include "case.h"

__global__ void pick(const int *values, int index, int *out)
{
    *out = values[index]; // HERE
}

int main(int argc, char **argv)
{
    const bool bug = wants_bug(argc, argv), copies = argc > 2;
    int *values = filled(250, 2), *out = filled(1, 0);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    CUDA_OK(cudaStreamCreate(&stream));
    CUDA_OK(cudaGraphCreate(&graph, 0));
    cudaGraphNodeParams condition = {cudaGraphNodeTypeConditional};
    CUDA_OK(cudaGraphConditionalHandleCreate(&condition.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    condition.conditional.type = cudaGraphCondTypeIf;
    condition.conditional.size = 1;
    CUDA_OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &condition));
    cudaGraph_t body = condition.conditional.phGraph_out[0];
    CUDA_OK(cudaStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
    if (copies)
        CUDA_OK(cudaMemcpyAsync(out, values, sizeof(int), cudaMemcpyDeviceToDevice, stream));
    else
        pick<<<1, 1, 0, stream>>>(values, bug ? 250 : 249, out);
    CUDA_OK(cudaStreamEndCapture(stream, &body));
    CUDA_OK(cudaGraphInstantiate(&executable, graph));
    if (copies && bug)
        CUDA_OK(cudaFree(values));
    CUDA_OK(cudaGraphLaunch(executable, stream));
    finish_kernels();
    if (!bug)
        REQUIRE(to_host(out, 1)[0] == 2);
}
