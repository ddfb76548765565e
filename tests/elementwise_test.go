package tests

import (
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

func softplus(x float64) float64 {
	if x > 40 {
		return x
	}
	return math.Log1p(math.Exp(x))
}

func logarithm(x float64) float64 {
	if x > 0 && x < 1e-300 {
		return math.Log(x*1e100) - 100*math.Ln10 // math.Log is wrong for subnormals on amd64
	}
	return math.Log(x)
}

// exactUnary and exactBinary must be rounded correctly. The others may be a few roundings off.
var (
	exactUnary = map[graph.UnaryOp]func(float64) float64{
		graph.Abs: math.Abs, graph.Neg: func(x float64) float64 { return -x }, graph.Sqrt: math.Sqrt,
		graph.Floor: math.Floor, graph.Ceil: math.Ceil, graph.Round: math.RoundToEven,
		graph.Reciprocal: func(x float64) float64 { return 1 / x },
	}
	roughUnary = map[graph.UnaryOp]func(float64) float64{
		graph.Sin: math.Sin, graph.Cos: math.Cos, graph.Atan: math.Atan, graph.Exp: math.Exp, graph.Log: logarithm,
		graph.Tanh: math.Tanh, graph.Erf: math.Erf, graph.Softplus: softplus,
		graph.Sigmoid: func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
		graph.Mish:    func(x float64) float64 { return x * math.Tanh(softplus(x)) },
	}
	exactBinary = map[graph.BinaryOp]func(x, y float64) float64{
		graph.Add: func(x, y float64) float64 { return x + y }, graph.Sub: func(x, y float64) float64 { return x - y },
		graph.Mul: func(x, y float64) float64 { return x * y }, graph.Div: func(x, y float64) float64 { return x / y },
		graph.Min: func(x, y float64) float64 { return min(x, y) },
		graph.Max: func(x, y float64) float64 { return max(x, y) },
		graph.Rem: math.Mod,
		graph.Mod: func(x, y float64) float64 {
			if r := math.Mod(x, y); r == 0 || math.Signbit(r) == math.Signbit(y) {
				return r
			}
			return math.Mod(x, y) + y
		},
	}
)

func comparisons[T elem.Number]() map[graph.BinaryOp]func(x, y T) bool {
	return map[graph.BinaryOp]func(x, y T) bool{
		graph.Equal: func(x, y T) bool { return x == y }, graph.NotEqual: func(x, y T) bool { return x != y },
		graph.Less: func(x, y T) bool { return x < y }, graph.LessEqual: func(x, y T) bool { return x <= y },
		graph.Greater: func(x, y T) bool { return x > y }, graph.GreaterEqual: func(x, y T) bool { return x >= y },
	}
}

type (
	unaryBuilder  = func(g *graph.Graph, x graph.Value) graph.Value
	binaryBuilder = func(g *graph.Graph, x, y graph.Value) graph.Value
)

func unary(op graph.UnaryOp) unaryBuilder {
	return func(g *graph.Graph, x graph.Value) graph.Value { return g.Unary(op, x) }
}

func binary(op graph.BinaryOp) binaryBuilder {
	return func(g *graph.Graph, x, y graph.Value) graph.Value { return g.Binary(op, x, y) }
}

// eachAccepted runs a subtest for every operation that accepts T, so that a new one cannot go untested.
func eachAccepted[T dtype.Element, Op interface {
	fmt.Stringer
	Accepts(dtype.Type) bool
}](t *testing.T, ops []Op, test func(t *testing.T, op Op)) {
	for _, op := range ops {
		if op.Accepts(dtype.Of[T]()) {
			t.Run(fmt.Sprint(dtype.Of[T](), "/", op), func(t *testing.T) { test(t, op) })
		}
	}
}

func TestElementwiseOnFloats(t *testing.T) {
	// Results are held to a relative error down to the smallest normal number.
	testFloats(t, func(x dtype.Float16) float64 { return float64(x.Float32()) }, dtype.ToFloat16, 0x1p-10, 0x1p-24)
	testFloats(t, func(x dtype.BFloat16) float64 { return float64(x.Float32()) }, dtype.ToBFloat16, 0x1p-7, 0x1p-126)
	testFloats(t, func(x float32) float64 { return float64(x) }, func(x float64) float32 { return float32(x) }, 2e-6,
		0x1p-126)
	testFloats(t, func(x float64) float64 { return x }, func(x float64) float64 { return x }, 1e-13, 0x1p-1022)
}

func testFloats[T dtype.Element](t *testing.T, widen func(T) float64, narrow func(float64) T, relative, absolute float64) {
	backends, roughly := everywhere(t), kntest.WithTolerance(relative, absolute)
	check := func(t *testing.T, build unaryBuilder, f func(float64) float64, tolerance kntest.Option) {
		t.Helper()
		kntest.TestUnary(t, build, func(x T) T { return narrow(f(widen(x))) }, backends, tolerance)
	}
	eachAccepted[T](t, graph.UnaryOps(), func(t *testing.T, op graph.UnaryOp) {
		if f, exact := exactUnary[op]; exact {
			check(t, unary(op), f, exactly)
		} else {
			check(t, unary(op), roughUnary[op], roughly)
		}
	})
	eachAccepted[T](t, graph.BinaryOps(), func(t *testing.T, op graph.BinaryOp) {
		if f, compares := comparisons[float64]()[op]; compares {
			kntest.TestBinary(t, binary(op), func(x, y T) bool { return f(widen(x), widen(y)) }, backends)
			return
		}
		f, tolerance := exactBinary[op], exactly
		if op == graph.Pow {
			f, tolerance = pow, kntest.WithTolerance(max(relative, 1e-12), absolute)
		}
		kntest.TestBinary(t, binary(op), func(x, y T) T { return narrow(f(widen(x), widen(y))) }, backends, tolerance)
	})
	t.Run(fmt.Sprint(dtype.Of[T](), "/activations"), func(t *testing.T) {
		check(t, (*graph.Graph).Gelu, gelu, nil)
		check(t, (*graph.Graph).Silu, silu, nil)
		check(t, (*graph.Graph).Relu, func(x float64) float64 { return max(x, 0) }, exactly)
		for _, c := range [][2]float64{{-inf, 6}, {-inf, inf}, {0, 6}, {0, inf}, {6, 0}, {nan, 6}, {0, nan}} {
			clamp := func(g *graph.Graph, x graph.Value) graph.Value { return g.Clamp(x, c[0], c[1]) }
			check(t, clamp, func(x float64) float64 { return min(max(x, c[0]), c[1]) }, exactly)
		}
	})
	t.Run(fmt.Sprint(dtype.Of[T](), "/sign of zero"), func(t *testing.T) {
		for _, op := range []graph.UnaryOp{graph.Abs, graph.Neg, graph.Sqrt, graph.Floor, graph.Ceil, graph.Round} {
			inverse := func(g *graph.Graph, x graph.Value) graph.Value {
				return g.Less(g.Reciprocal(g.Unary(op, x)), g.Scalar(x.DType(), -1))
			}
			kntest.TestUnary(t, inverse, func(x T) bool { return 1/exactUnary[op](widen(x)) < -1 }, backends)
		}
	})
}

// pow takes subnormal bases apart, since math.Pow uses math.Log.
func pow(x, y float64) float64 {
	if x > 0 && x < 0x1p-1022 && math.Abs(y) < 2 {
		return math.Exp2(y * math.Log2(x))
	}
	return math.Pow(x, y)
}

func TestElementwiseOnIntegers(t *testing.T) {
	testIntegers[int8](t)
	testIntegers[int16](t)
	testIntegers[int32](t)
	testIntegers[int64](t)
	testIntegers[uint8](t)
	testIntegers[uint16](t)
	testIntegers[uint32](t)
	testIntegers[uint64](t)
}

func bigInt[T elem.Integer](x T) *big.Int {
	if x < 0 {
		return big.NewInt(int64(x))
	}
	return new(big.Int).SetUint64(uint64(x))
}

var twoTo64 = new(big.Int).Lsh(big.NewInt(1), 64)

func wrapped[T elem.Integer](x *big.Int) T { return T(new(big.Int).Mod(x, twoTo64).Uint64()) }

func integerFunctions[T elem.Integer]() map[graph.BinaryOp]func(x, y T) T {
	via := func(f func(z, x, y *big.Int) *big.Int) func(x, y T) T {
		return func(x, y T) T { return wrapped[T](f(new(big.Int), bigInt(x), bigInt(y))) }
	}
	return map[graph.BinaryOp]func(x, y T) T{
		graph.Add: via((*big.Int).Add), graph.Sub: via((*big.Int).Sub), graph.Mul: via((*big.Int).Mul),
		graph.Div: via((*big.Int).Quo), graph.Rem: via((*big.Int).Rem),
		graph.And: via((*big.Int).And), graph.Or: via((*big.Int).Or), graph.Xor: via((*big.Int).Xor),
		graph.Min: func(x, y T) T { return min(x, y) }, graph.Max: func(x, y T) T { return max(x, y) },
		graph.Mod: via(func(z, x, y *big.Int) *big.Int {
			if z.Mod(x, y); z.Sign() != 0 && y.Sign() < 0 {
				z.Add(z, y)
			}
			return z
		}),
		graph.Pow: via(func(z, x, y *big.Int) *big.Int {
			if y.Sign() < 0 && x.CmpAbs(big.NewInt(1)) != 0 {
				return z
			}
			return z.Exp(x, y.Abs(y), twoTo64)
		}),
	}
}

func testIntegers[T elem.Integer](t *testing.T) {
	backends := everywhere(t)
	eachAccepted[T](t, graph.UnaryOps(), func(t *testing.T, op graph.UnaryOp) {
		f := map[graph.UnaryOp]func(z, x *big.Int) *big.Int{
			graph.Abs: (*big.Int).Abs, graph.Neg: (*big.Int).Neg, graph.Not: (*big.Int).Not,
		}[op]
		kntest.TestUnary(t, unary(op), func(x T) T { return wrapped[T](f(new(big.Int), bigInt(x))) }, backends)
	})
	eachAccepted[T](t, graph.BinaryOps(), func(t *testing.T, op graph.BinaryOp) {
		f := integerFunctions[T]()[op]
		switch op {
		case graph.Div, graph.Rem, graph.Mod:
			kntest.TestBinary(t, func(g *graph.Graph, x, y graph.Value) graph.Value {
				return g.Binary(op, x, g.Select(g.Equal(y, g.Scalar(y.DType(), 0)), g.Scalar(y.DType(), 5), y))
			}, func(x, y T) T { return f(x, y+5*T(truth(y == 0))) }, backends)
			for _, y := range []T{1, 2, 7, ^T(0)} {
				byConstant := func(g *graph.Graph, x graph.Value) graph.Value {
					return g.Binary(op, x, g.Const(tensor.Scalar(y)))
				}
				kntest.TestUnary(t, byConstant, func(x T) T { return f(x, y) }, backends)
			}
		default:
			if compare, ok := comparisons[T]()[op]; ok {
				kntest.TestBinary(t, binary(op), compare, backends)
			} else {
				kntest.TestBinary(t, binary(op), f, backends)
			}
		}
	})
	kntest.TestUnary(t, (*graph.Graph).Relu, func(x T) T { return max(x, 0) }, backends)
	atMostSix := func(g *graph.Graph, x graph.Value) graph.Value { return g.Clamp(x, -inf, 6) }
	kntest.TestUnary(t, atMostSix, func(x T) T { return min(x, 6) }, backends)
}

func TestElementwiseOnBools(t *testing.T) {
	eachAccepted[bool](t, graph.UnaryOps(), func(t *testing.T, op graph.UnaryOp) {
		kntest.TestUnary(t, unary(op), func(x bool) bool { return !x }, everywhere(t))
	})
	eachAccepted[bool](t, graph.BinaryOps(), func(t *testing.T, op graph.BinaryOp) {
		kntest.TestBinary(t, binary(op), map[graph.BinaryOp]func(x, y bool) bool{
			graph.And: func(x, y bool) bool { return x && y }, graph.Or: func(x, y bool) bool { return x || y },
			graph.Xor: func(x, y bool) bool { return x != y }, graph.NotEqual: func(x, y bool) bool { return x != y },
			graph.Equal: func(x, y bool) bool { return x == y },
		}[op], everywhere(t))
	})
}

func TestSoftplusOverASymbolicBatch(t *testing.T) {
	sweep(t, []int{5, 1, 0}, func(e *example, n int) {
		x, want := vector(-2, -1, 0, 1, 2), vector(0.126928, 0.313262, 0.693147, 1.313262, 2.126928)
		e.expect(e.Softplus(e.input(x.f32().Slice(0, 0, n, 1), "batch")), want.f32().Slice(0, 0, n, 1))
	}, kntest.WithTolerance(0, 1e-6))
}

// The sizes straddle a vector, a tile, and the point at which threads share the work.
func TestBroadcastingChains(t *testing.T) {
	sweep(t, [][2][]int{
		{{}, {}}, {{}, {9}}, {{0}, {1}}, {{3, 0}, {3, 1}}, {{5, 1}, {1, 7}}, {{2, 1, 3}, {4, 1}}, {{1025}, {1}},
		{{3, 700}, {700}}, {{700, 3}, {3}}, {{3, 700}, {3, 1}}, {{700, 3}, {700, 1}}, {{2, 5, 9, 9}, {5, 1, 1}},
		{{2, 1, 2, 1, 2, 1, 2}, {3, 1, 3, 1, 3, 1}}, {{257, 257}, {257}},
	}, func(e *example, dims [2][]int) {
		x, y := e.whole(-9, 9, dims[0]...), e.whole(-9, 9, dims[1]...)
		for _, dt := range []dtype.Type{dtype.F32, dtype.I16} {
			a, b := e.input(x.as(dt)), e.input(y.as(dt))
			v := e.Select(e.Less(a, b), e.Sub(e.Mul(a, b), a), e.Max(e.Abs(b), a))
			sizes, _ := v.Shape().Ints()
			e.expect(v, tabulate(sizes, func(at []int) float64 {
				a, b := x.at(at...), y.at(at...)
				if a < b {
					return a*b - a
				}
				return max(math.Abs(b), a)
			}).as(dt))
		}
	}, exactly)
}

func TestLongChain(t *testing.T) {
	e := newExample(1)
	x := e.whole(0, 9, 11)
	v, step := e.input(x.f32()), e.input(x.f32())
	for range 150 {
		v = e.Neg(e.Sub(step, e.Max(v, step)))
		v = e.Add(v, e.Add(step, step))
	}
	e.expect(v, x.each(func(x float64) float64 { return 151 * x }).f32())
	e.check(t, exactly)
}
