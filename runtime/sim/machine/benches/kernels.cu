template <typename Real> __device__ void sweep(Real *to, const Real *from, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= side - 1 || y >= side - 1) return;
    int at = y * side + x;
    to[at] = Real(0.25) * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}

extern "C" __global__ void jacobi_f32(float *to, const float *from, int side) { sweep(to, from, side); }
extern "C" __global__ void jacobi_f64(double *to, const double *from, int side) { sweep(to, from, side); }

// The square of a matrix, through tiles in shared memory.
extern "C" __global__ void square(float *to, const float *from, int side) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
    float sum = 0;
    for (int start = 0; start < side; start += 16) {
        left[y][x] = from[row * side + start + x];
        right[y][x] = from[(start + y) * side + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    to[row * side + column] = sum;
}

extern "C" __global__ void waves(float *to, const float *from, int side) {
    int at = (blockIdx.y * blockDim.y + threadIdx.y) * side + blockIdx.x * blockDim.x + threadIdx.x;
    to[at] = expf(-from[at]) * sinf(from[at]);
}
