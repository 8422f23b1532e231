// Class types, templates over classes, and launches that only host code knows.

struct Word { unsigned bits; };
struct Limbs : Word { unsigned more[3]; };
struct Element {
    union { Word parts[4]; Limbs whole; };
    __device__ Element() : whole() {}
    __device__ Element operator+(const Element &other) const;
};
namespace sums {
__device__ Element of_block(Element own, Element *parts) {
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = own;
    __syncthreads();
    return threadIdx.x < blockDim.x / 32 ? parts[threadIdx.x] : Element();
}
} // namespace sums
__global__ void unions_and_bases(Element *data) { //~ block 128
    extern __shared__ char bytes[];
    Element first = sums::of_block(data[threadIdx.x], reinterpret_cast<Element *>(bytes));
    __syncthreads(); //~ needed
    data[threadIdx.x] = first + sums::of_block(data[128 + threadIdx.x], (Element *)bytes);
}

constexpr int per_thread(int degree) { return degree <= 256 ? 2 : 4; }
template <int N> struct Degree { static constexpr int degree = N, each = per_thread(N); };
template <class Base> struct Turned : Base { static __device__ int index(int at) { return Base::degree - 1 - at; } };
template <class T> struct Padding { static const int value = 0; };
template <> struct Padding<double> { static const int value = 1; };
template <typename T, class P, bool InShared>
__global__ void over_a_class(T *data, T *spill, int degree) { //~ block 128
    extern __shared__ T raw[];
    T *cells = InShared ? raw + Padding<T>::value : spill;
    for (int i = 0; i < P::each; i++) cells[threadIdx.x + i * degree / P::each] = data[i];
    __syncthreads(); //~ needed
    data[threadIdx.x] = cells[Turned<P>::index(threadIdx.x) % 128];
}
template <typename T, class P> void run_over_a_class(T *data, int degree) {
    void *arguments[] = {&data, &data, &degree};
    cudaLaunchKernel((void *)over_a_class<T, P, true>, 1, degree / P::each, arguments, 4096, 0);
}
extern "C" void dispatch(double *data, int degree) {
    switch (degree) {
    case 256: run_over_a_class<double, Degree<256>>(data, degree); break;
    default: abort();
    }
}

__global__ void shaped_by_the_host(float *data) { //~ block 3 32
    __shared__ float s[96];
    s[threadIdx.y * 3 + threadIdx.x] = data[threadIdx.y * 3 + threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.y * 3 + threadIdx.x] = s[threadIdx.x * 32 + threadIdx.y];
}
static std::pair<dim3, dim3> shapes(int count) { return std::make_pair(dim3(count), dim3(3, 32)); }
void run_shaped(float *data, int count) {
    auto [grid, block] = shapes(count);
    shaped_by_the_host<<<grid, block>>>(data);
}

__global__ void down_the_columns(unsigned *sums) { //~ block 32 8
    extern __shared__ unsigned handed[];
    unsigned own = sums[threadIdx.y];
    for (unsigned gap = 1; gap < blockDim.y; gap *= 2) {
        unsigned slot = threadIdx.y / (2 * gap) * blockDim.x + threadIdx.x;
        if (threadIdx.y % (2 * gap) == gap) handed[slot] = own;
        __syncthreads();
        if (threadIdx.y % (2 * gap) == 0) own += handed[slot];
        __syncthreads(); //~ needed
    }
    if (threadIdx.y == 0) sums[threadIdx.x] = own;
}

struct Plus { __device__ int operator()(int a, int b) const { return a + b; } };
template <class T, class Join> __device__ T step(volatile T *row, int lane, int reach, Join join) {
    return lane >= reach ? join(row[lane - reach], row[lane]) : T();
}
__global__ void with_a_functor(int *data) { //~ block 128
    extern __shared__ int rows[];
    rows[threadIdx.x] = data[threadIdx.x];
    __syncwarp(); //~ needed
    data[threadIdx.x] = step<int>(rows + threadIdx.x / 32 * 32, threadIdx.x % 32, 1, Plus());
}

__global__ void after_a_long_loop(float *data) { //~ block 64
    __shared__ float s[64];
    for (int k = 0; k < 1000000; k++) {
        __syncthreads();
        s[threadIdx.x] = data[k];
    }
    __syncthreads(); //~ needed
    data[threadIdx.x] = s[0];
}

__global__ void for_one_size_only(float *data, int size) { //~ block 64
    __shared__ float s[64];
    if (size != 48) return;
    s[threadIdx.x] = data[threadIdx.x];
    __syncthreads(); //~ needed
    data[threadIdx.x] = s[size];
}

// The other warps read `parts[0]` too, but drop what they read.
__global__ void a_read_that_nothing_uses(float *data) { //~ block 128
    __shared__ float parts[32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (lane == 0) parts[warp] = data[warp];
    __syncthreads(); //~ needed
    float value = lane < blockDim.x / 32 ? parts[lane] : 0.0f;
    if (warp == 0) value += __shfl_xor_sync(~0u, value, 1);
    if (threadIdx.x == 0) parts[0] = value;
    __syncthreads();
    data[threadIdx.x] = parts[0];
}

__device__ bool is_better(float a, int at, float b, int other) { return a > b || (a == b && at < other); }
__global__ void largest(const float *in, int *out, const float *scale) { //~ block 128
    __shared__ float values[128];
    __shared__ int places[128];
    const int t = threadIdx.x;
    if (scale[0] == 0.0f) return;
    values[t] = in[t];
    places[t] = t;
    __syncthreads(); //~ needed
    for (int reach = 64; reach > 0; reach >>= 1) {
        if (t < reach && is_better(values[t + reach], places[t + reach], values[t], places[t])) {
            values[t] = values[t + reach];
            places[t] = places[t + reach];
        }
        __syncthreads(); //~ needed
    }
    if (t == 0) out[0] = places[0];
}
