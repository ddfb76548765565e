package exec

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
)

func compile(t testing.TB, build func(b *ir.Builder)) *Executable {
	t.Helper()
	var b ir.Builder
	if err := errors.Join(ir.Try(func() { build(&b) }), b.Graph().Verify()); err != nil {
		t.Fatal(err)
	}
	e, err := Compile(b.Graph(), Options{Engine: backend.EngineOf(cpu.New(cpu.WithThreads(1)))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func input(b *ir.Builder, name string, t dtype.Type, sizes ...any) *ir.Value {
	return b.Input(name, ir.Type{DType: t, Shape: shape.Of(sizes...)})
}

func expect(t *testing.T, e *Executable, want []float32, inputs ...array.Array) {
	t.Helper()
	outputs := make([]array.Array, 1)
	if err := e.Run(t.Context(), inputs, outputs); err != nil {
		t.Error(err)
	} else if got := elem.As[float32](outputs[0].Bytes()); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestIndependentSizesShareAStageAndOtherWorkWaits(t *testing.T) {
	e := compile(t, func(b *ir.Builder) {
		x, k := b.Unary(elem.Neg, input(b, "x", dtype.F32, "n")), input(b, "k", dtype.I64)
		head := b.Narrow(x, 0, shape.Size{}, b.Bind(b.Add(k, k)))
		b.Output("y", b.Concat(0, head, b.Narrow(x, 0, b.Bind(b.Mul(k, k)), shape.Fixed(1))))
	})
	if len(e.stages) != 2 || len(e.main.stages[0].outputs) != 2 {
		t.Errorf("there are %d stages, and the first hands on %d values", len(e.stages), len(e.main.stages[0].outputs))
	}
	x := array.Of([]float32{1, 2, 3}, 3)
	expect(t, e, []float32{-1, -2, -2}, x, array.Of([]int64{1}))
	if dims, err := e.Measure([]array.Array{x, array.Of([]int64{1})}); err != nil || dims[0][0] != -1 {
		t.Errorf("a size that depends on data is measured as %v, %v", dims, err)
	}
	err := e.Run(t.Context(), []array.Array{x, array.Of([]int64{2})}, make([]array.Array, 1))
	if !errors.Is(err, backend.ErrInput) {
		t.Errorf("a slice beyond the end gave %v", err)
	}
}

func TestSizeFromSizesNeedsNoStage(t *testing.T) {
	root := func(b *ir.Builder, n shape.Size) shape.Size {
		return b.Bind(b.Cast(b.Unary(elem.Sqrt, b.Cast(b.Dim(n), dtype.F32)), dtype.I64))
	}
	e := compile(t, func(b *ir.Builder) {
		x := input(b, "x", dtype.F32, "n")
		side := root(b, x.Size(0))
		b.Output("y", b.Narrow(b.Reshape(x, shape.Shape{side, side}), 1, shape.Size{}, root(b, side)))
	})
	if len(e.stages) != 1 {
		t.Errorf("there are %d stages", len(e.stages))
	}
	x := array.Of([]float32{1, 2, 3, 4}, 4)
	expect(t, e, []float32{1, 3}, x)
	if dims, err := e.Measure([]array.Array{x}); err != nil || !slices.Equal(dims[0], []int{2, 1}) {
		t.Errorf("measured %v, %v", dims, err)
	}
	if _, err := e.Measure([]array.Array{x.Slice(0, 0, 3, 1)}); !errors.Is(err, backend.ErrInput) {
		t.Errorf("3 elements as a square gave %v", err)
	}
}

func TestFormulaAsInputSize(t *testing.T) {
	e := compile(t, func(b *ir.Builder) {
		b.Output("y", input(b, "twice", dtype.F32, shape.Symbol("n").Mul(shape.Fixed(2))))
		input(b, "x", dtype.F32, "n")
	})
	one, two := array.Of([]float32{1}, 1), array.Of([]float32{1, 2}, 2)
	expect(t, e, []float32{1, 2}, two, one)
	_, err := e.Measure([]array.Array{two, two})
	if err == nil || !strings.Contains(err.Error(), `axis 0 of input "twice" is 2, but must be 4`) {
		t.Errorf("got %v", err)
	}
}

// recurrence is h = h·Wᵀ + x[t], for each t from the last to the first.
func recurrence(b *ir.Builder) {
	x := input(b, "x", dtype.F32, "steps", 1, 2)
	w := b.Transpose(b.Const(array.Of([]float32{0, 2, 1, 0}, 2, 2)))
	spec := ir.LoopSpec{
		Trips: x.Size(0), Scanned: []*ir.Value{x}, Reverse: true, SameShapes: true,
		Carried: []*ir.Value{b.Broadcast(b.Like(x, 0), x.Shape[1:])},
	}
	b.Output("y", b.Loop(spec, func(_ *ir.Value, h, x []*ir.Value) []*ir.Value {
		next := b.Add(b.MatMul(h[0], w), x[0])
		return []*ir.Value{next, next}
	})[1])
}

func TestScanInReverseWithItsOwnWeights(t *testing.T) {
	e := compile(t, recurrence)
	if body := e.main.stages[0].controls[0].(*loopControl).body; len(body.stages[0].inputs) != 2 {
		t.Errorf("the body takes %d values, so its weights are not constants", len(body.stages[0].inputs))
	}
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() {
			skip := 2 * (i % 4)
			x := []float32{1, 2, 3, 4, 5, 6}[skip:]
			expect(t, e, []float32{19, 17, 15, 9, 5, 6}[skip:], array.Of(x, len(x)/2, 1, 2))
		})
	}
	runs.Wait()
}

func TestStridedAndOverlappingOutputOfALoop(t *testing.T) {
	memory := []float32{3, 4, 5, 6}
	x := array.Of(memory, 2, 1, 2)
	if err := compile(t, recurrence).Run(t.Context(), []array.Array{x}, []array.Array{x.Slice(0, 1, 2, -1)}); err != nil {
		t.Fatal(err)
	}
	if want := []float32{5, 6, 15, 9}; !slices.Equal(memory, want) {
		t.Errorf("got %v, want %v", memory, want)
	}
}

func TestPlanCacheIsBounded(t *testing.T) {
	e := compile(t, func(b *ir.Builder) {
		x := input(b, "x", dtype.F32, 1)
		grown := b.Loop(ir.LoopSpec{Trips: shape.Fixed(2 * maxBindings), Carried: []*ir.Value{x}},
			func(_ *ir.Value, s, _ []*ir.Value) []*ir.Value { return []*ir.Value{b.Concat(0, s[0], x)} })
		b.Output("y", b.Reduce(elem.ReduceSum, grown[0], 0))
	})
	expect(t, e, []float32{2*maxBindings + 1}, array.Of([]float32{1}, 1))
	for _, s := range e.stages {
		if len(s.bindings.kept) > maxBindings {
			t.Errorf("a stage keeps %d bindings", len(s.bindings.kept))
		}
	}
}

func BenchmarkLoopTrip(b *testing.B) {
	e := compile(b, recurrence)
	const trips = 1000
	inputs, outputs := []array.Array{array.Of(make([]float32, 2*trips), trips, 1, 2)}, make([]array.Array, 1)
	b.ReportAllocs()
	for b.Loop() {
		if err := e.Run(b.Context(), inputs, outputs); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*trips), "ns/trip")
}

func TestLoopRepeatsOnlyWhatChangesOrMayFail(t *testing.T) {
	e := compile(t, func(b *ir.Builder) {
		x, at := input(b, "x", dtype.F32, "n"), input(b, "at", dtype.I64)
		spec := ir.LoopSpec{Trips: x.Size(0), Carried: []*ir.Value{b.Like(x, 0)}}
		b.Output("y", b.Loop(spec, func(_ *ir.Value, sum, _ []*ir.Value) []*ir.Value {
			return []*ir.Value{b.Add(sum[0], b.Gather(b.Unary(elem.Sqrt, x), at, 0))}
		})[0])
	})
	for _, kernel := range e.Kernels() {
		if strings.HasPrefix(kernel, "loop") && strings.Contains(kernel, "sqrt") {
			t.Errorf("every trip runs %q", kernel)
		}
	}
	expect(t, e, []float32{6}, array.Of([]float32{4, 9}, 2), array.Of([]int64{1}))
	expect(t, e, []float32{0}, array.Of([]float32{}, 0), array.Of([]int64{1}))
}
