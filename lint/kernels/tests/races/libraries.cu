// Shared memory that is reached through WMMA, asynchronous copies, inline PTX, CUB and cooperative groups.
#include <cooperative_groups.h>
#include <cub/cub.cuh>
#include <mma.h>
using namespace nvcuda;
namespace cg = cooperative_groups;

__global__ void fragments(const half *in, float *out, int tiles) { //~ block 128
    __shared__ half tile[16 * 16];
    __shared__ float sums[4][16 * 16];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (int k = 0; k < tiles; k++) {
        for (int at = threadIdx.x; at < 256; at += blockDim.x) tile[at] = in[k * 256 + at];
        __syncthreads(); //~ needed
        wmma::load_matrix_sync(left, tile, 16);
        wmma::load_matrix_sync(right, tile, 16);
        wmma::mma_sync(sum, left, right, sum);
        __syncthreads(); //~ needed
    }
    wmma::store_matrix_sync(sums[threadIdx.x / 32], sum, 16, wmma::mem_row_major);
    __syncthreads(); //~ needed
    out[threadIdx.x] = sums[0][threadIdx.x] + sums[3][threadIdx.x];
}

__device__ void copy16(void *to, const void *from) {
    unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(to));
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;\n" ::"r"(address), "l"(from));
    asm volatile("cp.async.commit_group;\n" ::);
}
template <int Pending> __device__ void wait_for_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(Pending)); }
__global__ void two_stages(const float4 *in, float *out, int tiles) { //~ block 64
    __shared__ float4 stages[2][64];
    copy16(&stages[0][threadIdx.x], in + threadIdx.x);
    for (int k = 0; k < tiles; k++) {
        copy16(&stages[(k + 1) % 2][threadIdx.x], in + (k + 1) * 64 + threadIdx.x);
        wait_for_copies<1>(); //~ needed
        __syncthreads(); //~ needed
        out[threadIdx.x] += stages[k % 2][63 - threadIdx.x].x;
        __syncthreads(); //~ needed
    }
}

__global__ void pipelined(const float *in, float *out) { //~ block 64
    __shared__ float s[64];
    __pipeline_memcpy_async(s + threadIdx.x, in + threadIdx.x, sizeof(float));
    __pipeline_commit();
    __pipeline_wait_prior(0); //~ needed
    __syncthreads();
    out[threadIdx.x] = s[63 - threadIdx.x];
}

__global__ void matrix_rows(const uint4 *in, unsigned *out) { //~ block 64
    __shared__ uint4 rows[64];
    rows[threadIdx.x] = in[threadIdx.x];
    asm volatile("bar.sync 0;"); //~ needed
    unsigned address, word;
    asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }" : "=r"(address) : "l"(rows));
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(address + threadIdx.x % 8 * 16));
    out[threadIdx.x] = word;
}

__global__ void reduced_twice(const float *in, float *out) { //~ block 128
    using Reduce = cub::BlockReduce<float, 128>;
    __shared__ typename Reduce::TempStorage storage;
    float first = Reduce(storage).Sum(in[threadIdx.x]);
    __syncthreads(); //~ needed
    float second = Reduce(storage).Sum(in[128 + threadIdx.x]);
    if (threadIdx.x == 0) out[0] = first * second;
}

__global__ void in_groups(const float *in, float *out) { //~ block 128
    __shared__ float parts[4];
    cg::thread_block block = cg::this_thread_block();
    auto warp = cg::tiled_partition<32>(block);
    float sum = cg::reduce(warp, in[block.thread_rank()], cg::plus<float>());
    if (warp.thread_rank() == 0) parts[warp.meta_group_rank()] = sum;
    cg::sync(block); //~ needed
    out[block.thread_index().x] = parts[0] + parts[3];
}

__global__ void a_shuffle_orders_no_write(const float *in, float *out) { //~ block 64
    __shared__ float s[64];
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
    s[threadIdx.x] = in[threadIdx.x];
    float other = __shfl_xor_sync(~0u, in[0], 1);
    __syncwarp(); //~ needed
    out[threadIdx.x] = other + s[warp * 32 + 31 - lane];
}
