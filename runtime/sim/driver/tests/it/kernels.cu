__device__ int counter = 40;
__constant__ int factor;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void add(int *data, int amount, int n) {
    if (thread_index() < n) data[thread_index()] += amount;
}

extern "C" __global__ void copy(int *to, const int *from, int n) {
    if (thread_index() < n) to[thread_index()] = from[thread_index()];
}

extern "C" __global__ void count() { atomicAdd(&counter, factor); }

extern "C" __global__ void reverse(int *data) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void reverse_without_barrier(int *data) {
    __shared__ int tile[32];
    tile[threadIdx.x] = data[threadIdx.x];
    data[threadIdx.x] = tile[31 - threadIdx.x];
}

extern "C" __global__ void await_flag(volatile int *flag) {
    while (flag[0] == 0) {}
    flag[1] = flag[0];
}

extern "C" __global__ void greet(int number) { printf("hello from %d\n", number); }

extern "C" __global__ void fail() { __trap(); }
