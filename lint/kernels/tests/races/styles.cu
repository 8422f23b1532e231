// The same few faults behind templates, macros, records, lambdas and cooperative groups.

#include <cooperative_groups.h>
#include "helpers.cuh"
namespace cg = cooperative_groups;

template <typename T, int N, typename Op>
__device__ __forceinline__ T fold(T (&cells)[N], Op op) {
    for (int step = N / 2; step > 0; step /= 2) {
        __syncthreads(); //~ needed
        if (rank() < step) cells[rank()] = op(cells[rank()], cells[rank() + step]);
    }
    return rank() == 0 ? cells[0] : T(0);
}
extern "C" __global__ void __launch_bounds__(kThreads) folded(const real *in, real *out) { //~ block 128
    __shared__ real cells[kThreads];
    cells[rank()] = in[rank()];
    out[rank()] = fold<real, kThreads>(cells, [](real a, real b) { return a + b; });
}

template <typename T, unsigned BLOCK>
__global__ void generic(const T *in, T *out) { //~ block 256
    __shared__ T s[BLOCK];
    s[threadIdx.x] = in[threadIdx.x];
    __syncthreads(); //~ needed
    out[threadIdx.x] = s[BLOCK - 1 - threadIdx.x];
}

__global__ void stepped(const float *in, float *out) { //~ block 128
    __shared__ float s[128];
    s[rank()] = in[rank()];
    BARRIER(); //~ needed
    STEP(s, 64);
    BARRIER(); //~ needed
    STEP(s, 32);
    out[rank()] = s[rank()];
}

__global__ void grouped(int *data) { //~ block 64
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    __shared__ int s[64], t[64];
    s[block.thread_rank()] = data[block.thread_rank()];
    warp.sync(); //~ needed
    t[block.thread_rank()] = s[block.thread_rank() ^ 1];
    cg::sync(block); //~ needed
    data[block.thread_rank()] = t[block.size() - 1 - block.thread_rank()];
}

template <int Rows> struct Staging {
    static constexpr int kCells = Rows * 32;
    float cells[kCells];
    int count;
    __device__ float &at(int i) { return cells[i % kCells]; }
};
__global__ void staged(float *data) { //~ block 64
    __shared__ Staging<2> staging;
    staging.at(threadIdx.x) = data[threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.x] = staging.at(threadIdx.x + Staging<2>::kCells / 2);
}

__global__ void carved(const float *in, double *out) { //~ block 128
    extern __shared__ __align__(8) unsigned char bytes[];
    double *wide = reinterpret_cast<double *>(bytes);
    float *narrow = (float *)(bytes + blockDim.x * sizeof(double));
    wide[threadIdx.x] = 1.0;
    *(narrow + threadIdx.x) = in[threadIdx.x];
    __syncthreads(); //~ needed
    out[threadIdx.x] = wide[threadIdx.x] * narrow[blockDim.x - 1 - threadIdx.x];
}

__global__ void swapped(float *data, int rounds) { //~ block 64
    __shared__ float both[128];
    float *now = both, *next = &both[64];
    now[threadIdx.x] = data[threadIdx.x];
    do {
        __syncthreads(); //~ needed
        next[threadIdx.x] = now[(threadIdx.x + 1) & 63];
        exchange(now, next);
    } while (--rounds > 0);
}

__global__ void vectorized(const float4 *in, float *out) { //~ block 64
    __shared__ float s[256];
    ((float4 *)s)[threadIdx.x] = in[threadIdx.x];
    __syncthreads(); //~ needed
    auto column = [&](int row) { return s[row * 64 + threadIdx.x]; };
    out[threadIdx.x] = column(0) + column(3);
}

__global__ void switched(int *data) { //~ block 64 //~ needs launch
    __shared__ int s[32];
    enum Role { Producer, Consumer };
    switch (threadIdx.x / 32) {
    case Producer: s[threadIdx.x] = data[threadIdx.x]; break;
    default: break;
    }
    __syncthreads(); //~ needed
    if (threadIdx.x / 32 == Consumer) data[threadIdx.x] = s[threadIdx.x - 32];
}

template <typename T, int Rows, int Columns>
__global__ void instantiated(T *data) { //~ block 32 4
    __shared__ T s[Rows][Columns];
    s[threadIdx.y][threadIdx.x] = data[threadIdx.y * Columns + threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.y * Columns + threadIdx.x] = s[Rows - 1 - threadIdx.y][threadIdx.x];
}
void launch(double *data) {
    constexpr int kRows = 4;
    instantiated<double, kRows, 32><<<1, dim3(32, kRows)>>>(data);
}

__global__ void sorted_pairs(const float *keys, int *order) { //~ block 128
    __shared__ int index[128];
    index[threadIdx.x] = threadIdx.x;
    __syncthreads();
    for (int gap = 64; gap > 0; gap /= 2) {
        int other = threadIdx.x ^ gap;
        if (other > threadIdx.x && keys[index[threadIdx.x]] > keys[index[other]]) {
            int moved = index[other];
            index[other] = index[threadIdx.x];
            index[threadIdx.x] = moved;
        }
        __syncthreads(); //~ needed
    }
    order[threadIdx.x] = index[threadIdx.x];
}

__global__ void flagged_reads(const int *tags, int *out) { //~ block 64
    __shared__ int base;
    if (threadIdx.x == 0) base = 5;
    __syncthreads(); //~ needed
    int is_mine = tags[threadIdx.x] == 3 ? 1 : 0;
    if (is_mine != 0) out[threadIdx.x] = base;
}

__global__ void one_long_row(const float *in, float *out) { //~ block 1024
    __shared__ float partial[32];
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = 2 * in[row * 1024 + threadIdx.x] + in[0];
    __syncthreads(); //~ needed
    out[row * 1024 + threadIdx.x] = partial[threadIdx.x % 32];
}
