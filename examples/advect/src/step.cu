// One step moves a band of cells one place to the right.

__global__ void shift(float *next, const float *cells, const float *inflow, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) next[i] = i == 0 ? *inflow : cells[i - 1];
}

// `cells` has room for two bands. The step ends with a download of the cell that leaves in the next one.
extern "C" cudaError_t capture_step(cudaGraphExec_t *step, float *cells, int count, const float *inflow, float *outflow,
                                    cudaStream_t stream) {
    float *next = cells + count;
    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    shift<<<(count + 127) / 128, 128, 0, stream>>>(next, cells, inflow, count);
    cudaMemcpyAsync(cells, next, count * sizeof *cells, cudaMemcpyDefault, stream);
    cudaMemcpyAsync(outflow, next + count - 1, sizeof *cells, cudaMemcpyDefault, stream);
    if (cudaError_t error = cudaStreamEndCapture(stream, &graph)) return error;
    cudaError_t error = cudaGraphInstantiateWithFlags(step, graph, 0);
    cudaGraphDestroy(graph);
    return error;
}
