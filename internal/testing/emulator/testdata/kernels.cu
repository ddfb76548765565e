// Kernels for nvcc to compile, so that the emulator meets PTX that its authors did not write.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

// c = a * b for square matrices whose side is a multiple of 64, with 256 threads for each 64x64 tile.
template <bool first_barrier, bool second_barrier>
__device__ void tiled_gemm(const float *a, const float *b, float *c, int n) {
  __shared__ __align__(16) float left[16][64], right[16][64];
  int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = 0; i < 4; i++) left[x][4 * y + i] = a[(blockIdx.y * 64 + 4 * y + i) * n + k0 + x];
    *(float4 *)&right[y][4 * x] = __ldg((const float4 *)&b[(k0 + y) * n + blockIdx.x * 64 + 4 * x]);
    if (first_barrier) __syncthreads();
    for (int k = 0; k < 16; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][4 * y + i] * right[k][4 * x + j];
    if (second_barrier) __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(blockIdx.y * 64 + 4 * y + i) * n + blockIdx.x * 64 + 4 * x + j] = sums[i][j];
}

extern "C" {

__global__ void gemm(const float *a, const float *b, float *c, int n) { tiled_gemm<true, true>(a, b, c, n); }
__global__ void gemm_without_first_barrier(const float *a, const float *b, float *c, int n) {
  tiled_gemm<false, true>(a, b, c, n);
}
__global__ void gemm_without_second_barrier(const float *a, const float *b, float *c, int n) {
  tiled_gemm<true, false>(a, b, c, n);
}

// Copies n groups of four floats, starting at the given float.
__global__ void copy_vectors(const float *in, float *out, int start, int n) {
  if (threadIdx.x < n) ((float4 *)out)[threadIdx.x] = ((const float4 *)(in + start))[threadIdx.x];
}

// totals[0] += the sum, totals[1] += how many are odd, and totals[2 + v % 8] counts each v.
__global__ void summarise(const unsigned *values, unsigned *totals, int n) {
  extern __shared__ unsigned bins[];
  if (threadIdx.x < 8) bins[threadIdx.x] = 0;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned v = i < n ? values[i] : 0;
  if (i < n) atomicAdd(&bins[v % 8], 1);
  unsigned odd = __popc(__ballot_sync(~0u, v & 1));
  for (int step = 16; step > 0; step /= 2) v += __shfl_down_sync(~0u, v, step);
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&totals[0], v);
    atomicAdd(&totals[1], odd);
  }
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&totals[2 + threadIdx.x], bins[threadIdx.x]);
}

// Each thread sorts the first 24 terms of a Collatz sequence in local memory, and hashes them with its length.
__global__ void collatz(uint64_t *out) {
  uint64_t terms[24], x = blockIdx.x * blockDim.x + threadIdx.x + 1, hash = 0;
  int kept = 0;
  for (; x != 1; hash++) {
    if (kept < 24) {
      int j = kept++;
      for (; j > 0 && terms[j - 1] > x; j--) terms[j] = terms[j - 1];
      terms[j] = x;
    }
    x = x % 2 ? 3 * x + 1 : x / 2;
  }
  for (int j = 0; j < kept; j++) hash = hash * 1000003 + terms[j];
  out[blockIdx.x * blockDim.x + threadIdx.x] = hash;
}

__global__ void integers(const int64_t *in, int64_t *out) {
  int64_t x = in[threadIdx.x], y = in[threadIdx.x + 1], *o = out + 8 * threadIdx.x;
  o[0] = x / 1000003;
  o[1] = (int32_t)x % 7;
  o[2] = (uint64_t)x / ((uint64_t)y >> 40 | 1);
  o[3] = (int8_t)x * (uint16_t)y;
  o[4] = (uint32_t)x << (y & 31) | (uint32_t)x >> (-y & 31);
  o[5] = x << 20 >> 45;
  o[6] = __byte_perm(x, 0, 0x0123);
  o[7] = min((int16_t)x, (int16_t)y) + __clzll(x >> 9 & 0xffffffffff);
}

// The maths library is built from directed roundings, bit tricks and approximations, so its accuracy tests many.
__global__ void library(const float *in, float *out) {
  float x = in[threadIdx.x], *o = out + 8 * threadIdx.x;
  o[0] = expf(x);
  o[1] = logf(fabsf(x));
  o[2] = sinf(x * 65536);
  o[3] = erff(x);
  o[4] = tanhf(x);
  o[5] = log1pf(fabsf(x));
  o[6] = atanf(x);
  o[7] = exp((double)x) + log(fabs((double)x));
}

__global__ void halves(const float *in, uint16_t *out) {
  float x = in[threadIdx.x], y = in[threadIdx.x + 1];
  __half2 product = __hmul2(__floats2half2_rn(x, y), __floats2half2_rn(y, 3));
  uint16_t *o = out + 4 * threadIdx.x;
  o[0] = __half_as_ushort(__low2half(product));
  o[1] = __half_as_ushort(__high2half(product));
  o[2] = __bfloat16_as_ushort(__float2bfloat16_rn(x));
  o[3] = __bfloat16_as_ushort(__hadd(__float2bfloat16_rn(x), __float2bfloat16_rn(y)));
}
}
