// Two flakes that depend on random input, and two steady bugs that a macro plants.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#define CUDA_TRY(call)                                                                        \
  if (cudaError_t const error = (call); error != cudaSuccess)                                 \
  throw std::runtime_error(std::string("CUDA error at: " __FILE__ ":") +                      \
                           std::to_string(__LINE__) + ": " + cudaGetErrorName(error) + " " +  \
                           cudaGetErrorString(error))

constexpr unsigned null_slot = 0xffffffff;

__global__ void count_kernel(int* count, int rows)
{
  if (blockIdx.x * blockDim.x + threadIdx.x < rows) atomicAdd(count, 1);
}

__global__ void scatter_kernel(unsigned const* map, int* out)
{
  out[map[threadIdx.x]] = threadIdx.x;  // A null slot is far out of bounds.
}

template <typename T>
T* on_device(std::vector<T> const& values)
{
  T* copy{};
  CUDA_TRY(cudaMalloc(&copy, values.size() * sizeof(T)));
  CUDA_TRY(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

int count_rows(int rows, int block_size = 256)
{
  int *count = on_device<int>({0}), result{};
  count_kernel<<<rows / block_size, block_size>>>(count, rows);  // A partial block is dropped.
  CUDA_TRY(cudaGetLastError());
  CUDA_TRY(cudaMemcpy(&result, count, sizeof(int), cudaMemcpyDeviceToHost));
  return result;
}

bool one_in_three() { return std::random_device{}() % 3 == 0; }

TEST(CountTest, OneBlock) { EXPECT_EQ(count_rows(256), 256); }

TEST(CountTest, RandomSize)
{
  int const rows = one_in_three() ? 4000 : 4096;
#ifdef WIDE_BLOCKS
  EXPECT_EQ(count_rows(rows, 2048), rows);
#else
  EXPECT_EQ(count_rows(rows), rows);
#endif
}

// Nothing waits for the kernel, so its fault shows in the next test.
TEST(ScatterTest, RandomMap)
{
  auto const* map = on_device<unsigned>({2, 0, one_in_three() ? null_slot : 3, 1});
  scatter_kernel<<<1, 4>>>(map, on_device<int>({0, 0, 0, 0}));
}

TEST(SequenceTest, OneBlock) { EXPECT_EQ(count_rows(256), 256); }
TEST(SequenceTest, TwoBlocks) { EXPECT_EQ(count_rows(512), 512); }

TEST(SequenceTest, ManyBlocks)
{
#ifdef VICTIM_IS_WRONG
  EXPECT_EQ(count_rows(100000), 100000);
#else
  EXPECT_EQ(count_rows(102400), 102400);
#endif
}
