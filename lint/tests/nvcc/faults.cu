// One fault inside a kernel for each argument.
#include <cstring>

__global__ void add(int *sums, const int *terms) { sums[threadIdx.x] += terms[threadIdx.x]; }

__global__ void stage(int *out) {
    __shared__ int tile[60];
    tile[threadIdx.x] = 1;
    __syncthreads();
    out[0] = tile[0];
}

__global__ void count(int *total) { *total += 1; }

int main(int, char **arguments) {
    int *longer, *shorter;
    cudaMalloc(&longer, 62 * sizeof(int));
    cudaMalloc(&shorter, 61 * sizeof(int));
    cudaMemset(longer, 0, 62 * sizeof(int));
    if (strcmp(arguments[1], "unwritten")) cudaMemset(shorter, 0, 61 * sizeof(int));
    if (!strcmp(arguments[1], "unwritten")) add<<<1, 61>>>(longer, shorter);
    if (!strcmp(arguments[1], "overrun")) add<<<1, 64>>>(longer, shorter);
    if (!strcmp(arguments[1], "shared")) stage<<<1, 64>>>(longer);
    if (!strcmp(arguments[1], "race")) count<<<2, 1>>>(longer);
    return cudaDeviceSynchronize();
}
