// A kernel whose name starts with `racy` races between its lines that end in RACE. The others are correct.
#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T ((int)threadIdx.x)

KERNEL(racy_reverse) {
    __shared__ int tile[128];
    tile[T] = T; // RACE
    out[T] = tile[127 - T]; // RACE
}

KERNEL(reverse) {
    __shared__ int tile[128];
    tile[T] = T;
    __syncthreads();
    out[T] = tile[127 - T];
}

// Every round stores the same values, so the result cannot show the race.
KERNEL(racy_refill) {
    __shared__ int tile[128];
    for (int round = 0; round < out[0] + 3; round++) {
        tile[T] = out[1]; // RACE
        __syncthreads();
        out[128 + T] += tile[(T + 40) % 128]; // RACE
    }
}

KERNEL(racy_last_warp) {
    __shared__ int sums[128];
    sums[T] = 1;
    __syncthreads();
    for (int step = 16; step > 0; step /= 2)
        if (T < step) sums[T] += sums[T + step]; // RACE
    if (T == 0) out[0] = sums[0];
}

KERNEL(racy_volatile_warp) {
    __shared__ volatile int sums[128];
    sums[T] = 1;
    __syncthreads();
    for (int step = 16; step > 0; step /= 2)
        if (T < 32) sums[T] += sums[T + step]; // RACE
    if (T == 0) out[0] = sums[0];
}

KERNEL(last_warp) {
    __shared__ int sums[128];
    sums[T] = 1;
    __syncthreads();
    if (T >= 32) return;
    for (int step = 16; step > 0; step /= 2) {
        if (T < step) sums[T] += sums[T + step];
        __syncwarp();
    }
    out[T] = sums[0];
}

KERNEL(racy_syncwarp_across_warps) {
    __shared__ int tile[128];
    tile[T] = T; // RACE
    __syncwarp();
    out[T] = tile[T ^ 32]; // RACE
}

KERNEL(half_warps) {
    __shared__ int tile[128];
    tile[T] = T;
    __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
    out[T] = tile[T ^ 15];
}

KERNEL(racy_half_warps) {
    __shared__ int tile[128];
    tile[T] = T; // RACE
    __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
    out[T] = tile[T ^ 16]; // RACE
}

KERNEL(chain_of_pairs) {
    __shared__ int value;
    if (T == 0) value = 5;
    if (T < 2) __syncwarp(0x3);
    if (T == 1 || T == 2) __syncwarp(0x6);
    if (T == 2) out[0] = value;
}

KERNEL(same_value) {
    __shared__ int size;
    size = out[0] + 9;
    out[1 + T] = ((volatile int &)size);
}

KERNEL(any_flag) {
    __shared__ bool found;
    if (T == 0) found = false;
    __syncthreads();
    if (T % 5 == 0) found = true;
    __syncthreads();
    out[T] = found;
}

KERNEL(racy_different_values) {
    __shared__ int last;
    last = T; // RACE
    __syncthreads();
    out[T] = last;
}

KERNEL(racy_increment) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    count += 1; // RACE
    __syncthreads();
    out[T] = count;
}

KERNEL(neighbouring_bytes) {
    __shared__ __align__(4) char bytes[128];
    if (T < 32) ((int *)bytes)[T] = 0;
    __syncthreads();
    bytes[T] = T;
    __syncthreads();
    out[T] = ((int *)bytes)[T / 4];
}

KERNEL(racy_byte_of_a_word) {
    __shared__ int words[128];
    words[T] = T; // RACE
    out[T] = ((char *)words)[(4 * T + 7) % 512]; // RACE
}

KERNEL(histogram) {
    __shared__ int bins[8];
    if (T < 8) bins[T] = 0;
    __syncthreads();
    atomicAdd(&bins[T % 7], 1);
    __syncthreads();
    if (T < 8) out[T] = bins[T];
}

KERNEL(racy_histogram) {
    __shared__ int bins[8];
    if (T < 8) bins[T] = 0; // RACE
    atomicAdd(&bins[T % 7], 1); // RACE
    __syncthreads();
    if (T < 8) out[T] = bins[T];
}

KERNEL(test_before_maximum) {
    __shared__ int largest;
    if (T == 0) largest = 0;
    __syncthreads();
    if (T > largest) atomicMax(&largest, T);
    __syncthreads();
    out[T] = largest;
}

KERNEL(racy_maximum) {
    __shared__ int largest;
    if (T == 0) largest = 0;
    __syncthreads();
    atomicMax(&largest, T); // RACE
    out[T] = largest; // RACE
}

// A shuffle brings the lanes together, but does not order memory.
KERNEL(racy_shuffle) {
    __shared__ int tile[128];
    tile[T] = T; // RACE
    int other = __shfl_xor_sync(~0u, T, 1);
    out[T] = tile[other]; // RACE
}

KERNEL(swap_loop) {
    __shared__ int product;
    if (T == 0) product = 1;
    __syncthreads();
    int old = product, seen;
    do {
        seen = old;
        old = atomicCAS(&product, seen, seen * 3);
    } while (old != seen);
    __syncthreads();
    out[T] = product;
}

KERNEL(lock) {
    __shared__ int held, count;
    if (T == 0) held = count = 0;
    __syncthreads();
    while (atomicCAS(&held, 0, 1) != 0) {}
    __threadfence_block();
    count += T;
    __threadfence_block();
    atomicExch(&held, 0);
    __syncthreads();
    out[T] = count;
}

KERNEL(flag) {
    __shared__ int data[32];
    __shared__ volatile int ready;
    if (T == 0) ready = 0;
    __syncthreads();
    if (T >= 96) {
        data[T - 96] = T;
        __syncwarp();
        __threadfence_block();
        if (T == 96) ready = 1;
    } else {
        while (!ready) {}
        __threadfence_block();
        out[T] = data[T % 32];
    }
}

KERNEL(producer_and_consumer) {
    __shared__ int data[32];
    for (int round = 0; round < 3; round++) {
        if (T < 32) {
            if (round > 0) asm volatile("bar.sync 2, 64;" ::: "memory");
            data[T] = round;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else if (T < 64) {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[T] += data[63 - T];
            if (round < 2) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}

KERNEL(racy_outside_a_named_barrier) {
    __shared__ int data[32];
    if (T < 32) data[T] = T; // RACE
    if (T < 64) asm volatile("bar.sync 1, 64;" ::: "memory");
    out[T] = data[T % 32]; // RACE
}

__device__ __noinline__ void put(int *place, int value) { *place = value; }
KERNEL(generic_pointers) {
    __shared__ int tile[128];
    int own[2];
    put(&tile[T], T);
    put(&own[T % 2], T);
    __syncthreads();
    put(&out[T], tile[127 - T] + own[T % 2]);
}

KERNEL(racy_fenced_scan) {
    __shared__ volatile int sums[128];
    sums[T] = 1;
    __syncthreads();
    for (int step = 1; step < 32; step *= 2) {
        if (T % 32 >= step) sums[T] += sums[T - step]; // RACE
        __threadfence_block();
    }
    out[T] = sums[T];
}

#define COPY(to, from) asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" \
    ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)) : "memory")

KERNEL(staged_copies) {
    __shared__ int stages[2][128];
    COPY(&stages[0][T], &out[T]);
    COPY(&stages[1][T], &out[T]);
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    out[128 + T] = stages[0][127 - T];
}

KERNEL(racy_stage_that_is_not_awaited) {
    __shared__ int stages[2][128];
    COPY(&stages[0][T], &out[T]);
    COPY(&stages[1][T], &out[T]); // RACE
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    out[128 + T] = stages[1][127 - T]; // RACE
}
