package simd

import (
	"flag"
	"fmt"
	"math"
	"reflect"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

var exhaustive = flag.Bool("exhaustive", false, "test the accuracy of vector functions on every float32")

// An accuracy allows an error of so many units in the last place, or else of an absolute amount.
type accuracy struct{ ulps, absolute float64 }

// accuracies repeats the table in elementwise.go. Whatever is not here must be exact.
var accuracies = map[string]accuracy{
	"exp": {1.5, 0}, "log": {1.5, 0}, "tanh": {2.5, 0}, "erf": {2.5, 0}, "sigmoid": {3, 0}, "softplus": {4, 0},
	"mish": {6, 1e-42}, "silu": {5, 2e-8}, "gelu": {4, 3e-7}, "gelu_tanh": {4, 3e-7},
	"sin": {2.5, 0}, "cos": {2.5, 0}, "atan": {2.5, 0}, "pow": {0.51, 0},
}

// excess returns the error of got in units in the last place of want, or 0 if it is within the absolute amount.
func (a accuracy) excess(got float32, want float64) float64 {
	rounded := float32(want)
	switch difference := math.Abs(float64(got) - want); {
	case got == rounded, got != got && want != want, difference <= a.absolute:
		return 0
	case difference != difference:
		return math.Inf(1)
	default:
		_, exponent := math.Frexp(want)
		return difference / math.Ldexp(1, max(exponent-24, -149))
	}
}

type loopCase struct {
	name   string
	make   func(*Set) elem.Loop
	result dtype.Type
	args   []dtype.Type
}

func loopCases() []loopCase {
	const f32 = dtype.F32
	op := func(op ir.Elementwise, result dtype.Type, args ...dtype.Type) loopCase {
		return loopCase{op.String(), func(s *Set) elem.Loop { return s.Loop(op, args[len(args)-1]) }, result, args}
	}
	cases := []loopCase{
		op(ir.Gelu, f32, f32), op(ir.GeluTanh, f32, f32), op(ir.Silu, f32, f32),
		{"add_or_hide", func(s *Set) elem.Loop { return s.AddOrHide(-20) }, f32, []dtype.Type{f32, f32}},
		{"clamp", func(s *Set) elem.Loop { return s.Clamp(0, 6) }, f32, []dtype.Type{f32}},
	}
	for _, t := range dtype.All() {
		cases = append(cases, op(ir.Select{}, t, dtype.Bool, t, t))
		for _, u := range elem.UnaryOps() {
			if u.Accepts(t) {
				cases = append(cases, op(ir.Unary{Op: u}, t, t))
			}
		}
		for _, b := range elem.BinaryOps() {
			if b.Accepts(t) && b.IsComparison() {
				cases = append(cases, op(ir.Binary{Op: b}, dtype.Bool, t, t))
			} else if b.Accepts(t) && !elem.Divides(b, t) {
				cases = append(cases, op(ir.Binary{Op: b}, t, t, t))
			}
		}
		for _, to := range dtype.All() {
			cases = append(cases, op(ir.Cast{To: to}, to, t))
		}
	}
	return cases
}

// isAssembly reports whether a set has a loop of its own for a case.
func (c loopCase) isAssembly(s *Set) bool {
	return reflect.ValueOf(c.make(s)).Pointer() != reflect.ValueOf(c.make(Portable)).Pointer()
}

// agree allows for the twin's own rounding, by up to half a unit.
func (c loopCase) agree(got, want elem.Scalar) bool {
	limit, g, w := accuracies[c.name], got.Float(), want.Float()
	switch {
	case got == want, g != g && w != w:
		return true
	case limit.ulps == 0 || w == 0 && g == 0:
		return false
	case c.result == dtype.F64:
		return math.Abs(g-w) <= 4*(math.Nextafter(math.Abs(w), math.Inf(1))-math.Abs(w))
	}
	return limit.excess(float32(g), w) <= limit.ulps+0.5
}

var hardValues = []float32{
	0, -1 / inf, 1, -1, 0.5, -0.5, 1.5, 2.5, 6, 20, -20, 100, -100, 127.5, 255.5, -128.5, 1000, 65504, 65520, 3e9, -3e9,
	3, -3, 2, 0x1p31, 0x1p31 - 128, -0x1p31, 1e-7, 1e-40, -1e-40, math.MaxFloat32, -math.MaxFloat32, inf, -inf, nan,
}

func (f *fence) operand(t dtype.Type, n int) []byte {
	data := f.bytes(n, t.Size())
	for i := range data {
		if data[i] = byte(f.random.Uint32()); t == dtype.Bool {
			data[i] &= 1
		}
	}
	for i := 0; t.Size() >= 4 && i < n; i++ {
		x := 3 * f.random.NormFloat64()
		switch choice := f.random.IntN(8); {
		case choice < 2: // any bits
			continue
		case choice < 5:
			x = float64(hardValues[f.random.IntN(len(hardValues))])
		}
		copy(data[i*t.Size():], elem.ScalarOf(x).Cast(t).Bytes())
	}
	return data
}

func TestLoopsEqualTheirTwins(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, c := range loopCases() {
			loop, twin, step := c.make(s), c.make(Portable), 1
			if testing.Short() { // for an emulator. These lengths still leave every remainder over 16.
				step = 5
			}
			for n := 0; n < 100 && c.isAssembly(s); n += step {
				for _, gap := range placements() {
					f.reset(gap)
					var args [3][]byte
					for i, arg := range c.args {
						args[i] = f.operand(arg, n)
					}
					got, want := f.bytes(n, c.result.Size()), make([]byte, n*c.result.Size())
					loop(got, args[0], args[1], args[2])
					twin(want, args[0], args[1], args[2])
					for i := range n {
						g, w := elem.ScalarFrom(c.result, got[i*c.result.Size():]), elem.ScalarFrom(c.result, want[i*c.result.Size():])
						if !c.agree(g, w) {
							t.Fatalf("%s on %v, %d elements: %v at %d, want %v", c.name, c.args, n, g, i, w)
						}
					}
				}
			}
		}
	})
}

func TestMulAddAndHardGate(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for n := range 100 {
			for _, gap := range placements() {
				f.reset(gap)
				a, b, c, got, want := f.floats(n), f.floats(n), f.floats(n), f.floats(n), make([]float32, n)
				for i := range want {
					want[i] = float32(a[i]*b[i]) + c[i]
				}
				s.MulAdd()(elem.Bytes(got), elem.Bytes(a), elem.Bytes(b), elem.Bytes(c))
				expectClose(t, n, got, want, 0)
				for _, divides := range []bool{false, true} {
					for i := range want {
						if want[i] = a[i] * min(max(float32(a[i]*b[i])+0.25, 0), 0.5); divides {
							want[i] /= c[i]
						} else {
							want[i] *= c[i]
						}
					}
					s.HardGate(0.25, 0.5, divides)(elem.Bytes(got), elem.Bytes(a), elem.Bytes(b), elem.Bytes(c))
					expectClose(t, n, got, want, 0)
				}
			}
		}
	})
}

func TestShortOperandIsRefused(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		add := s.Loop(ir.Binary{Op: elem.Add}, dtype.F32)
		expectPanic(t, "a short operand", func() { add(make([]byte, 64), make([]byte, 64), make([]byte, 60), nil) })
	})
}

func TestStatedAccuracy(t *testing.T) {
	softplus := func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }
	truth := map[ir.Elementwise]func(float64) float64{
		ir.Unary{Op: elem.Exp}: math.Exp, ir.Unary{Op: elem.Log}: math.Log, ir.Unary{Op: elem.Tanh}: math.Tanh,
		ir.Unary{Op: elem.Sin}: math.Sin, ir.Unary{Op: elem.Cos}: math.Cos, ir.Unary{Op: elem.Atan}: math.Atan,
		ir.Unary{Op: elem.Erf}: math.Erf, ir.Unary{Op: elem.Softplus}: softplus,
		ir.Unary{Op: elem.Sigmoid}: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		ir.Unary{Op: elem.Mish}:    func(x float64) float64 { return x * math.Tanh(softplus(x)) },
		ir.Silu:                    func(x float64) float64 { return x / (1 + math.Exp(-x)) },
		ir.Gelu:                    func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 },
		ir.GeluTanh: func(x float64) float64 {
			return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
		},
	}
	eachSet(t, func(t *testing.T, s *Set, _ *fence) { checkAccuracy(t, s, truth) })
}

// A floor or a comparison after a power must see the whole number.
func TestPowersThatExistAreExact(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, _ *fence) {
		var bases, powers, want []float32
		for base := -300.0; base <= 300; base++ {
			for power, exact := 0.0, 1.0; power < 24 && math.Abs(exact) <= 1<<24; power, exact = power+1, exact*base {
				bases, powers, want = append(bases, float32(base)), append(powers, float32(power)), append(want, float32(exact))
			}
			bases, powers, want = append(bases, float32(base*base)), append(powers, 0.5), append(want, float32(math.Abs(base)))
		}
		got := make([]float32, len(want))
		s.Loop(ir.Binary{Op: elem.Pow}, dtype.F32)(elem.Bytes(got), elem.Bytes(bases), elem.Bytes(powers), nil)
		expectClose(t, len(got), got, want, 0)
	})
}

func checkAccuracy(t *testing.T, s *Set, truth map[ir.Elementwise]func(float64) float64) {
	stride := uint64(20011)
	if *exhaustive {
		stride = 1
	}
	for op, f := range truth {
		t.Run(fmt.Sprint(op), func(t *testing.T) {
			limit, loop := accuracies[op.String()], s.Loop(op, dtype.F32)
			x, y := make([]float32, 4096), make([]float32, 4096)
			var worst float64
			var worstAt float32
			for bits := uint64(0); bits < 1<<32; {
				for i := range x {
					x[i], bits = math.Float32frombits(uint32(bits)), bits+stride
				}
				loop(elem.Bytes(y), elem.Bytes(x), nil, nil)
				for i := range x {
					if e := limit.excess(y[i], f(float64(x[i]))); e > worst {
						worst, worstAt = e, x[i]
					}
				}
			}
			if t.Logf("worst error %.2f ULP, at %v", worst, worstAt); worst > limit.ulps {
				t.Errorf("that is over the stated %v", limit.ulps)
			}
		})
	}
}
