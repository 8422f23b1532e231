// A rank that reaches the driver only through the CUDA runtime API. `racy` as its argument leaves three waits out.
#include <cstdio>
#include <cstring>
#include <mpi.h>

constexpr int N = 1 << 12;

template <typename T> __global__ void fill(T *to, T value, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) to[i] = value;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    bool waits = argc < 2 || strcmp(argv[1], "racy") != 0;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = rank ^ 1;
    float *grid, *mirror;
    cudaMalloc(&grid, 3 * N * sizeof(float));
    cudaMallocHost(&mirror, 100 * sizeof(float));
    cudaStream_t edge, interior;
    cudaStreamCreateWithFlags(&edge, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&interior, cudaStreamNonBlocking);

    // The interior is computed while the edge travels, in one allocation.
    fill<<<4, 256, 0, edge>>>(grid, float(rank), N);
    fill<<<4, 256, 0, interior>>>(grid + N, 7.0f, N);
    if (waits) cudaStreamSynchronize(edge);
    MPI_Sendrecv(grid, N, MPI_FLOAT, peer, 0, grid + 2 * N, N, MPI_FLOAT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    if (waits) cudaStreamSynchronize(interior);
    cudaMemcpyAsync(mirror, grid + 2 * N - 50, 100 * sizeof(float), cudaMemcpyDeviceToHost, edge);

    if (waits) cudaStreamSynchronize(edge);
    bool right = mirror[0] + mirror[99] == 7.0f + peer;

    printf("rank %d: %s\n", rank, right ? "RIGHT" : "WRONG");
    cudaDeviceSynchronize();
    cudaFree(grid);
    cudaFreeHost(mirror);
    MPI_Finalize();
}
