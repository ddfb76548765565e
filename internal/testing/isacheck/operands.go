package isacheck

import (
	"math"
	"math/rand/v2"
	"strings"

	"github.com/kn/kn/dtype"
)

// operandCount leaves room for every pair of hard values, and for several hundred seeded ones.
const operandCount = 1024

func valueOf(bits uint64, t string) float64 {
	switch t {
	case "f16":
		return float64(dtype.Float16(bits).Float32())
	case "bf16":
		return float64(dtype.BFloat16(bits).Float32())
	case "f32", "tf32":
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func bitsOf(x float64, t string) uint64 {
	switch t {
	case "f16":
		return uint64(dtype.ToFloat16(x))
	case "bf16":
		return uint64(dtype.ToBFloat16(x))
	case "f32":
		return uint64(math.Float32bits(float32(x)))
	}
	return math.Float64bits(x)
}

// hardValues returns the edges of a type, and the values at which conversions and shifts change their behaviour.
func hardValues(t string) []uint64 {
	sign := uint64(1) << (widthOf(t) - 1)
	if !isFloat(t) {
		return []uint64{
			0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, 256, 65535, 1<<24 + 1, 1<<53 + 1<<29 + 1,
			sign - 1, sign, sign + 1, math.MaxUint64 - 1, math.MaxUint64,
		}
	}
	one, infinity := bitsOf(1, t), bitsOf(math.Inf(1), t)
	smallestNormal := infinity & -infinity
	values := []uint64{
		0, sign, 1, sign | (smallestNormal - 1), smallestNormal, one - 1, one, one + 1, sign | one,
		infinity - 1, sign | (infinity - 1), infinity, sign | infinity, sign - 1,
	}
	for _, x := range []float64{0.5, 1.5, -2.5, 255.5, 1 + 0x1p-11, 0x1p-25, 65520, 0x1p31, -0x1p31, 0x1p63, 0x1p64} {
		values = append(values, bitsOf(x, t))
	}
	return values
}

// draw returns any bits, a hard value, or a number of moderate size.
func draw(r *rand.Rand, t string, hard []uint64) uint64 {
	switch kind := r.IntN(8); {
	case kind < 3:
		return r.Uint64()
	case kind == 3:
		return hard[r.IntN(len(hard))]
	case isFloat(t):
		return bitsOf(math.Ldexp(r.NormFloat64(), r.IntN(12)-5), t)
	}
	return r.Uint64N(1 << r.IntN(12))
}

func (f Form) operands(seed uint64) (operands Operands) {
	r := rand.New(rand.NewPCG(seed, 0))
	for position := range operands {
		operands[position] = make([]uint64, operandCount)
		if position >= len(f.Sources) {
			continue
		}
		t, pair := strings.CutSuffix(f.Sources[position], "x2")
		hard, mask := hardValues(t), uint64(1)<<widthOf(t)-1
		n := len(hard)
		for i := range operandCount {
			x := draw(r, t, hard) & mask
			if i < n*n && len(f.Sources) > 1 || i < n {
				x = hard[[3]int{i % n, i / n, (i + i/n) % n}[position]] & mask
			}
			if pair {
				x |= draw(r, t, hard) & mask << 16
			}
			operands[position][i] = x
		}
	}
	return operands
}
