#define KERNEL(name) extern "C" __global__ void name(int *out)
#define T ((int)threadIdx.x)
#define ALL 0xffffffffu

KERNEL(collatz) {
    int id = blockIdx.x * blockDim.x + T, steps = 0;
    for (long long n = id + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    out[id] = steps;
}

KERNEL(reconverges) {
    for (int i = 0; i < T; i++) {
        if (__builtin_expect(i * T == 12, 0)) {
            atomicAdd(&out[T], 1);
            break;
        }
        for (int j = 0; j < i % 3; j++) atomicAdd(&out[T], 1);
    }
    out[T] = __activemask();
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL(recursion) { out[T] = fibonacci(T % 12); }

__device__ __noinline__ void count_down(int n, int *caller) {
    int own[2] = {n, 0};
    if (n > 0) count_down(n - 1, &own[n % 2]);
    *caller += own[0] + own[1];
}
KERNEL(pointers_into_frames) {
    int sum = 0;
    count_down(T, &sum);
    out[T] = sum;
}

__device__ int twice(int x) { return 2 * x; }
__device__ int square(int x) { return x * x; }
__device__ int (*table[2])(int) = {twice, square};
KERNEL(function_table) { out[T] = table[T % 2](T); }

struct Shape { __device__ virtual int corners() const = 0; };
struct Triangle : Shape { __device__ int corners() const override { return 3; } };
struct Polygon : Shape {
    int count;
    __device__ Polygon(int count) : count(count) {}
    __device__ int corners() const override { return count; }
};
__device__ __noinline__ int corners(const Shape &shape) { return shape.corners(); }
KERNEL(virtual_calls) {
    Triangle triangle;
    Polygon polygon(T);
    out[T] = corners(T % 2 ? (Shape &)triangle : polygon);
}

struct Mixed { char tag; double weight; short parts[3]; };
__device__ __noinline__ Mixed scaled(Mixed mixed, int at) {
    mixed.parts[at] *= mixed.weight;
    return mixed;
}
KERNEL(structs_by_value) {
    Mixed mixed = scaled({-1, 2.0, {1, 2, (short)T}}, T % 3);
    out[T] = mixed.tag + mixed.parts[T % 3];
}

KERNEL(spin_lock) {
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    __threadfence();
    ((volatile int *)out)[1] += 1;
    __threadfence();
    atomicExch(&out[0], 0);
}

// Each thread waits for the one after it, so nothing starts until the last block does.
KERNEL(relay) {
    volatile int *slots = out;
    int id = blockIdx.x * blockDim.x + T;
    if (id + 1 == gridDim.x * blockDim.x) slots[id] = 1;
    else {
        while (slots[id + 1] == 0) {}
        slots[id] = slots[id + 1] + 1;
    }
}

// Its state keeps changing, so it never looks stuck.
KERNEL(counts_while_it_waits) {
    int polls = 1;
    if (blockIdx.x + 1 == gridDim.x) atomicExch(out, 1);
    while (atomicAdd(out, 0) == 0) polls++;
    out[1 + blockIdx.x] = min(polls, 2);
}

__device__ volatile int go;
KERNEL(waits_for_host) {
    while (go == 0) {}
    out[T] = go;
}

KERNEL(rereads) {
    int sum = 0;
    for (int i = 0; i < 3000; i++) sum += go + 1;
    out[T] = sum;
}

KERNEL(delays) {
    long long start = clock64();
    while (clock64() - start < 1000000000) {}
    out[T] = 1;
}

KERNEL(shuffles_in_branches) {
    if (T % 2) out[T] = __shfl_xor_sync(ALL, T * 10, 1);
    else out[T] = -__shfl_xor_sync(ALL, T + 100, 1);
}

KERNEL(half_warps) {
    unsigned mask = T < 16 ? 0xffff : 0xffff0000;
    int sum = T;
    for (int step = 8; step > 0; step /= 2) sum += __shfl_xor_sync(mask, sum, step);
    out[T] = sum;
}

KERNEL(votes_after_exits) {
    if (T >= 40) return;
    out[T] = __popc(__ballot_sync(ALL, T % 2)) + 100 * __syncthreads_count(T % 4 == 0);
}

KERNEL(mismatched_barriers) {
    if (T < 32) asm volatile("bar.sync 1, 64;");
    else asm volatile("bar.sync 2, 64;");
}

__device__ __noinline__ int forever(int n) { return n == 1 << 30 ? 1 : forever(n + 1) * forever(n + 2) + n; }
KERNEL(overflows) { out[0] = forever(T); }

KERNEL(calls_null) { out[0] = ((int (*)(int))(size_t)out[0])(1); }

KERNEL(traps) {
    out[T] = 1;
    if (T == 5) __trap();
}

KERNEL(asserts) { assert(T < 7); }

KERNEL(unknown) {
    if (T == 40) asm volatile("frobnicate.b32 %0, 1;" : "=r"(out[0]));
}

KERNEL(prints) {
    printf("%d|%5.2f|%-4s|%c|%llx|%e|%%|%+04hd|%*u\n", -T, 1.5 * T, "ab", 'x', 1ull << 40, 1e10, 7, 3, 9);
}

KERNEL(allocates) {
    int *own = (int *)malloc(4 * sizeof(int));
    for (int i = 0; i < 4; i++) own[i] = T * i;
    out[T] = own[T % 4];
    free(own);
}
