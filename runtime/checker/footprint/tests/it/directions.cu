// Each parameter's name says what the kernel does through it: `in` reads, `out` writes, `both` does both.
#define KERNEL extern "C" __global__ void
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL add(int n, float *out, const float *in_a, const float *in_b) {
    if (THREAD < n) out[THREAD] = in_a[THREAD] + in_b[THREAD];
}

KERNEL guarded(float *out, const float *in, int n) {
    float values[4];
#pragma unroll
    for (int i = 0; i < 4; i++) values[i] = THREAD + 128 * i < n ? in[THREAD + 128 * i] : 0;
#pragma unroll
    for (int i = 0; i < 4; i++) if (THREAD + 128 * i < n) out[THREAD + 128 * i] = values[i] / values[3 - i];
}

KERNEL strided(double2 *both, const double *in, long n, long step, char *unused) {
    for (long i = THREAD; i < n; i += gridDim.x * blockDim.x) both[i].x += both[i].y * in[i / step];
}

KERNEL gather(float4 *out, const float4 *in, const long *in_index) {
    out += blockIdx.x * 512, in += in_index[blockIdx.x];
    out[threadIdx.x] = in[threadIdx.x];
}

KERNEL total(float *atomic, int *atomic_count, const float *in, int n) {
    __shared__ float tile[128];
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += 128) sum += in[i];
    tile[threadIdx.x] = sum;
    __syncthreads();
    if (atomicAdd(atomic_count + threadIdx.x, n) > 3) atomicAdd(atomic, tile[127 - threadIdx.x]);
}

KERNEL convert(char *out, const char *in, int kind) {
    float value;
    switch (kind) {
        case 0: value = in[THREAD]; break;
        case 1: value = ((short *)in)[THREAD]; break;
        case 2: value = ((int *)in)[THREAD]; break;
        case 3: value = ((long *)in)[THREAD]; break;
        case 4: value = ((double *)in)[THREAD]; break;
        case 5: value = ((unsigned char *)in)[THREAD]; break;
        default: value = ((float *)in)[THREAD];
    }
    out[THREAD] = value;
}

KERNEL either(float *out, const float *in_a, const float *in_b, int n) {
    out[THREAD] = (THREAD < n ? in_a : in_b)[THREAD];
}

KERNEL indirect(float **in) {
    in[blockIdx.x][threadIdx.x] = 1;
}
