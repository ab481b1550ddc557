// Planted faults are marked FAULT.
#include <cuda_runtime.h>
#include <cstdio>
namespace vox { namespace impl {
__global__ void splat_density(float* cells, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  cells[i] = 1.f;  // FAULT splat
}
__global__ void bin_points(unsigned* bins, int const* ids) {
  atomicAdd(&bins[ids[threadIdx.x]], 1u);  // FAULT atomic
}
__global__ void halo_blur(float* out, int reach) {
  extern __shared__ float tile[];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x + reach];  // FAULT shared
}
__device__ __noinline__ float corner_weight(float const* w, int k) {
  return w[k];  // FAULT local
}
__global__ void trilinear(float* out, int k) {
  float w[8];
  for (int i = 0; i < 8; ++i) w[i] = out[i] * i;
  out[0] = corner_weight(w, k);
}
__device__ __noinline__ int descend_octree(int depth, int* out) {
  volatile int pad[64];
  for (int i = 0; i < 64; ++i) pad[i] = depth + i;
  if (depth == 0) return 0;
  int below = descend_octree(depth - 1, out);  // FAULT stack
  out[0] = below;
  return below + pad[below & 63];
}
__global__ void walk_octree(int depth, int* out) { out[1] = descend_octree(depth, out); }
__global__ void check_bounds(int level) {
  if (level > 3) __trap();  // FAULT trap
}
__device__ void publish_lane(int* slots, int v) {
  slots[threadIdx.x] = v;  // FAULT race write
}
__device__ int mirror_lane(int const* slots) {
  return slots[blockDim.x - 1 - threadIdx.x];  // FAULT race read
}
__global__ void flip_row(int* row) {
  __shared__ int slots[96];
  publish_lane(slots, row[threadIdx.x]);
  row[threadIdx.x] = mirror_lane(slots);
}
__global__ void mark_border(int* cells, int n) {
  if (threadIdx.x == 0) cells[n] = -1;  // FAULT border
}
__global__ void settle(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}
__global__ void zero_cells(int* cells) { cells[threadIdx.x] = 0; }
}
template <class T> T* dev(size_t n) { T* p; cudaMalloc(&p, n * sizeof(T)); cudaMemset(p, 0, n * sizeof(T)); return p; }
cudaError_t splat(int n) { impl::splat_density<<<(n + 255) / 256, 256>>>(dev<float>(n), n); return cudaDeviceSynchronize(); }
cudaError_t bin() {
  int ids[4] = {0, 3, 40, 2}; int* d = dev<int>(4); cudaMemcpy(d, ids, sizeof ids, cudaMemcpyHostToDevice);
  impl::bin_points<<<1, 4>>>(dev<unsigned>(16), d); return cudaDeviceSynchronize();
}
cudaError_t blur() { impl::halo_blur<<<1, 4, 16>>>(dev<float>(4), 4096); return cudaDeviceSynchronize(); }
cudaError_t sample() { impl::trilinear<<<1, 1>>>(dev<float>(8), 5000); return cudaDeviceSynchronize(); }
cudaError_t walk() { impl::walk_octree<<<1, 1>>>(500, dev<int>(2)); return cudaDeviceSynchronize(); }
cudaError_t refine(int level) { impl::check_bounds<<<1, 1>>>(level); return cudaDeviceSynchronize(); }
cudaError_t flip() { impl::flip_row<<<1, 96>>>(dev<int>(96)); return cudaDeviceSynchronize(); }
cudaError_t border() { impl::mark_border<<<1, 32>>>(dev<int>(50), 50); return cudaDeviceSynchronize(); }
cudaError_t wait_settled(int polls) {
  cudaEvent_t begun, done; float ms; cudaEventCreate(&begun); cudaEventCreate(&done); cudaEventRecord(begun);
  impl::settle<<<1, 1>>>(1000000000LL); cudaEventRecord(done);
  for (int i = 0; i < polls; ++i) cudaEventElapsedTime(&ms, begun, done);
  cudaGetLastError();
  return cudaDeviceSynchronize();
}
cudaError_t clear_half() {
  int* cells;
  cudaMalloc(&cells, 256 * sizeof(int));  // FAULT unused
  impl::zero_cells<<<1, 128>>>(cells);
  cudaDeviceSynchronize();
  return cudaFree(cells);
}
}
