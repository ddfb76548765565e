package tests

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func naiveMatMul(x, y table) table {
	rank := max(len(x.dims), len(y.dims))
	dims := slices.Repeat([]int{1}, rank)
	for _, operand := range []table{x, y} {
		for i, n := range operand.dims[:len(operand.dims)-2] {
			if n != 1 {
				dims[rank-len(operand.dims)+i] = n
			}
		}
	}
	dims[rank-2], dims[rank-1] = x.dims[len(x.dims)-2], y.dims[len(y.dims)-1]
	return tabulate(dims, func(at []int) (sum float64) {
		left, right := slices.Clone(at), slices.Clone(at)
		for k := range x.dims[len(x.dims)-1] {
			left[rank-1], right[rank-2] = k, k
			sum += x.at(left...) * y.at(right...)
		}
		return sum
	})
}

func (x table) transposed() table {
	swap := func(s []int) []int { return append(slices.Clone(s[:len(s)-2]), s[len(s)-1], s[len(s)-2]) }
	return tabulate(swap(x.dims), func(at []int) float64 { return x.at(swap(at)...) })
}

// matrix adds x as an operand, which may be stored transposed.
func (e *example) matrix(x table, constant, transposed bool) graph.Value {
	if transposed {
		return e.Transpose(e.operand(x.transposed().f32(), constant))
	}
	return e.operand(x.f32(), constant)
}

type matMulCase struct {
	M, K, N                                int
	ConstX, ConstY, TransposeX, TransposeY bool
}

func TestMatMulTileEdges(t *testing.T) {
	var cases []matMulCase
	add := func(m, k, n int) {
		// Rows and columns each meet every arrangement of the operands, as the moduli share no factor with their counts.
		i := len(cases)
		cases = append(cases, matMulCase{m, k, n, i%11 == 10, i%2 == 0, i%5 == 4, i%3 == 2})
	}
	for _, m := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 49, 50} {
		for i, n := range []int{1, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65} {
			add(m, 1+(m+i)%9, n)
		}
	}
	for _, k := range []int{0, 16, 63, 255, 256, 257, 385, 513, 1030} {
		add(1, k, 65)
		add(1, k, 70)
		add(7, k, 17)
		add(7, k, 1)
		add(13, k, 3)
	}
	add(0, 4, 5)
	add(4, 5, 0)
	add(1, 9, 530)
	add(1, 9, 530)
	add(130, 33, 140)
	add(130, 33, 140)
	sweep(t, cases, func(e *example, c matMulCase) {
		x, y := e.whole(-3, 3, c.M, c.K), e.whole(-3, 3, c.K, c.N)
		product := e.MatMul(e.matrix(x, c.ConstX, c.TransposeX), e.matrix(y, c.ConstY, c.TransposeY))
		e.expect(product, naiveMatMul(x, y).f32())
	}, exactly)
}

func TestMatMulBatchesAndTypes(t *testing.T) {
	for _, dims := range [][2][]int{
		{{3, 4, 5}, {5, 2}}, {{4, 5}, {3, 5, 2}}, {{2, 1, 3, 5}, {4, 5, 2}}, {{2, 3, 7, 5}, {2, 3, 5, 17}},
		{{3, 1, 5}, {1, 5, 2}}, {{0, 2, 5}, {0, 5, 2}}, {{2, 3, 0}, {2, 0, 2}}, {{1, 0}, {0, 17}},
	} {
		t.Run(fmt.Sprint(dims), func(t *testing.T) {
			e := newExample(1)
			x, y := e.whole(-7, 7, dims[0]...), e.whole(-7, 7, dims[1]...)
			for _, dt := range numberTypes {
				for _, constant := range []bool{false, true} {
					e.expect(e.MatMul(e.input(x.as(dt)), e.operand(y.as(dt), constant)), naiveMatMul(x, y).as(dt))
				}
			}
			e.check(t, exactly)
		})
	}
}

func TestMatMulVectorsAndLinear(t *testing.T) {
	e := newExample(1)
	v, m := e.input(vector(1, 2, 3).f32()), e.input(vector(1, 0, 2, -1, 4, 1).shaped(2, 3).f32())
	e.expect(e.MatMul(v, v), vector(14).shaped().f32())
	e.expect(e.MatMul(m, v), vector(7, 10).f32())
	e.expect(e.MatMul(v, e.Transpose(m)), vector(7, 10).f32())
	e.expect(e.MatMul(e.Unsqueeze(m, 1), v), vector(7, 10).shaped(2, 1).f32())
	e.expect(e.Linear(v, m, graph.Value{}), vector(7, 10).f32())
	e.expect(e.Linear(m, m, e.Const(vector(10, 20).f32())), vector(15, 21, 11, 38).shaped(2, 2).f32())
	e.check(t, exactly)
}

// A backend that multiplied in TF32, or summed 16-bit floats in 16 bits, would lose the low bits here.
func TestMatMulKeepsItsPrecision(t *testing.T) {
	e := newExample(1)
	x := e.uniform(1, 32, 32)
	identity := x.apply(func(_ float64, at []int) float64 { return truth(at[0] == at[1]) })
	e.expect(e.MatMul(e.input(x.f32()), e.Const(identity.f32())), x.f32())
	e.expect(e.MatMul(e.input(identity.f32()), e.input(x.f32())), x.f32())
	for _, dt := range []dtype.Type{dtype.F16, dtype.BF16} {
		ones := e.input(e.whole(1, 1, 4096).as(dt))
		e.expect(e.MatMul(ones, ones), vector(4096).shaped().as(dt))
		e.expect(e.ReduceSum(ones), vector(4096).shaped().as(dt))
	}
	e.check(t, exactly)
}

// An empty view may have any offset and strides, while its buffer has no bytes at all.
func TestContractionsOfEmptyViews(t *testing.T) {
	sweep(t, []dtype.Type{dtype.F32, dtype.F64, dtype.I32}, func(e *example, dt dtype.Type) {
		for _, x := range []graph.Value{e.input(tensor.Zeros(dt, 0, 5), "n"), e.Neg(e.input(tensor.Zeros(dt, 0, 5)))} {
			x = e.Flip(e.Slice(x, 1, 2, 5, 1), 1)
			rows, ones := e.Transpose(x), e.Broadcast(e.Scalar(dt, 1), shape.Of(3, 2))
			e.expect(e.MatMul(rows, x), tensor.Zeros(dt, 3, 3))
			e.expect(e.ReduceSum(x, 0), tensor.Zeros(dt, 3))
			e.expect(e.Conv(e.Unsqueeze(x, 0), e.Const(tensor.Zeros(dt, 2, 0, 2)), graph.ConvOptions{}),
				tensor.Zeros(dt, 1, 2, 2))
			if dt.IsFloat() {
				e.expect(e.Attention(ones, e.Slice(x, 1, 0, 2, 1), x, graph.AttentionOptions{}), tensor.Zeros(dt, 3, 3))
				e.expect(e.Attention(rows, rows, ones, graph.AttentionOptions{Scale: 1}), e.whole(1, 1, 3, 2).as(dt))
			}
		}
	})
}

func TestNaNStaysInItsRow(t *testing.T) {
	e := newExample(1)
	x, y := e.whole(1, 3, 13, 9), e.whole(1, 3, 9, 19)
	x.values[5*9+8], x.values[12*9] = nan, inf
	want := naiveMatMul(x, y).apply(func(v float64, _ []int) float64 { return max(v, 0) })
	e.expect(e.Relu(e.MatMul(e.input(x.f32()), e.Const(y.f32()))), want.f32())
	e.check(t, exactly)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// An epilogue is a chain of elementwise steps that a matmul or a convolution may take in.
type epilogue []string

var epilogues = []epilogue{
	{}, {"bias"}, {"bias", "relu"}, {"bias", "residual", "relu"}, {"scale", "bias", "relu6"}, {"residual", "bias"},
	{"relu", "residual"}, {"bias", "gelu"}, {"silu", "residual"}, {"other axis"}, {"subtract from"}, {"bias", "square"},
	{"relu6", "scale"}, {"bias", "output", "relu"}, {"bias", "gate"},
}

// expectAfter applies an epilogue to both v and its expected values. Biases and scales run along the channel axis.
func (e *example) expectAfter(steps epilogue, channelAxis int, v graph.Value, want table) {
	along := func(axis int) table {
		dims := slices.Repeat([]int{1}, len(want.dims)-axis)
		dims[0] = want.dims[axis]
		return e.uniform(1, dims...)
	}
	with := func(op graph.BinaryOp, other table, constant bool, f func(x, y float64) float64) {
		v = e.Binary(op, v, e.operand(other.f32(), constant))
		want = want.apply(func(x float64, at []int) float64 { return f(x, other.at(at...)) })
	}
	then := func(next graph.Value, f func(float64) float64) {
		v, want = next, want.apply(func(x float64, _ []int) float64 { return f(x) })
	}
	plus := func(x, y float64) float64 { return x + y }
	for _, step := range steps {
		switch step {
		case "bias":
			with(graph.Add, along(channelAxis), true, plus)
		case "other axis":
			with(graph.Add, along(len(want.dims)-2), true, plus)
		case "residual":
			with(graph.Add, e.uniform(1, want.dims...), false, plus)
		case "scale":
			with(graph.Mul, along(channelAxis), true, func(x, y float64) float64 { return x * y })
		case "gate":
			with(graph.Mul, e.uniform(1, want.dims...), false, func(x, y float64) float64 { return x * y })
		case "subtract from":
			then(e.Sub(e.Scalar(dtype.F32, 1), v), func(x float64) float64 { return 1 - x })
		case "square":
			then(e.Mul(v, v), func(x float64) float64 { return x * x })
		case "relu":
			then(e.Relu(v), func(x float64) float64 { return max(x, 0) })
		case "relu6":
			then(e.Clamp(e.Mul(v, e.Scalar(dtype.F32, 4)), 0, 6), func(x float64) float64 { return min(max(4*x, 0), 6) })
		case "gelu":
			then(e.Gelu(v), gelu)
		case "silu":
			then(e.Silu(v), silu)
		case "output":
			e.expect(v, want.f32())
		default:
			panic(step)
		}
	}
	e.expect(v, want.f32())
}

func gelu(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) }
func silu(x float64) float64 { return x * (1 / (1 + math.Exp(-x))) }

func TestMatMulEpilogues(t *testing.T) {
	type withEpilogue struct {
		Batch, M, K, N int
		Steps          epilogue
	}
	var cases []withEpilogue
	for _, steps := range epilogues {
		for _, c := range [][4]int{{1, 1, 20, 70}, {2, 7, 5, 17}, {1, 16, 16, 16}, {1, 7, 1030, 9}, {1, 3, 0, 5}} {
			cases = append(cases, withEpilogue{c[0], c[1], c[2], c[3], steps})
		}
	}
	sweep(t, cases, func(e *example, c withEpilogue) {
		x, w := e.uniform(1, c.Batch, c.M, c.K), e.uniform(1/math.Sqrt(float64(c.K)), c.K, c.N)
		product := e.MatMul(e.input(x.f32(), "batch"), e.operand(w.f32(), c.M != 16))
		e.expectAfter(c.Steps, 2, product, naiveMatMul(x, w))
	}, kntest.WithTolerance(1e-5, 1e-5))
}
