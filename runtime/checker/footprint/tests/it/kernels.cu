// Every kernel takes (out, in, a, b, c). Those named `exact_*` must get exact footprints, the rest containing ones.
#define KERNEL(name) extern "C" __global__ void name(float *out, const float *in, int a, int b, int c)
#define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define Y (int)(blockIdx.y * blockDim.y + threadIdx.y)
#define Z (int)(blockIdx.z * blockDim.z + threadIdx.z)
#define THREADS (int)(gridDim.x * blockDim.x)

KERNEL(exact_guard) { if (X < a) out[X] = in[X]; }
KERNEL(exact_offset) { int i = X + b; if (i < a + b) out[i] = in[i - 1] + in[i + 1]; }
KERNEL(exact_both_ends) { if (X < c || X >= a - c) return; out[X] += in[a - X]; }
KERNEL(exact_column) { if (X < b) out[X] = in[X * a + c]; }
KERNEL(exact_interior) {
    if (X >= 1 && X < a - 1 && Y >= 1 && Y < b - 1)
        out[Y * a + X] = in[Y * a + X - 1] + in[Y * a + X + 1] + in[(Y - 1) * a + X] + in[(Y + 1) * a + X];
}
KERNEL(exact_flat_interior) {
    int x = X % a, y = X / a;
    if (x > 0 && x < a - 1 && y > 0 && y < b - 1) out[y * a + x] = in[X - a] + in[X + a];
}
KERNEL(exact_periodic) {
    if (X >= a * b) return;
    int x = X % a, row = X - x + a;
    out[X] = in[X] + in[X + 2 * a] + in[row + (x + a - 1) % a] + in[row + (x + 1) % a];
}
KERNEL(exact_padded_rows) { if (X < a * b) out[(X / a + 1) * (a + 2) + X % a + 1] = 0; }
KERNEL(exact_constant_divisors) { if (X < a * b) out[X / 7 * 9 + X % 7] = in[(unsigned)X / 10] + in[-(X - 50) / 3]; }
KERNEL(exact_wide_division) { size_t i = X, n = a; if (i < n * b) out[i / n * (n + 3) + i % n] = 1; }
KERNEL(exact_every_nth) { if (X < a && X % c == 0) out[X / c] = 1; if (X == 0) out[-1] = in[3]; }
KERNEL(exact_clamped) { if (X < a) out[X] = in[max(X - c, 0)] + in[min(X + c, a - 1)] + in[abs(X - b) + 500]; }
KERNEL(exact_box) { if (X < a && Y < b && Z < c) out[((Z + 1) * (b + 2) + Y + 1) * (a + 2) + X + 1] = in[Z]; }
KERNEL(exact_red_black) { if (X < a && Y < b && ((X + Y) & 1) == (c & 1)) out[Y * a + X] = 0; }
KERNEL(exact_grid_stride) { for (int i = X + c; i < a * b; i += THREADS) out[i] = in[2 * i]; }
KERNEL(exact_wide_grid_stride) { for (size_t i = X; i < (size_t)a * b; i += (size_t)THREADS) out[i + c] = in[i]; }
KERNEL(exact_row_loop) { if (X < b) { float s = 0; for (int j = 0; j < a; j++) s += in[X * (a + c) + j]; out[X] = s; } }
KERNEL(exact_product) {
    if (X >= a || Y >= b) return;
    float s = 0;
    for (int k = 0; k < c * 5; k++) s += in[Y * c * 5 + k] * in[5000 + k * a + X];
    out[Y * a + X] = s;
}
KERNEL(exact_nested) { if (X == 0) for (int y = 1; y < b; y++) for (int x = 1; x < a - 1; x++) out[y * a + x] = 0; }
KERNEL(exact_pointer_walk) { if (X < b) for (float *p = out + X * a, *end = p + a - c; p < end; p++) *p = 0; }
KERNEL(exact_triangle) { if (X < b) for (int j = 0; j <= X; j++) out[X * b + j] = 0; }
KERNEL(exact_vectors) { if (X < a) ((float4 *)out)[X] = ((const float4 *)in)[X + c]; }
KERNEL(exact_bytes) { if (X < a) ((char *)out)[X + c] = ((const short *)in)[X]; }
KERNEL(exact_butterfly) { int other = X ^ (1 << c); if (X < a && other > X) out[other] = in[X & ~3]; }
KERNEL(exact_lanes) { if (threadIdx.x % 32 == 0) atomicAdd(out + blockIdx.x, in[X >> 5]); }
KERNEL(exact_reduction) {
    __shared__ float partial[1024];
    int t = threadIdx.x;
    partial[t] = X < a ? in[X] : 0;
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (t < step) partial[t] += partial[t + step];
    }
    if (t == 0) out[blockIdx.x] = partial[0];
}
KERNEL(exact_math) { if (X < a) out[X] = sinf(in[X]) / powf(in[X + 1], 1.5f) + (float)cos((double)in[X]); }
KERNEL(exact_chosen_buffer) { if (X < a) out[X] = (c & 1 ? in : out + 1000)[X]; }
__device__ __noinline__ void store(float *row, int x, int n) { if (x < n) row[x] = 1; }
KERNEL(exact_call) { store(out + b, X, a); store(out + 1000, X, c); }
KERNEL(exact_switch) {
    if (X >= a) return;
    switch (X % 5) { case 0: out[X] = 1; break; case 1: out[X + 300] = 2; break; case 3: out[X + 900] = in[X]; }
}

KERNEL(sort) {
    __shared__ int order[1024];
    order[threadIdx.x] = threadIdx.x;
    __syncthreads();
    for (int run = 2; run <= a; run *= 2)
        for (int gap = run / 2; gap > 0; gap /= 2) {
            int own = threadIdx.x, other = own ^ gap;
            if (other > own && (in[order[own]] > in[order[other & 1023]]) == ((own & run) == 0)) order[own] = other & 1023;
            __syncthreads();
        }
    out[X] = order[threadIdx.x];
}
KERNEL(gather) { if (X < a) out[X] = in[(int)in[X]]; }
KERNEL(masked) { if (X < a && in[X] > 2) out[X] = 1; }
KERNEL(sparse_rows) { if (X < a) for (int j = (int)in[X]; j < (int)in[X + 1]; j++) out[X] += in[j + 100]; }
KERNEL(search) { for (int j = 0; j < a; j++) { if (in[j] > c) break; out[j] = 1; } }
KERNEL(skipping) { for (int i = X; i < a * b; i += THREADS) { if (in[i] < 2) continue; out[i] = 1; } }
KERNEL(squares) { if (X < a) out[X * X] = in[(X * 2654435761u) >> 24]; }
KERNEL(doubling) { if (X < b) for (int i = X + 1; i < a * b; i *= 2) out[i] = 0; }
KERNEL(stride_then_rows) { for (int i = X; i < a * b; i += THREADS) out[i / a * (a + 2) + i % a] = 0; }
KERNEL(pointer_table) { float *rows[3] = {out, out + 100, out + 700}; if (X < a) rows[(int)in[X] % 3][X] = 1; }
__device__ int depth(const float *p, int n) { return n < 2 ? (int)p[n] : depth(p, n - 1) + depth(p + 1, n - 2); }
KERNEL(recursion) { if (X == 0) out[0] = depth(in, c); }

struct Field { int width; float *cells; long long ghost[2]; };
extern "C" __global__ void fields(Field to, Field from, int side) {
    if (X < to.width) to.cells[X + (side ? to.ghost[1] : to.ghost[0])] = from.cells[X];
}
extern "C" __global__ void either(float *first, float *second) { (blockIdx.x ? second : first)[threadIdx.x] = 1; }
extern "C" __global__ void indirect(float **rows) { rows[X][0] = 1; }
extern "C" __global__ void own_or_indirect(float *own, float **rows) { (X % 2 ? own : rows[X])[X] = 1; }
extern "C" __global__ void indirect_at(float **rows, size_t first) { rows[X][first] = 1; }
extern "C" __global__ void gather_bytes(char *out, const char *in, const size_t *at) { out[X] = in[at[X]]; }
__device__ float total;
extern "C" __global__ void variable(const float *in) { atomicAdd(&total, in[X]); }
