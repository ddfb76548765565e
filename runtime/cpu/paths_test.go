package cpu_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// These tests reach the paths that only some sizes or types take. The suite in tests/ has the rest.

type drawer struct{ *rand.Rand }

func newDrawer() drawer { return drawer{rand.New(rand.NewPCG(1, 2))} }

func (d drawer) floats(dims ...int) *tensor.Tensor {
	data := make([]float32, array.Count(dims))
	for i := range data {
		data[i] = 2*d.Float32() - 1
	}
	return tensor.Of(data, dims...)
}

func (d drawer) bits(t dtype.Type, dims ...int) array.Array {
	a, _ := array.New(t, dims...)
	for i := range a.Data {
		a.Data[i] = byte(d.Uint32())
	}
	return a
}

func testAll(t *testing.T, g *graph.Graph, inputs kn.Tensors, options ...kntest.Option) {
	t.Helper()
	options = append(options, kntest.WithBackends(cpu.New(cpu.WithThreads(1)), cpu.New(cpu.WithThreads(3))))
	kntest.TestAll(t, g, inputs, nil, options...)
}

func kernelsRun(t *testing.T, g *graph.Graph, inputs kn.Tensors) string {
	t.Helper()
	m, err := kn.Compile(g, kn.WithThreads(1))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	profile, err := m.Profile(t.Context(), inputs, 1)
	if err != nil {
		t.Fatal(err)
	}
	return profile.String()
}

func TestBands(t *testing.T) {
	const channels = 48
	for _, c := range []struct {
		kernel, stride, dilation, padding int
		pool, before, after               bool
	}{
		{3, 1, 1, 1, false, true, true},
		{3, 2, 1, 1, false, true, true},
		{5, 1, 2, 4, false, true, false},
		{3, 1, 1, 4, false, false, true}, // some windows lie wholly in the padding
		{2, 3, 1, 0, true, true, true},   // some lines are never read
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			d, g := newDrawer(), graph.New()
			conv := func(x graph.Value, options graph.ConvOptions, dims ...int) graph.Value {
				options.Bias = g.Const(d.floats(dims[0]))
				return g.Conv(x, g.Const(d.floats(dims...)), options)
			}
			inputs := kn.Tensors{"x": d.floats(2, 2, 55, 61)}
			x := g.Tanh(conv(g.Input("x", dtype.F32, shape.Of("n", 2, "h", "w")), graph.ConvOptions{}, channels, 2, 2, 1))
			if !c.before {
				g.Output("kept", x)
			}
			both := func(n int) []int { return []int{n, n} }
			if c.pool {
				x = g.MaxPool(x, graph.PoolOptions{Kernel: both(c.kernel), Strides: both(c.stride)})
			} else {
				options := graph.ConvOptions{Groups: channels, Strides: both(c.stride), Dilations: both(c.dilation), Padding: both(c.padding)}
				x = g.Silu(conv(x, options, channels, 1, c.kernel, c.kernel))
			}
			if c.after {
				x = g.Sigmoid(conv(x, graph.ConvOptions{}, 5, channels, 1, 1))
			}
			g.Output("y", x)
			testAll(t, g, inputs)
			want := 1
			if c.before && c.after {
				want = 2
			}
			if table := kernelsRun(t, g, inputs); strings.Count(table, " | ") != want {
				t.Errorf("want %d joins in\n%s", want, table)
			}
		})
	}
}

func TestLongSort(t *testing.T) {
	d, g := newDrawer(), graph.New()
	x := d.floats(300, 2)
	data, _ := tensor.Data[float32](x)
	special := []float64{math.NaN(), math.Copysign(math.NaN(), -1), math.Inf(1), math.Inf(-1), 0, math.Copysign(0, -1), 1e-40, 0.5}
	for i := range 200 {
		data[d.IntN(len(data))] = float32(special[i%len(special)])
	}
	in := g.Input("x", dtype.F32, shape.Of("n", 2))
	for _, descending := range []bool{false, true} {
		sort := g.Sort
		if descending {
			sort = g.SortDescending
		}
		_, positions := sort(in, 0)
		g.Output(fmt.Sprint(descending), positions)
	}
	testAll(t, g, kn.Tensors{"x": x})
}

func TestNarrowWeights(t *testing.T) {
	for _, narrow := range []dtype.Type{dtype.F16, dtype.BF16} {
		d, g := newDrawer(), graph.New()
		// Sums of some 600 products of these are near 1, the scale that the default tolerance is for.
		weights := func(dims ...int) graph.Value {
			w := d.floats(dims...)
			data, _ := tensor.Data[float32](w)
			for i := range data {
				data[i] /= 8
			}
			return g.Cast(g.Const(w.Cast(narrow)), dtype.F32)
		}
		rows, image := g.Input("rows", dtype.F32, shape.Of("n", 600)), g.Input("image", dtype.F32, shape.Of(1, 72, 9, 9))
		g.Output("product", g.Relu(g.Add(g.Add(g.MatMul(rows, weights(600, 70)), weights(70)), g.Slice(rows, 1, 0, 70, 1))))
		g.Output("winograd", g.Conv(image, weights(40, 72, 3, 3), graph.ConvOptions{}))
		g.Output("grouped", g.Conv(image, weights(34, 36, 5, 4), graph.ConvOptions{Groups: 2}))
		for _, n := range []int{1, 7} {
			testAll(t, g, kn.Tensors{"rows": d.floats(n, 600), "image": d.floats(1, 72, 9, 9)})
		}
	}
}

func TestIntegerProducts(t *testing.T) {
	for _, types := range [][2]dtype.Type{{dtype.U8, dtype.I8}, {dtype.I8, dtype.U8}, {dtype.I16, dtype.I16}} {
		for _, depth := range []int{0, 1, 6, 7, 1100} {
			t.Run(fmt.Sprint(types, depth), func(t *testing.T) {
				d, inputs := newDrawer(), kn.Tensors{}
				var b ir.Builder
				input := func(t dtype.Type, dims ...int) *ir.Value {
					name := fmt.Sprint("x", len(inputs))
					inputs[name] = (*tensor.Tensor)(array.Wrap(d.bits(t, dims...), nil))
					return b.Input(name, ir.Type{DType: t, Shape: shape.FromInts(dims)})
				}
				conv := func(x, filters *ir.Value, groups int) *ir.Value {
					window := ir.FilterWindow(filters).Same(x.Shape[2:], false)
					return b.Apply(ir.Conv{Window: window, Groups: groups, Result: dtype.I32}, x, filters)
				}
				offset := b.Narrow(input(types[0], 7, depth+1), 1, shape.Fixed(1), shape.Fixed(depth))
				constant := b.MatMulAs(dtype.I32, offset, b.Const(d.bits(types[1], depth, 19)))
				b.Output("constant", b.Unary(elem.Abs, b.Cast(b.Sub(constant, b.Const(d.bits(dtype.I32, 19))), dtype.F32)))
				b.Output("vector", b.MatMulAs(dtype.I32, input(types[0], depth), input(types[1], depth, 70)))
				b.Output("batched", b.MatMulAs(dtype.I32, input(types[0], 2, 3, depth), input(types[1], 2, depth, 5)))
				channels := min(depth, 131)
				b.Output("conv", conv(input(types[0], 1, channels, 4, 5), b.Const(d.bits(types[1], 9, channels, 3, 2)), 1))
				b.Output("grouped", conv(input(types[0], 1, 2*channels, 6), input(types[1], 4, channels, 3), 2))
				testAll(t, (*graph.Graph)(ir.NewDraft(b.Graph())), inputs, kntest.WithTolerance(0, 0))
			})
		}
	}
}

func TestByteWinograd(t *testing.T) {
	d := newDrawer()
	var b ir.Builder
	x, filters := b.Input("x", ir.Type{DType: dtype.U8, Shape: shape.Of(1, 32, 5, 3)}), b.Const(d.bits(dtype.I8, 32, 32, 3, 3))
	b.Output("y", b.Apply(ir.Conv{Window: ir.FilterWindow(filters).Same(x.Shape[2:], false), Groups: 1, Result: dtype.I32}, x, filters))
	inputs := kn.Tensors{"x": (*tensor.Tensor)(array.Wrap(d.bits(dtype.U8, 1, 32, 5, 3), nil))}
	testAll(t, (*graph.Graph)(ir.NewDraft(b.Graph())), inputs, kntest.WithTolerance(0, 0))
}

// Steps whose own sizes stay the same keep their binding, while their buffers move in the arena.
func TestRebinding(t *testing.T) {
	d, g := newDrawer(), graph.New()
	x, past := g.Input("x", dtype.F32, shape.Of("n", 8)), g.Input("past", dtype.F32, shape.Of("t", 8))
	grown := g.Softmax(past, 0)
	fresh := g.Softmax(g.MatMul(x, g.Const(d.floats(8, 8))), 1)
	g.Output("y", g.Softmax(g.Concat(0, grown, g.Exp(g.Softmax(fresh, 0))), 1))
	reused, err := kn.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer reused.Close()
	for step := range 20 {
		inputs := kn.Tensors{"x": d.floats(1+step/7, 8), "past": d.floats(step*5%23, 8)}
		got, err := reused.Run(t.Context(), inputs)
		if err != nil {
			t.Fatal(err)
		}
		kntest.TestAll(t, g, inputs, got)
	}
}

func TestHardSwishAndItsNearMisses(t *testing.T) {
	g := graph.New()
	x, other := g.Input("x", dtype.F32, shape.Of("n")), g.Input("other", dtype.F32, shape.Of("n"))
	number := func(c float64) graph.Value { return g.Scalar(dtype.F32, c) }
	doubled := g.Mul(x, number(2))
	for name, y := range map[string]graph.Value{
		"divided":        g.Div(g.Mul(x, g.Clamp(g.Add(x, number(3)), 0, 6)), number(6)),
		"sloped":         g.Mul(g.Clamp(g.Add(g.Mul(x, number(0.2)), number(0.5)), 0, 1), x),
		"scaled before":  g.Mul(g.Mul(doubled, g.Clamp(g.Add(doubled, number(1)), 0, 4)), number(0.3)),
		"another floor":  g.Mul(x, g.Clamp(g.Add(x, number(2)), -1, 6)),
		"another gate":   g.Mul(x, g.Clamp(g.Add(other, number(3)), 0, 6)),
		"another factor": g.Mul(other, g.Clamp(g.Add(g.Mul(x, number(0.3)), number(3)), 0, 5)),
	} {
		g.Output(name, y)
	}
	values := []float32{-9, -3, -2.5, -1, 0, 0.5, 2, 3, 9, float32(math.Inf(1)), float32(math.Inf(-1)), float32(math.NaN())}
	testAll(t, g, kn.Tensors{"x": tensor.Of(values), "other": tensor.Of(values).Flip(0)})
}
