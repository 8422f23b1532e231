// One step moves a band of cells one place to the right.

__global__ void shift(float *next, const float *cells, const float *inflow, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) next[i] = i == 0 ? *inflow : cells[i - 1];
}

// `cells` has room for two bands. The step ends with a download of the cell that leaves in the next one.
extern "C" void queue_step(float *cells, int count, const float *inflow, float *outflow, cudaStream_t stream) {
    float *next = cells + count;
    shift<<<(count + 127) / 128, 128, 0, stream>>>(next, cells, inflow, count);
    cudaMemcpyAsync(cells, next, count * sizeof *cells, cudaMemcpyDefault, stream);
    cudaMemcpyAsync(outflow, next + count - 1, sizeof *cells, cudaMemcpyDefault, stream);
}
