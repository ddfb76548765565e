package calc

import (
	"math"
	"math/big"
	"sync"

	"github.com/kn/kn/kernels/ptx/asm"
)

// atan brings its argument within tan(pi/8) of zero, by turning it through 45 or 90 degrees, and sums a series.
func atan(x asm.Value) asm.Value {
	a := x.Abs()
	far, middle := a.Gt(math.Sqrt2+1), a.Gt(math.Sqrt2-1)
	z := far.Select(x.Like(-1), middle.Select(a.Sub(1), a)).Div(far.Select(a, middle.Select(a.Add(1), 1)))
	turned := far.Select(x.Like(math.Pi/2), middle.Select(x.Like(math.Pi/4), 0))
	return withSign(z.MulAdd(series(z.Mul(z).Neg(), byPrecision(x, 10, 21), inverseOdd), turned), x)
}

// sine returns sin(x + quarterTurns*pi/2), for any finite x.
func sine(x asm.Value, quarterTurns int) asm.Value {
	r, quadrant := reduceAngle(x.Abs().To(asm.F64))
	r, quadrant = r.To(x.Type), quadrant.Add(quarterTurns)
	square, terms := r.Mul(r).Neg(), byPrecision(x, 6, 9)
	sin := r.Mul(series(square, terms, func(n int) float64 { return inverseFactorial(2*n + 1) }))
	cos := series(square, terms, func(n int) float64 { return inverseFactorial(2 * n) })
	result := quadrant.And(1).Eq(0).Select(sin, cos)
	negate := quadrant.And(2).Ne(0)
	if quarterTurns == 0 {
		negate = negate.Xor(x.As(byPrecision(x, asm.S32, asm.S64)).Lt(0))
	}
	return negate.Select(result.Neg(), result)
}

// reduceAngle splits an F64 that is not negative into whole quarter turns and a rest within pi/4 of zero.
func reduceAngle(x asm.Value) (rest, quadrant asm.Value) {
	const (
		high   = 0x1.921fb54442d18p0
		middle = 0x1.1a62633145c07p-54
		low    = -0x1.f1976b7ed8fbcp-110 // and the three add up to pi/2
	)
	b, turns := x.Builder(), x.Mul(2/math.Pi).Round("rni")
	rest = b.Var(turns.MulAdd(-low, turns.MulAdd(-middle, turns.MulAdd(-high, x))))
	quadrant = b.Var(turns.To(asm.S32))
	b.If(x.Gt(1<<30).And(x.Lt(math.Inf(1))), func() {
		hugeRest, hugeQuadrant := reduceHugeAngle(x)
		rest.Set(hugeRest)
		quadrant.Set(hugeQuadrant)
	})
	return rest, quadrant
}

// reduceHugeAngle is Payne and Hanek's method: of the bits of 2/pi, only a window of 192 affects x*2/pi modulo 4.
func reduceHugeAngle(x asm.Value) (rest, quadrant asm.Value) {
	b, bits := x.Builder(), x.As(asm.U64)
	significand := bits.Field(0, 52).Or(b.Bits(asm.U64, 1<<52))
	// With x = significand * 2^e, the window starts at the bit worth 2^(1-e). The table has 64 bits before the point.
	word, shift := bits.Shr(52).To(asm.S32).Sub(1075).Add(62).DivMod(64)
	table := b.Table("two_over_pi", twoOverPi()).Index(word, 8)
	var window [3]asm.Value
	for i := range window {
		window[i] = table.Plus(8 * i).Load(asm.U64).Shl(shift).Or(table.Plus(8*i + 8).Load(asm.U64).Shr(b.Int(64).Sub(shift)))
	}
	partial := significand.Mul(window[1])
	lower := partial.Add(significand.Apply("mul.hi", window[2]))
	carry := lower.Lt(partial).Select(bits.Like(1), 0)
	upper := significand.MulAdd(window[0], significand.Apply("mul.hi", window[1])).Add(carry)

	// The top two bits count quarter turns. Reading the others as signed rounds to the nearest one.
	turn := upper.Shl(2).Or(lower.Shr(62)).As(asm.S64)
	rest = lower.Shl(2).To(asm.F64).MulAdd(0x1p-64, turn.To(asm.F64)).Mul(0x1p-64 * math.Pi / 2)
	return rest, upper.Add(b.Bits(asm.U64, 1<<61)).Shr(62).To(asm.S32)
}

// twoOverPi returns 2/pi in fixed point: one word before the point, and enough after it for the largest F64.
var twoOverPi = sync.OnceValue(func() []uint64 {
	const words, precision = 20, 22 * 64
	one := new(big.Int).Lsh(big.NewInt(1), precision)
	scaledArccot := func(scale, n int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Mul(one, big.NewInt(scale))
		power.Quo(power, big.NewInt(n))
		for odd := int64(1); power.Sign() != 0; odd += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(odd)))
			power.Quo(power, big.NewInt(-n*n))
		}
		return sum
	}
	halfPi := new(big.Int).Sub(scaledArccot(8, 5), scaledArccot(2, 239)) // Machin's formula
	value := new(big.Int).Quo(new(big.Int).Lsh(one, 64*(words-1)), halfPi)
	table, mask := make([]uint64, words), new(big.Int).SetUint64(math.MaxUint64)
	for i := range table {
		table[words-1-i] = new(big.Int).And(value, mask).Uint64()
		value.Rsh(value, 64)
	}
	return table
})
