package autodiff_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
)

var rounds = flag.Int("rounds", 1, "how many random graphs of each family to check")

// Each family adds random cases of some operations to a batch.
var families = map[string]func(*batch){
	"unary": unaryCases, "binary": binaryCases, "reduce": reduceCases, "views": viewCases, "pad": padCases,
	"index": indexCases, "matmul": matMulCases, "conv": convCases, "pool": poolCases, "composite": compositeCases,
	"control": controlCases, "empty": emptyCases,
}

func eachFamily(t *testing.T, element dtype.Type, firstSeed int, check func(*testing.T, *batch)) {
	for name, build := range families {
		for seed := firstSeed; seed < firstSeed+*rounds; seed++ {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				t.Parallel()
				b := newBatch(element, uint64(seed))
				build(b)
				check(t, b)
			})
		}
	}
}

func TestGradientsAgreeWithDifferences(t *testing.T) {
	eachFamily(t, dtype.F32, 0, func(t *testing.T, b *batch) { kntest.TestGradients(t, b.Graph, b.inputs, everywhere(t)) })
}

func TestSecondDerivativesAgreeWithDifferences(t *testing.T) {
	if testing.Short() {
		t.Skip("the graphs are several times as large as for first derivatives")
	}
	eachFamily(t, dtype.F64, 1000, func(t *testing.T, b *batch) {
		addGradients(b.Graph)
		kntest.TestGradients(t, b.Graph, b.inputs)
	})
}

func unaryCases(b *batch) {
	for _, op := range graph.UnaryOps() {
		lo := -2.0
		if op == graph.Log || op == graph.Sqrt || op == graph.Reciprocal {
			lo = 0.5
		}
		if b.label = op.String(); op.Accepts(b.dtype) {
			b.out(b.Unary(op, b.permuted(lo, 2, b.dims(0))))
		}
	}
	b.label = "clamp"
	b.out(b.Relu(b.signed(5)), b.Clamp(b.signed(5), -1, 1), b.Cast(b.signed(2), dtype.F64))
}

func binaryCases(b *batch) {
	for _, op := range graph.BinaryOps() {
		if b.label = op.String(); !op.Accepts(b.dtype) {
			continue
		}
		for shrunk := range 2 {
			dims := b.dims(0)
			shapes := [2][]int{dims, dims}
			shapes[shrunk] = b.shrunk(dims)
			x, y := b.permuted(0.5, 2, shapes[0]), b.permuted(0.5, 2, shapes[1])
			if op != graph.Pow && shrunk == 0 {
				x = b.Sub(x, b.Scalar(b.dtype, 1.5))
			}
			z := b.Binary(op, x, y)
			if z.DType() == dtype.Bool {
				b.out(b.Select(z, x, y))
				break
			}
			b.out(z)
		}
	}
}

func reduceCases(b *batch) {
	for _, op := range graph.ReduceOps() {
		b.label = op.String()
		dims := b.dims(1)
		axes := b.random.Perm(len(dims))[:1+b.random.IntN(len(dims))]
		b.out(b.Reduce(op, b.permuted(-1.5, 1.5, dims), axes...), b.ReduceKeeping(op, b.permuted(-1.5, 1.5, b.dims(0))))
	}
	b.label = "zeros"
	b.out(b.ReduceProd(b.vector(2, 0, 3)), b.ReduceProd(b.vector(0, 2, 0)))
	b.label = "order"
	sorted, _ := b.Sort(b.signed(2, 3), 1)
	top, _ := b.TopK(b.signed(4), 0, shape.Fixed(2))
	b.out(sorted, top, b.CumSum(b.signed(3, 2), b.random.IntN(2)))
}

func viewCases(b *batch) {
	x, y := b.permuted(-2, 2, b.dims(1)), b.signed(2, 5)
	b.out(b.Flatten(x, 0), b.Unsqueeze(x, 1), b.Flip(x, -1), b.Repeat(x, 0, shape.Fixed(2)),
		b.RepeatEach(x, -1, shape.Fixed(3)), b.Broadcast(x, slices.Concat(shape.Of(2), x.Shape())),
		b.Reshape(y, shape.Of(5, -1)), b.Narrow(y, 1, shape.Fixed(1), y.Shape()[1].Sub(shape.Fixed(2))))
	for _, step := range []int{1, 2, 3, -1, -2} {
		start, stop := b.random.IntN(2), []int{-1, graph.End}[b.random.IntN(2)]
		if step < 0 {
			start, stop = -1-start, []int{0, -graph.End}[b.random.IntN(2)]
		}
		b.out(b.Slice(y, 1, start, stop, step))
	}
	b.out(b.Concat(1, b.signed(2, 3), y, b.signed(2, 1), y))
}

func padCases(b *batch) {
	amounts := func() []int { return []int{b.random.IntN(4) - 1, b.random.IntN(3)} }
	for _, mode := range []graph.PadMode{graph.PadValue, graph.PadEdge, graph.PadReflect, graph.PadWrap} {
		b.out(b.Pad(b.signed(4, 2), graph.PadOptions{Before: amounts(), After: amounts(), Mode: mode, Value: 3}))
	}
}

func indexCases(b *batch) {
	// Four indices into three positions always hold a duplicate.
	draw := func(dims ...int) graph.Value {
		values := make([]int64, 4)
		for i := range values {
			values[i] = b.random.Int64N(6) - 3
		}
		return b.indices(values, dims...)
	}
	b.out(b.Gather(b.signed(3, 2), draw(4), 0), b.Gather(b.signed(2, 3), draw(2, 2), -1))
	for _, combine := range []graph.BinaryOp{0, graph.Add, graph.Mul, graph.Min, graph.Max} {
		b.label = fmt.Sprint("scatter ", uint8(combine))
		b.out(b.Scatter(b.signed(3, 2), draw(4), b.signed(4, 2), graph.ScatterOptions{Combine: combine}),
			b.Scatter(b.signed(2, 3), draw(2, 2), b.signed(2, 2), graph.ScatterOptions{Axis: 1, Combine: combine}))
	}
	b.label = "zeros"
	b.out(b.Scatter(b.vector(0, 2, 3), b.indices([]int64{0, 1, 1, 2, 2, 0}, 6), b.vector(2, 0, 0, 0, 1.5, 0.5),
		graph.ScatterOptions{Combine: graph.Mul}))
}

func matMulCases(b *batch) {
	size := func() int { return 1 + b.random.IntN(3) }
	for _, batches := range [][2][]int{{}, {{2}, {2}}, {{2}, nil}, {nil, {2}}, {{2, 1}, {1, 2}}} {
		k := size()
		b.out(b.MatMul(b.permuted(-1, 1, append(batches[0], size(), k)), b.permuted(-1, 1, append(batches[1], k, size()))))
	}
	v, square := b.signed(3), b.signed(3, 3)
	b.out(b.MatMul(v, square), b.MatMul(square, v), b.MatMul(v, v), b.MatMul(square, square),
		b.Linear(b.signed(2, 3), square, v))
}

// geometry returns random numbers from lo to lo+1, one for each spatial axis.
func (b *batch) geometry(lo, axes int) []int {
	values := make([]int, axes)
	for i := range values {
		values[i] = lo + b.random.IntN(2)
	}
	return values
}

func convCases(b *batch) {
	for i, spatial := range [][]int{{6}, {4, 3}, {3, 3, 3}} {
		axes, groups := len(spatial), 1+i%2
		o := graph.ConvOptions{
			Strides: b.geometry(1, axes), Dilations: b.geometry(1, axes), Groups: groups,
			Padding: b.geometry(0, axes), PaddingAfter: b.geometry(0, axes), Bias: b.fixed(2 * groups),
		}
		batch, channels, kernel := []int{2, 1, 1}[i], []int{2, 2, 1}[i], b.geometry([]int{2, 1, 1}[i], axes)
		filters := b.fixed(append([]int{2 * groups, channels}, kernel...)...)
		b.out(b.Conv(b.between(-1, 1, append([]int{batch, channels * groups}, spatial...)...), filters, o))
	}
	b.label = "transposed"
	b.out(b.ConvTranspose(b.between(-1, 1, 1, 2, 2, 3), b.fixed(2, 2, 2, 3), graph.ConvTransposeOptions{
		Strides: b.geometry(1, 2), Dilations: b.geometry(1, 2), Padding: b.geometry(0, 2), Groups: 1 + b.random.IntN(2),
	}))
}

func poolCases(b *batch) {
	for _, dims := range [][]int{{2, 2, 6}, {1, 1, 5, 6}} {
		axes, x := len(dims)-2, b.signed(dims...)
		o := graph.PoolOptions{
			Kernel: b.geometry(2, axes), Strides: b.geometry(1, axes), Dilations: b.geometry(1, axes),
			Padding: b.geometry(0, axes), PaddingAfter: b.geometry(0, axes), Ceil: axes == 2,
		}
		b.out(b.MaxPool(x, o), b.AveragePool(x, o))
		o.CountPadding = true
		b.out(b.AveragePool(x, o))
	}
}

func compositeCases(b *batch) {
	x := b.permuted(-2, 2, b.dims(2))
	b.out(b.Gelu(x), b.Silu(x), b.Softmax(x, b.random.IntN(2)), b.LogSoftmax(x, b.random.IntN(2)))
	b.label = "norm"
	b.out(b.LayerNorm(b.signed(2, 2, 3), graph.LayerNormOptions{Scale: b.signed(3), Bias: b.signed(3), Axes: 2}))
	b.label = "attention"
	q := b.signed(2, 3, 2)
	b.out(b.Attention(q, q, b.Tanh(q), graph.AttentionOptions{Scale: 0.5}),
		b.Attention(q, b.signed(4, 2), b.signed(4, 1), graph.AttentionOptions{Scale: 0.7, Mask: b.signed(3, 4)}))
}

func controlCases(b *batch) {
	x, y := b.signed(3), b.signed(2)
	sum := b.ReduceSum(x)
	for _, test := range []graph.BinaryOp{graph.Less, graph.Greater} {
		b.out(b.If(b.Binary(test, sum, b.Scalar(b.dtype, 0)),
			func() []graph.Value { return []graph.Value{b.Mul(x, b.Sin(x)), sum} },
			func() []graph.Value { return []graph.Value{b.Mul(y, sum), b.Scalar(b.dtype, 2)} })...)
	}
	b.out(b.Exp(b.Narrow(x, 0, shape.Fixed(0), b.SizeOf(b.indices([]int64{2}, 1)))))
}

func emptyCases(b *batch) {
	x, w := b.feed(b.draw(0, 1, 0, 2), 2), b.signed(2, 3)
	b.out(b.MatMul(x, w), b.ReduceProd(x, 0), b.Concat(0, x, b.Transpose(w)), b.Slice(w, 1, 5, 2, 1),
		b.Exp(b.ReduceMax(x, 0)), b.Softmax(x, 0), b.Add(x, b.signed(2)))
}
