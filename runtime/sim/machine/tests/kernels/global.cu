// A kernel whose name starts with `racy` races between its lines that end in RACE. The others are correct.
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T ((int)threadIdx.x)
#define B ((int)blockIdx.x)
#define I (B * 128 + T)

KERNEL(updates_in_place) {
    for (int round = 0; round < 3; round++) ((volatile int *)out)[I] += round;
    out[I] *= 3;
    ((char *)(out + 512))[I] = T;
}

KERNEL(racy_halves) {
    ((short *)out)[T] = I; // RACE
}

KERNEL(racy_total) {
    if (T == 0) out[0] += 1; // RACE
}

KERNEL(racy_last_store_wins) {
    out[0] = I; // RACE
}

KERNEL(racy_shift) {
    int next = out[I + 1]; // RACE
    __syncthreads();
    out[I] = next + 1; // RACE
}

KERNEL(shift_within_blocks) {
    int next = out[B * 128 + (T + 1) % 128];
    __syncthreads();
    out[I] = next + 1;
}

KERNEL(racy_fold) {
    int *own = out + B * 128;
    own[T] = 1;
    __syncthreads();
    for (int half = 64; half > 0; half /= 2)
        if (T < half) own[T] += own[T + half]; // RACE
}

KERNEL(racy_first_element) {
    int *own = out + I / 32;
    int scale = *own; // RACE
    if (T % 32 == 0) *own = scale + 1; // RACE
    out[512 + I] = scale;
}

KERNEL(warp_sum_in_place) {
    int *row = out + I / 32 * 32;
    int sum = row[31 - T % 32];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (T % 32 == 0) row[0] = sum;
}

KERNEL(warp_reads_and_clears) {
    out[512 + I] = out[I / 32];
    __syncwarp();
    if (T % 32 == 0) out[I / 32] = 0;
}

KERNEL(common_flag) {
    if (T % 3 == 0) out[0] = 1;
}

KERNEL(atomics) {
    atomicAdd(&out[T % 4], 1);
    atomicAdd_block(&out[8 + B], 1);
    if (I > out[4]) atomicMax(&out[4], I);
    int old = out[5], seen;
    do {
        seen = old;
        old = atomicCAS(&out[5], seen, seen + 2);
    } while (old != seen);
}

KERNEL(racy_block_atomics) {
    atomicAdd_block(out, 1); // RACE
}

KERNEL(racy_clear_and_count) {
    if (I == 0) out[0] = 0; // RACE
    __syncthreads();
    atomicAdd(out, 1); // RACE
}

__device__ bool is_last_block(int *count) {
    __shared__ bool is_last;
    if (T == 0) is_last = atomicAdd(count, 1) == gridDim.x - 1;
    __syncthreads();
    return is_last;
}

KERNEL(last_block) {
    out[1 + I] = I;
    __threadfence();
    __syncthreads();
    if (!is_last_block(out)) return;
    out[600 + T] = out[1 + T] + out[129 + T];
    if (T == 0) out[0] = 0;
}

KERNEL(last_block_with_one_fence) {
    out[1 + I] = I;
    __syncthreads();
    if (T == 0) __threadfence();
    if (is_last_block(out)) out[600 + T] = out[1 + T];
}

KERNEL(racy_last_block_without_a_fence) {
    out[1 + I] = I; // RACE
    __syncthreads();
    if (is_last_block(out)) out[600 + T] = out[1 + T]; // RACE
}

KERNEL(racy_last_block_with_a_block_fence) {
    out[1 + I] = I; // RACE
    __threadfence_block();
    __syncthreads();
    if (is_last_block(out)) out[600 + T] = out[1 + T]; // RACE
}

KERNEL(lock) {
    if (T % 50 != 0) return;
    while (atomicCAS(out, 0, 1) != 0) {}
    __threadfence();
    out[8] += 1;
    __threadfence();
    atomicExch(out, 0);
}

// Each block waits for the one after it, so that some have to wait.
KERNEL(look_back) {
    volatile int *status = out, *sums = out + 16;
    if (T != 0) return;
    int sum = B;
    if (B + 1 < gridDim.x) {
        while (status[B + 1] == 0) {}
        __threadfence();
        sum += sums[B + 1];
    }
    sums[B] = sum;
    __threadfence();
    status[B] = 1;
}

KERNEL(look_back_in_one_word) {
    volatile int *words = out;
    if (T != 0) return;
    int word = B == 0 ? 1 : words[B - 1];
    while (!(word & 1)) word = words[B - 1];
    words[B] = word + 2 * B;
}

KERNEL(release_and_acquire) {
    out[16 + I] = I;
    __syncthreads();
    if (T == 0) asm volatile("red.release.gpu.add.s32 [%0], 1;" ::"l"(out) : "memory");
    for (int arrived = 0; T == 0 && arrived < gridDim.x;)
        asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(arrived) : "l"(out) : "memory");
    __syncthreads();
    out[600 + T] = out[16 + T] * 0 + out[16 + 511];
}

KERNEL(racy_volatile_total) {
    if (T == 0) *(volatile int *)out += 1; // RACE
}
