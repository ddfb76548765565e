package alu

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

var modes = map[rounding]big.RoundingMode{
	nearest: big.ToNearestEven, towardZero: big.ToZero, down: big.ToNegativeInf, up: big.ToPositiveInf,
}

// moderate returns a number whose products stay normal in the format, often with few digits, which makes ties.
func moderate(r *rand.Rand, f format) float64 {
	digits := 1 + r.IntN(f.fraction)
	x := math.Ldexp(1+float64(r.Uint64N(1<<digits))/float64(uint64(1)<<digits), r.IntN(f.bias()/2)-f.bias()/4)
	return x * float64(1-2*r.IntN(2))
}

func TestRoundingAgreesWithBigFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, f := range []format{half, brain, single, double} {
		for mode, bigMode := range modes {
			for range 500 {
				a, b, c := moderate(r, f), moderate(r, f), moderate(r, f)
				x, y := big.NewFloat(a), big.NewFloat(b)
				product := new(big.Float).SetPrec(200).Mul(x, y)
				rounded := func() *big.Float { return new(big.Float).SetPrec(uint(f.fraction + 1)).SetMode(bigMode) }
				root := new(big.Float).SetPrec(300).Sqrt(big.NewFloat(math.Abs(a)))
				for name, result := range map[string]struct {
					got  uint64
					want *big.Float
				}{
					"fma":  {f.fma(a, b, c, mode), rounded().Add(product, big.NewFloat(c))},
					"mul":  {f.multiply(a, b, mode), rounded().Mul(x, y)},
					"div":  {f.divide(a, b, mode), rounded().Quo(x, y)},
					"sqrt": {f.sqrt(math.Abs(a), mode), rounded().Set(root.SetPrec(200))},
				} {
					if want, _ := result.want.Float64(); f.value(result.got) != want {
						t.Fatalf("%s.r%c in %v of %x, %x, %x is %x, want %x",
							name, mode, f, a, b, c, f.value(result.got), want)
					}
				}
			}
		}
	}
}

func TestFastFMAsAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var a, b, c, got Row
		for i := range a {
			a[i], b[i], c[i] = r.Uint64(), r.Uint64(), r.Uint64()
			if i%2 == 0 { // short products, which often lie halfway between two numbers
				a[i], b[i] = a[i]&^ones(11), b[i]&^ones(11)
			}
		}
		for _, fma := range []Func{fmaSingle, fmaThroughDouble} {
			fma(&got, &a, &b, &c)
			for i := range a {
				if want := single.fma(single.value(a[i]), single.value(b[i]), single.value(c[i]), nearest); got[i] != want {
					t.Fatalf("fma of %#x, %#x, %#x is %#x, want %#x", a[i], b[i], c[i], got[i], want)
				}
			}
		}
	}
}
