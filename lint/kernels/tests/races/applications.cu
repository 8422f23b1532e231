// Kernels as simulation and learning codes write them.

typedef unsigned long long u64;
struct Grid { int nx, ny; float dt; };
struct __align__(16) Particle { float x, y, z; int cell; };
__constant__ float kWeights[5];
static const int kBlock = 64;

extern "C" __global__ void heat(const float *__restrict__ u, float *__restrict__ v, Grid grid) { //~ block 16 16
    __shared__ float tile[18][18];
    const int i = blockIdx.x * 16 + threadIdx.x, j = blockIdx.y * 16 + threadIdx.y;
    if (i >= grid.nx || j >= grid.ny) return;
    const int x = threadIdx.x + 1, y = threadIdx.y + 1;
    tile[y][x] = u[j * grid.nx + i];
    if (x == 1) tile[y][0] = i > 0 ? u[j * grid.nx + i - 1] : 0.f;
    if (x == 16) tile[y][17] = u[j * grid.nx + i + 1];
    if (y == 1) tile[0][x] = j > 0 ? u[(j - 1) * grid.nx + i] : 0.f;
    if (y == 16) tile[17][x] = u[(j + 1) * grid.nx + i];
    __syncthreads(); //~ needed
    v[j * grid.nx + i] = grid.dt * (tile[y][x - 1] + tile[y][x + 1] + tile[y - 1][x] + tile[y + 1][x]);
}

__global__ void planes(const double *in, double *out, int nz) { //~ block 8 8
    extern __shared__ double plane[];
    const int at = threadIdx.y * blockDim.x + threadIdx.x, area = blockDim.x * blockDim.y;
    for (int z = 1; z < nz - 1; ++z) {
        __syncthreads(); //~ needed
        plane[at] = in[z * area + at];
        __syncthreads(); //~ needed
        if (threadIdx.y > 0) out[z * area + at] = plane[at] - plane[at - blockDim.x];
    }
}

__global__ void neighbours(const Particle *all, const int *starts, float *energy) { //~ block 64
    __shared__ Particle near[kBlock];
    Particle me = all[threadIdx.x];
    const int first = starts[blockIdx.x], last = starts[blockIdx.x + 1];
    for (int base = first; base < last; base += kBlock) {
        if (base + threadIdx.x < last) near[threadIdx.x] = all[base + threadIdx.x];
        __syncthreads(); //~ needed
        for (int k = 0; k < kBlock && base + k < last; k++) {
            if (near[k].cell == me.cell) continue;
            energy[threadIdx.x] += near[k].x - me.x;
        }
        __syncthreads(); //~ needed
    }
}

__global__ void compact(const int *in, int *out, int *total) { //~ block 128
    __shared__ int kept[128], count, base;
    if (threadIdx.x == 0) count = 0;
    __syncthreads(); //~ needed
    int value = in[threadIdx.x];
    if (value % 2) kept[atomicAdd(&count, 1)] = value;
    __syncthreads(); //~ needed
    if (threadIdx.x == 0) base = atomicAdd(total, count);
    __syncthreads(); //~ needed
    int to = base + threadIdx.x;
    if (threadIdx.x < count) out[to] = kept[threadIdx.x];
}

__global__ void until_converged(float *x) { //~ block 64
    __shared__ float s[64];
    __shared__ bool again;
    s[threadIdx.x] = x[threadIdx.x];
    while (true) {
        if (threadIdx.x == 0) again = false;
        __syncthreads(); //~ needed
        s[threadIdx.x] *= 0.5f;
        if (s[threadIdx.x] > 1e-3f) again = true;
        __syncthreads(); //~ needed
        bool more = again;
        __syncthreads(); //~ needed
        if (!more) break;
    }
}

__global__ void butterflies(float2 *data) { //~ block 128
    __shared__ float2 s[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) s[__brev(i) >> 24] = data[i];
    for (int stage = 0; stage < 8; stage++) {
        __syncthreads(); //~ needed
        int span = 1 << stage, a = (threadIdx.x >> stage << (stage + 1)) | (threadIdx.x & (span - 1));
        float2 p = s[a], q = s[a + span];
        s[a] = make_float2(p.x + q.x, p.y + q.y);
        s[a + span] = make_float2(p.x - q.x, p.y - q.y);
    }
}

__global__ void eliminate(float *a, int n) { //~ block 32
    __shared__ float m[32][33];
    for (int c = 0; c < n; c++) m[threadIdx.x][c] = a[threadIdx.x * n + c];
    for (int k = 0; k < n - 1; k++) {
        __syncthreads(); //~ needed
        if (threadIdx.x > k)
            for (int c = k + 1; c < n; c++) m[threadIdx.x][c] -= m[threadIdx.x][k] / m[k][k] * m[k][c];
    }
}

__shared__ u64 g_partial[4];
__device__ void publish(u64 value) {
    if ((threadIdx.x & 31) == 0) g_partial[threadIdx.x >> 5] = value;
}
__global__ void file_scope(const u64 *in, u64 *out) { //~ block 128
    publish(in[threadIdx.x]);
    __syncthreads(); //~ needed
    if (threadIdx.x == 0) *out = g_partial[0] + g_partial[1] + g_partial[2] + g_partial[3];
}

template <unsigned N> __device__ void halve(float *s, unsigned t) {
    if constexpr (N > 0) {
        __syncthreads(); //~ needed
        if (t < N) s[t] += s[t + N];
        halve<N / 2>(s, t);
    }
}
__global__ void recursive(float *data) { //~ block 128
    __shared__ float s[128];
    s[threadIdx.x] = data[threadIdx.x] * kWeights[2];
    halve<64>(s, threadIdx.x);
}

template <class T> struct Dynamic {
    __device__ inline operator T *() {
        extern __shared__ int words[];
        return (T *)words;
    }
};
__global__ void through_a_conversion(float *data) { //~ block 64
    float *s = Dynamic<float>();
    s[threadIdx.x] = data[threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.x] = s[blockDim.x - 1 - threadIdx.x];
}

struct Window {
    float *cells;
    int width;
    __device__ Window(float *cells, int width) : cells(cells), width(width) {}
    __device__ float &operator()(int row, int column) const { return cells[row * width + column]; }
    __device__ float &operator[](int at) const { return cells[at]; }
};
__global__ void through_operators(float *data) { //~ block 8 8
    __shared__ float s[64];
    Window window(s, 8);
    window(threadIdx.y, threadIdx.x) = data[threadIdx.y * 8 + threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.y * 8 + threadIdx.x] = window[threadIdx.x * 8 + threadIdx.y];
}

__global__ void last_block(float *partial, unsigned *done) { //~ block 64
    __shared__ bool is_last;
    if (threadIdx.x == 0) is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
    __syncthreads(); //~ needed
    if (is_last) partial[threadIdx.x] = 0;
}

__global__ void rows_of_warps(const float *in, float *out, int columns) { //~ block 32 4
    __shared__ volatile float s[4][32];
    volatile float *row = s[threadIdx.y];
    row[threadIdx.x] = in[threadIdx.y * columns + threadIdx.x];
    for (unsigned step = 16; step; step >>= 1) {
        __syncwarp(0xffffffffu); //~ needed
        if (threadIdx.x < step) row[threadIdx.x] += row[threadIdx.x + step];
    }
    if (!threadIdx.x) out[threadIdx.y] = row[0];
}

__global__ void filled_by_library(const float *in, float *out) { //~ block 64
    __shared__ float s[64];
    if (threadIdx.x == 0) memcpy(s, in, sizeof(s));
    __syncthreads(); //~ needed
    out[threadIdx.x] = s[threadIdx.x];
}
