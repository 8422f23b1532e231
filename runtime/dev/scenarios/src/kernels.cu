#define KERNEL extern "C" __global__ void
#define THREAD (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL fill(unsigned *to, int n) {
    if (THREAD < n) to[THREAD] = THREAD;
}

KERNEL mix(unsigned *to, const unsigned *from, int n) {
    if (THREAD < n) to[THREAD] = 3 * to[THREAD] + from[THREAD];
}

KERNEL fill_strided(unsigned *to, int n, int stride) {
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) to[(size_t)i * stride] = i;
}

KERNEL fill_inside(unsigned *grid, int side) {
    int x = threadIdx.x, y = blockIdx.x;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1) grid[y * side + x] = 1;
}

struct Fields {
    int n;
    const unsigned *from;
    unsigned *to;
};

KERNEL copy_fields(Fields fields) {
    if (THREAD < fields.n) fields.to[THREAD] = fields.from[THREAD];
}

KERNEL fill_listed(unsigned *const *table, int n) {
    if (threadIdx.x < n) table[blockIdx.x][threadIdx.x] = 1;
}

KERNEL count(unsigned *total) {
    atomicAdd(total, 1);
}

KERNEL relax(double *to, const double *from, int side, int first, int last) {
    int x = THREAD, y = first + blockIdx.y;
    if (x < 1 || x >= side - 1 || y >= last) return;
    size_t at = (size_t)y * side + x;
    to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
}
