// Correct kernels that look racy.

__global__ void own_slots(const int *in, int *out, int n) { //~ block 64
    __shared__ int bins[64 * 8];
    for (int b = 0; b < 8; b++) bins[threadIdx.x * 8 + b] = 0;
    for (int i = threadIdx.x; i < n; i += 64) bins[threadIdx.x * 8 + in[i]]++;
    out[threadIdx.x] = bins[threadIdx.x * 8];
}

__global__ void same_value(const int *in, int *out) { //~ block 128
    __shared__ int found, first, halves[64];
    found = 0;
    first = in[blockIdx.x];
    halves[threadIdx.x / 2] = in[threadIdx.x / 2];
    out[threadIdx.x] = first;
    __syncthreads();
    if (in[threadIdx.x] == first) found = 1;
    __syncthreads();
    out[threadIdx.x] += found + halves[0];
}

__global__ void permute(const int *to, float *data) { //~ block 64
    __shared__ float s[64];
    s[to[threadIdx.x]] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = s[threadIdx.x];
}

__global__ void one_winner(const int *keys, int wanted, int *out) { //~ block 64
    __shared__ int winner;
    if (keys[threadIdx.x] == wanted) winner = threadIdx.x;
    __syncthreads();
    *out = winner;
}

__global__ void winner_by_return(const int *is_leader, int *out) { //~ block 64
    __shared__ int winner;
    if (!is_leader[threadIdx.x]) return;
    winner = threadIdx.x;
    *out = winner;
}

__global__ void one_warp(float *data) { //~ block 32
    __shared__ float s[32];
    int lane = threadIdx.x % 32;
    s[lane] = data[threadIdx.x];
    __syncwarp();
    data[threadIdx.x] = s[31 - lane];
}

__global__ void odd_width(float *data) { //~ block 96
    __shared__ float s[192];
    for (int i = threadIdx.x; i < 192; i += 96) s[i] = data[i];
    __syncthreads();
    data[threadIdx.x] = s[191 - threadIdx.x];
}

__global__ void barrier_by_mode(float *data, int mode) { //~ block 64
    __shared__ float s[64];
    s[threadIdx.x] = data[threadIdx.x];
    if (mode == 0) {
        __syncthreads();
    } else if (mode == 1) {
        data[threadIdx.x] = 0;
        __syncthreads();
    }
    data[threadIdx.x] = s[63 - threadIdx.x];
}

__global__ void short_rows(float *data, int used) { //~ block 64
    __shared__ float s[64 * 8 + 2048];
    for (int j = 0; j < used; j++) s[threadIdx.x * 8 + j] = data[threadIdx.x * used + j];
    for (int j = 0; j < used; j++) data[threadIdx.x] += s[threadIdx.x * 8 + j];
}

__global__ void carved_by_argument(float *data, int n) { //~ block 128
    extern __shared__ float s[];
    float *second = s + n;
    s[threadIdx.x] = data[threadIdx.x];
    second[threadIdx.x] = data[n + threadIdx.x];
    data[threadIdx.x] = s[threadIdx.x] * second[threadIdx.x];
}

__global__ void barriers_in_both_branches(float *data) { //~ block 64
    __shared__ float s[32];
    if (threadIdx.x >= 32) {
        __syncthreads();
        data[threadIdx.x] = s[threadIdx.x - 32];
    } else {
        s[threadIdx.x] = data[threadIdx.x];
        __syncthreads();
    }
}

__global__ void unseen_barriers(float *data) { //~ block 64
    __shared__ float s[64];
    s[threadIdx.x] = data[threadIdx.x];
    asm volatile("bar.sync 0;" ::: "memory");
    float v = s[63 - threadIdx.x];
    library::wait_for_block();
    s[threadIdx.x] = v;
    SYNC_FROM_A_MISSING_HEADER;
    data[threadIdx.x] = s[63 - threadIdx.x];
}

__global__ void spin_on_flag(float *data) { //~ block 64
    __shared__ volatile int ready;
    __shared__ float value;
    if (threadIdx.x == 0) ready = 0;
    __syncthreads();
    if (threadIdx.x == 0) {
        value = data[0];
        __threadfence_block();
        ready = 1;
    }
    while (!ready) {}
    data[threadIdx.x] = value;
}

__global__ void last_to_arrive(float *data) { //~ block 128
    __shared__ float partial[4];
    __shared__ int arrived;
    if (threadIdx.x == 0) arrived = 0;
    __syncthreads();
    if (threadIdx.x % 32 == 0) {
        partial[threadIdx.x / 32] = data[threadIdx.x];
        __threadfence_block();
        if (atomicAdd(&arrived, 1) == 3) *data = partial[0] + partial[3];
    }
}

__global__ void pad_past_the_count(const int *counts, float *data) { //~ block 64
    __shared__ float s[64];
    int count = counts[blockIdx.x];
    s[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    if (threadIdx.x >= count) s[threadIdx.x] = 0;
    for (int j = 0; j < count; j++) data[threadIdx.x] += s[j];
}

__global__ void bytes_of_a_word(const char *in, int *out) { //~ block 64
    __shared__ int words[16];
    ((char *)words)[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = words[threadIdx.x / 4];
}

__global__ void fields_of_one_record(float *data) { //~ block 64
    __shared__ float2 pairs[32];
    if (threadIdx.x < 32) pairs[threadIdx.x].x = data[threadIdx.x];
    else pairs[threadIdx.x - 32].y = data[threadIdx.x];
}

__global__ void alone(float *data) { //~ block 1
    __shared__ float total;
    total = 0;
    for (int i = 0; i < 8; i++) total += data[i];
    *data = total;
}

// Right for the 128 threads that its stride names, and for no more.
__global__ void a_stride_that_is_a_constant(float *data, int n) { //~ block 128
    extern __shared__ float kept[];
    for (int i = threadIdx.x; i < 512; i += 128) kept[i] = data[i] + kept[i + 512];
    for (int i = threadIdx.x; i < 512; i += 128) kept[i] *= 2;
    for (int i = threadIdx.x; i < 512; i += 128) data[i] = kept[i];
}

// Only a small `levels` fits, and a `length` as small would lay the two parts over each other.
__global__ void parts_of_a_guessed_size(unsigned *data, int length, int levels) { //~ block 64
    extern __shared__ unsigned all[];
    unsigned *first = all, *second = first + length;
    first[threadIdx.x] = data[threadIdx.x] + (1u << levels);
    second[threadIdx.x] = first[threadIdx.x];
    data[threadIdx.x] = second[threadIdx.x];
}

// The distance between the levels halves, so two passes tell nothing of the later ones.
__global__ void levels_of_a_tree(unsigned *data) { //~ block 128
    __shared__ unsigned trees[512];
    unsigned lane = threadIdx.x % 32, *tree = trees + 128 * (threadIdx.x / 32), *level = tree, width = 64, sum = 0;
    for (unsigned i = lane; i < 128; i += 32) tree[i] = data[i];
    __syncwarp();
    for (unsigned depth = 0; depth < 6; depth++) {
        for (unsigned half = 0; half < 2; half++) sum += level[(32 * half + lane) >> depth];
        level += width;
        width >>= 1;
    }
    data[threadIdx.x] = sum;
}

__global__ void for_one_warp_by_its_step(float *data, int n) { //~ block 32
    extern __shared__ float row[];
    const int block_size = 32;
    for (int first = 0; first < n; first += block_size) row[first + threadIdx.x] = data[first + threadIdx.x];
    if (block_size > 32) __syncthreads();
    for (int first = 0; first < n; first += block_size) row[first + threadIdx.x] *= 2;
    for (int first = 0; first < n; first += block_size) data[first + threadIdx.x] = row[first + threadIdx.x];
}
