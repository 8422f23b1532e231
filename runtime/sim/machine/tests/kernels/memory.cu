#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T ((int)threadIdx.x)

// Each thread copies the element at its index, unless that is negative.
#define COPY(size, type) \
    extern "C" __global__ void copy##size(type *to, const type *from, const int *indices) { \
        int at = indices[blockIdx.x * blockDim.x + T]; \
        if (at >= 0) to[at] = from[at]; \
    }
COPY(1, char) COPY(2, short) COPY(4, float) COPY(8, double) COPY(16, int4)

KERNEL(counts) { atomicAdd(&out[2 * (T % 2)], 1); }

KERNEL(past_the_end) { out[T] = T + 1; }
KERNEL(before_the_start) { out[T] = out[T - 2] + 1; }
KERNEL(null) { out[0] = ((int *)(size_t)out[1])[T]; }
KERNEL(never_ends) { for (int *at = out + T; *at != 7; at += 32) {} out[0] = 1; }
KERNEL(misaligned) { *(int *)((char *)out + 2 + out[0]) = 1; }

KERNEL(past_shared) {
    __shared__ int first[8], second[8];
    if (T < 8) second[T] = 5;
    first[T] = 1;
    __syncthreads();
    out[T] = first[0] + second[T % 8];
}

KERNEL(past_local) {
    int own[4] = {1, 2, 3, 4};
    own[out[0]] = 1;
    __syncthreads();
    out[T] = own[T];
}

KERNEL(after_free) {
    volatile int *cell = (int *)malloc(4);
    *cell = 1;
    free((void *)cell);
    out[0] = *cell;
}

extern __shared__ int dynamic[];
KERNEL(reverses) {
    dynamic[T] = T;
    __syncthreads();
    out[T] = dynamic[blockDim.x - 1 - T];
}

__constant__ short primes[4] = {2, 3, 5};
__device__ const short *middle = &primes[1];
__device__ int launches;
KERNEL(variables) { out[T] = primes[T] * middle[1] + atomicAdd(&launches, 0); }

struct Grid { char tag; int *out; short steps[4]; };
__device__ __noinline__ int step(const Grid &grid, int at) { return grid.steps[at]; }
extern "C" __global__ void by_struct(Grid grid, const __grid_constant__ Grid same) {
    grid.out[T] = grid.tag * grid.steps[T] + step(same, 3 - T);
}

KERNEL(indices) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int id = block * blockDim.x * blockDim.y * blockDim.z + thread, lane, warp;
    asm("mov.u32 %0, %%laneid; mov.u32 %1, %%warpid;" : "=r"(lane), "=r"(warp));
    out[id] = 32 * warp + lane == thread ? id : -1;
}

// The grid's barrier is where cooperative groups look for it.
KERNEL(cooperates) {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    unsigned *arrived = (unsigned *)((size_t)high << 32 | low) + 1;
    out[blockIdx.x] = blockIdx.x;
    __threadfence();
    atomicAdd(arrived, 1);
    while (*(volatile unsigned *)arrived < gridDim.x) {}
    out[gridDim.x + blockIdx.x] = out[gridDim.x - 1 - blockIdx.x];
}

// These sums wrap around within some blocks and between others, at different places with and without a sign.
KERNEL(wrapping_indices) {
    unsigned id = blockIdx.x * 0x30000000u + threadIdx.x * 0x00700000u - 3;
    long long sum = (long long)(int)id * 5 + (long long)((unsigned long long)id << 3);
    out[blockIdx.x * blockDim.x + T] = sum >> 20;
}

// The compiler makes one load of each three, whose fourth part lies past the array.
KERNEL(widened_words) {
    __shared__ __align__(16) int cells[7];
    cells[T] = T + 1;
    __syncthreads();
    const int *aligned = (const int *)__builtin_assume_aligned(out, 16);
    if (T == 0) out[0] = cells[4] + cells[5] + cells[6] + aligned[4] + aligned[5] + aligned[6];
}

// Here the fourth part belongs to another thread.
KERNEL(widened_over_a_neighbour) {
    __shared__ __align__(16) int cells[4];
    if (T < 3) cells[T] = T + 1;
    __syncthreads();
    if (T == 3) cells[T] = 9;
    int sum = cells[0] + cells[1] + cells[2];
    __syncthreads();
    out[T] = sum + cells[T];
}

KERNEL(vector_over_the_end) {
    out[T] = T + 1;
    __syncthreads();
    int4 all = *(int4 *)out;
    __syncthreads();
    if (T == 0) out[0] = all.x + all.y + all.z + all.w;
}

__device__ __noinline__ void double_and_add(int *cell, int term) {
    int seen, old = *cell;
    do {
        seen = old;
        old = atomicCAS(cell, seen, 2 * seen);
    } while (old != seen);
    atomicAdd(cell, term);
}
KERNEL(local_atomics) {
    int own[2] = {5, 6};
    out[T] = 1;
    double_and_add(T < 2 ? &own[T] : &out[T], 1);
    if (T < 2) out[T] = own[T];
}
