#define KERNEL(name) extern "C" __global__ void name(int *to, int *from)
#define T ((int)(threadIdx.y * blockDim.x + threadIdx.x))
#define B ((int)(blockIdx.y * gridDim.x + blockIdx.x))
#define SIDE ((int)(gridDim.x * blockDim.x))
#define X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define I (Y * SIDE + X)

KERNEL(stencil) {
    if (X < 1 || Y < 1 || X >= SIDE - 1 || Y >= SIDE - 1) return;
    to[I] = from[I - 1] + 2 * from[I + 1] + 3 * from[I - SIDE] + 4 * from[I + SIDE];
}

KERNEL(in_place) {
    to[I] += from[I];
    if (X % 2 == 0) ((short *)from)[2 * I + 1] = to[I];
}

KERNEL(transpose) {
    __shared__ int tile[16][17];
    tile[threadIdx.y][threadIdx.x] = from[I];
    __syncthreads();
    to[(blockIdx.x * 16 + threadIdx.y) * SIDE + blockIdx.y * 16 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

KERNEL(block_sums) {
    __shared__ int sums[256];
    sums[T] = from[I];
    for (int half = 128; half >= 32; half /= 2) {
        __syncthreads();
        if (T < half) sums[T] += sums[T + half];
    }
    if (T >= 32) return;
    int sum = sums[T];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (T == 0) to[B] = sum;
}

// Neighbouring threads go to different allocations, through an array of their own.
KERNEL(gather) {
    int *sources[3] = {from, from + 1, to + SIDE * SIDE};
    to[I] = sources[from[I] % 3][from[I] % 100];
}

// A sum of floats depends on the order of its terms.
KERNEL(float_sums) {
    for (int round = 0; round < 2; round++)
        if (from[I] % 5 == round) atomicAdd((float *)to + X % 2, 1.0f / (1 + from[I]));
    __syncthreads();
    if (T == 3) atomicAdd((float *)to, 0.1f * B);
}

// Each kind of comparison, with bounds that cut through blocks and with numbers that wrap around.
KERNEL(windows) {
    if ((unsigned)(X - 21) < 150u && Y != 40 && (long long)I * 1000000 <= 40000000000ll) to[I] = from[I];
    if (X * 20000000 > 7) to[SIDE * SIDE + I] = from[I];
}

KERNEL(total_is_read_early) {
    if (T == 0) atomicAdd(from, 1);
    if (I == 0) to[0] = from[to[1] >> 20];
}

KERNEL(far_blocks_race) {
    to[I] += from[I];
    if (B == gridDim.x * gridDim.y - 1 && T == 0) from[600] = -1;
}

KERNEL(last_thread_overruns) {
    to[I] += from[I + SIDE * SIDE + 1];
}

KERNEL(far_blocks_store) {
    to[I % (SIDE * SIDE - 1)] = from[I];
}

KERNEL(counts_at_last) {
    to[I] += 1;
    if (Y == SIDE - 1) from[1 + atomicAdd(from, 1)] = I;
}
