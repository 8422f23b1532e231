__global__ void fill(int *to) { to[threadIdx.x] = 1; }
template <class T> __global__ void twice(T *to) { to[threadIdx.x] *= 2; }
int main() {
    int *data;
    cudaStream_t compute, comm;
    cudaMalloc(&data, 128);
    cudaStreamCreate(&compute);
    cudaStreamCreate(&comm);
    fill<<<1, 32, 0, compute>>>(data);
    twice<<<1, 32, 0, comm>>>(data);
    return cudaDeviceSynchronize();
}
