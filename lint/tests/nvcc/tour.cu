// A tour of the CUDA runtime API, which prints RIGHT on a GPU and on the simulator. With an argument it leaves one wait out.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(condition) if (!(condition)) { printf("line %d: %s\n", __LINE__, cudaGetErrorName(cudaGetLastError())); exit(1); }
#define OK(call) CHECK((call) == cudaSuccess)

constexpr int N = 64, BYTES = N * sizeof(int);
__constant__ int steps[2];
__device__ int launches;
__managed__ int total = 5;

template <typename T> __global__ void add(T *cells, T amount) {
    cells[threadIdx.x] += amount * steps[1];
    if (threadIdx.x == 0) launches++;
}

__global__ void sum(const int *cells) { atomicAdd(&total, cells[threadIdx.x]); }

int last_of(const int *cells) {
    int value;
    OK(cudaMemcpy(&value, cells + N - 1, sizeof value, cudaMemcpyDefault));
    return value;
}

void describes_itself(int *cells, int *pinned) {
    cudaDeviceProp properties;
    int processors, version;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(properties.multiProcessorCount == processors && properties.warpSize == 32 && properties.maxGridSize[2] == 65535);
    CHECK(properties.sharedMemPerBlock == 48 << 10 && properties.memoryPoolsSupported && properties.totalGlobalMem > 0);
    OK(cudaRuntimeGetVersion(&version));
    CHECK(version / 1000 == CUDART_VERSION / 1000);
    cudaFuncAttributes function;
    OK(cudaFuncGetAttributes(&function, sum));
    CHECK(function.maxThreadsPerBlock == 1024 && function.sharedSizeBytes == 0 && function.ptxVersion == 75);
    cudaPointerAttributes pointer;
    CHECK(!cudaPointerGetAttributes(&pointer, cells) && pointer.type == cudaMemoryTypeDevice && !pointer.hostPointer);
    CHECK(!cudaPointerGetAttributes(&pointer, pinned) && pointer.type == cudaMemoryTypeHost);
    CHECK(!cudaPointerGetAttributes(&pointer, &version) && pointer.type == cudaMemoryTypeUnregistered);
}

void keeps_the_last_error(int *cells) {
    add<<<1, 2048>>>(cells, 1);
    CHECK(cudaPeekAtLastError() != cudaSuccess && cudaGetLastError() != cudaSuccess && cudaGetLastError() == cudaSuccess);
    CHECK(cudaMemcpyToSymbol(steps, cells, BYTES) == cudaErrorInvalidValue);
    CHECK(!strcmp(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidValue"));
}

void copies_rows_and_layers() {
    char rows[2][3][4], *flat;
    size_t pitch;
    OK(cudaMallocPitch(&flat, &pitch, 4, 3));
    OK(cudaMemset2D(flat, pitch, 7, 4, 3));
    OK(cudaMemcpy2D(rows[0], 4, flat, pitch, 4, 3, cudaMemcpyDeviceToHost));
    CHECK(rows[0][2][3] == 7);
    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(4, 3, 2);
    OK(cudaMalloc3D(&copy.srcPtr, copy.extent));
    OK(cudaMemset3D(copy.srcPtr, 9, copy.extent));
    copy.dstPtr = make_cudaPitchedPtr(rows, 4, 4, 3);
    copy.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&copy));
    CHECK(rows[0][0][0] == 9 && rows[1][2][3] == 9);
}

void replays_a_graph(int *cells, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int before = last_of(cells);
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, N, 0, stream>>>(cells, 1);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    for (int replay = 0; replay < 3; replay++) OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(last_of(cells) == before + 6);

    cudaGraphNode_t node;
    cudaKernelNodeParams kernel;
    size_t count = 1;
    OK(cudaGraphGetNodes(graph, &node, &count));
    OK(cudaGraphKernelNodeGetParams(node, &kernel));
    CHECK(kernel.func == (void *)add<int> && kernel.blockDim.x == N);
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
    OK(cudaGraphAddMemcpyNode1D(&node, graph, &node, 1, cells + N - 1, cells, sizeof(int), cudaMemcpyDeviceToDevice));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    CHECK(last_of(cells) == before + 8);
}

int main(int count, char **) {
    int *cells, *pinned, two = 2, launched;
    cudaStream_t first, second;
    cudaEvent_t added;
    OK(cudaMalloc(&cells, BYTES));
    OK(cudaMallocHost(&pinned, BYTES));
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    OK(cudaEventCreate(&added));
    OK(cudaMemset(cells, 0, BYTES));
    OK(cudaMemcpyToSymbol(steps, &two, sizeof two, sizeof(int)));
    OK(cudaDeviceSynchronize());

    add<<<1, N, 0, first>>>(cells, 3);
    OK(cudaEventRecord(added, first));
    if (count == 1) OK(cudaStreamWaitEvent(second, added));
    OK(cudaMemcpyAsync(pinned, cells, BYTES, cudaMemcpyDeviceToHost, second)); // RACE
    OK(cudaDeviceSynchronize());
    CHECK(pinned[N - 1] == 6);

    total += 1;
    sum<<<1, N>>>(cells);
    OK(cudaDeviceSynchronize());
    CHECK(total == 6 + 6 * N);

    describes_itself(cells, pinned);
    keeps_the_last_error(cells);
    copies_rows_and_layers();
    replays_a_graph(cells, first);
    OK(cudaMemcpyFromSymbol(&launched, launches, sizeof launched));
    CHECK(launched == 5);
    OK(cudaFree(cells));
    OK(cudaFreeHost(pinned));
    OK(cudaDeviceReset());
    OK(cudaMalloc(&cells, BYTES));
    puts("RIGHT");
}
