// Products by wgmma, whose swizzles, descriptors and fragments come from CuTe.
#include <cute/tensor.hpp>

using namespace cute;
using GMMA::Major;

// One warpgroup computes c = a * transpose(b), where a is 64x64 and b is 128x64. In shared memory both lie as major
// says. With hasty, it overwrites an operand before the product has been waited for.
template <class Mma, Major major, bool in_registers, bool hasty>
__device__ void group_product(const half_t *a, const half_t *b, float *c) {
  __shared__ __align__(1024) half_t left[64 * 64], right[128 * 64];
  using Pattern =
      conditional_t<major == Major::K, GMMA::Layout_K_SW128_Atom<half_t>, GMMA::Layout_MN_SW128_Atom<half_t>>;
  Tensor sa = make_tensor(make_smem_ptr(left), tile_to_shape(Pattern{}, Shape<_64, _64>{}));
  Tensor sb = make_tensor(make_smem_ptr(right), tile_to_shape(Pattern{}, Shape<_128, _64>{}));
  for (int i = threadIdx.x; i < 128 * 64; i += 128) {
    if (i < 64 * 64) sa(i / 64, i % 64) = a[i];
    sb(i / 64, i % 64) = b[i];
  }
  asm volatile("fence.proxy.async.shared::cta;");
  __syncthreads();

  Tensor gc = make_tensor(make_gmem_ptr(c), Layout<Shape<_64, _128>, Stride<_128, _1>>{});
  auto mma = make_tiled_mma(Mma{});
  auto mine = mma.get_slice(threadIdx.x);
  Tensor ra = mine.make_fragment_A(mine.partition_A(sa));
  Tensor rb = mine.make_fragment_B(mine.partition_B(sb));
  Tensor rc = mine.partition_fragment_C(gc);
  if constexpr (in_registers) copy(mine.partition_A(sa), ra);
  clear(rc);
  warpgroup_fence_operand(rc);
  warpgroup_arrive();
  gemm(mma, ra, rb, rc);
  warpgroup_commit_batch();
  if constexpr (hasty) {
    __syncthreads();
    sb(threadIdx.x, 0) = a[0];
  }
  warpgroup_wait<0>();
  warpgroup_fence_operand(rc);
  copy(rc, mine.partition_C(gc));
}

#define PRODUCT(name, Mma, major, in_registers, hasty)                           \
  extern "C" __global__ void name(const half_t *a, const half_t *b, float *c) {  \
    group_product<Mma<major, major>, major, in_registers, hasty>(a, b, c);       \
  }

PRODUCT(along_depth, SM90_64x128x16_F32F16F16_SS, Major::K, false, false)
PRODUCT(transposed, SM90_64x128x16_F32F16F16_SS, Major::MN, false, false)
PRODUCT(registers, SM90_64x128x16_F32F16F16_RS, Major::K, true, false)
PRODUCT(hasty, SM90_64x128x16_F32F16F16_SS, Major::K, false, true)
