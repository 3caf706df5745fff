#include "saxpy.h"

static void check(cudaError_t status) {
  if (status != cudaSuccess) {
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    exit(1);
  }
}

__global__ void kernel(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

static void saxpy(int n, float a, const float *x, float *y) {
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  fprintf(stderr, "device: %s\n", device.name);

  size_t bytes = n * sizeof(float);
  float *dx, *dy;
  check(cudaMalloc(&dx, bytes));
  check(cudaMalloc(&dy, bytes));
  check(cudaMemcpy(dx, x, bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(dy, y, bytes, cudaMemcpyHostToDevice));
  kernel<<<(n + 255) / 256, 256>>>(n, a, dx, dy);
  check(cudaGetLastError());
  check(cudaMemcpy(y, dy, bytes, cudaMemcpyDeviceToHost));
}
