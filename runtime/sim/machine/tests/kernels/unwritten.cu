// `in` is unwritten from its element 32 on, and 64 threads run. A kernel computes with that at its line that ends in READ.
#define KERNEL(name) extern "C" __global__ void name(int *out, int *in)
#define T ((int)threadIdx.x)

KERNEL(adds) {
    out[T] = in[T] + 1; // READ
}

KERNEL(sums_doubles) {
    double sum = 0;
    for (int at = T; at < 32; at += 7) sum += ((double *)in)[at]; // READ
    out[T] = sum;
}

KERNEL(tests_bytes) {
    if (((char *)in)[4 * T + 1] == 3) out[T] = 1; // READ
}

KERNEL(counts) {
    atomicAdd(&in[40], 1); // READ
}

KERNEL(computes_after_staging) {
    __shared__ int tile[64];
    tile[T] = in[T];
    __syncthreads();
    out[T] = tile[63 - T] * 3; // READ
}

KERNEL(stages_more_than_it_uses) {
    __shared__ int tile[64];
    tile[T] = in[T];
    __syncthreads();
    out[T] = tile[T / 2] * 3;
}

KERNEL(copies) { out[T] = in[T]; }

KERNEL(masks) {
    int value = in[T];
    out[T] = T < 32 ? value * 3 : 0;
}

KERNEL(overwrites_first) {
    in[T] = T;
    __syncthreads();
    out[T] = in[63 - T] + 1;
}

KERNEL(exchanges) { atomicExch(&in[T], 1); }
