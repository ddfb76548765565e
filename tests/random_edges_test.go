package tests

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/property"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

// TestRandomGraphs keeps a last bit away from whatever would amplify it. These graphs do the opposite: they steer
// values onto 0, 1 and whole numbers, or plant outliers beside them, and end in a root, a logarithm or a comparison.
// The expected values are the graph's own steps in float32, worked out here, so they also judge ref.
func TestRandomEdges(t *testing.T) {
	for name, source := range edgeSources {
		t.Run(name, func(t *testing.T) {
			backends := extraBackends(t)
			property.Check(t, func(r *rapid.T) {
				storage := rapid.SampledFrom([]dtype.Type{dtype.F32, dtype.F32, dtype.F16, dtype.BF16}).Draw(r, "type")
				e := &edges{newExample(rapid.Uint64().Draw(r, "seed")), storage}
				x := source(e)
				for range rapid.IntRange(1, 3).Draw(r, "ends") {
					e.end(e.chain(x))
				}
				on := backends
				if len(x.want.values) > maxElements {
					on = on[:1] // interpreting PTX would take too long
				}
				report := failer{t, func(text string) { r.Fatalf("%s\n%v", text, e.Graph) }}
				kntest.TestAll(report, e.Graph, e.inputs, e.want, kntest.WithBackends(on...))
			})
		})
	}
}

// An edges is a graph whose inputs, constants and outputs are stored in one float type.
type edges struct {
	*example
	storage dtype.Type
}

// A known is a graph value with what it holds.
type known struct {
	graph.Value
	want table
	// rounded says that backends may differ in its last bits, though not in its zeros, signs, infinities and NaNs.
	rounded bool
}

func (e *edges) chance(oneIn int) bool { return e.random.IntN(oneIn) == 0 }

func anyOf[T any](e *edges, choices ...T) T { return choices[e.random.IntN(len(choices))] }

func (x table) roundedTo(t dtype.Type) table {
	values, err := tensor.Data[float64](x.as(t).Cast(dtype.F64))
	if err != nil {
		panic(err)
	}
	return table{x.dims, values}
}

func (e *edges) leaf(x table, constant bool) known {
	return known{Value: e.operand(x.as(e.storage), constant), want: x.roundedTo(e.storage)}
}

func (x known) mapped(v graph.Value, f func(float64) float64) known {
	return known{v, x.want.apply(func(value float64, _ []int) float64 { return f(value) }).roundedTo(dtype.F32), x.rounded}
}

var edgeArithmetic = map[graph.BinaryOp]func(x, y float64) float64{
	graph.Add: func(x, y float64) float64 { return x + y }, graph.Sub: func(x, y float64) float64 { return x - y },
	graph.Mul: func(x, y float64) float64 { return x * y }, graph.Div: func(x, y float64) float64 { return x / y },
	graph.Min: func(x, y float64) float64 { return min(x, y) }, graph.Max: func(x, y float64) float64 { return max(x, y) },
}

func (e *edges) combine(op graph.BinaryOp, x, y known) known {
	want := x.want.apply(func(value float64, at []int) float64 { return edgeArithmetic[op](value, y.want.at(at...)) })
	return known{e.Binary(op, x.Value, y.Value), want.roundedTo(dtype.F32), x.rounded || y.rounded}
}

func (e *edges) with(op graph.BinaryOp, x known, number float64) known {
	return e.combine(op, x, e.leaf(vector(number).shaped(), true))
}

// chain appends arithmetic with constants, which often takes one of the elements to exactly 0 or 1.
func (e *edges) chain(x known) known {
	mark := e.random.IntN(len(x.want.values))
	for range e.random.IntN(5) {
		scale, landmark := anyOf(e, 2, 0.5, 3, 7, 0.9, 41, 255), x.want.values[mark]
		if x.rounded || e.chance(4) || !(math.Abs(landmark) > 1e-3 && math.Abs(landmark) < 1e4) {
			x = e.with(anyOf(e, graph.Mul, graph.Div), x, scale)
			continue
		}
		switch e.random.IntN(7) {
		case 0, 1:
			x = e.with(graph.Sub, x, landmark)
		case 2:
			x = e.with(graph.Div, x, landmark)
		case 3:
			x = e.with(graph.Mul, x, 1/landmark)
		case 4:
			x = e.with(graph.Add, x, anyOf(e, 1, -1, 0.1, 80))
		case 5:
			x = e.with(anyOf(e, graph.Min, graph.Max), x, landmark)
		default: // the end is then not an elementwise reader of the chain
			x.Value = e.Narrow(e.Concat(0, x.Value, x.Value), 0, x.Shape()[0], x.Shape()[0])
		}
	}
	return x
}

// end makes an output of a function that is steep or broken at 0, at 1 or at whole numbers.
func (e *edges) end(x known) {
	const forRounded, all = 4, 7
	choice := e.random.IntN(all)
	if x.rounded {
		choice = e.random.IntN(forRounded)
	}
	test := func(v graph.Value, holds func(float64) bool) known {
		return x.mapped(e.Cast(v, e.storage), func(x float64) float64 { return map[bool]float64{true: 1}[holds(x)] })
	}
	switch choice {
	case 0:
		x = e.root(x)
	case 1:
		x = e.with(graph.Add, x.mapped(e.Abs(x.Value), math.Abs), anyOf(e, 0, 1e-8))
		x = x.mapped(e.Log(x.Value), math.Log)
	case 2:
		x = test(e.Greater(x.Value, e.Scalar(e.storage, 0)), func(x float64) bool { return x > 0 })
	case 3:
	case 4:
		x = e.with(graph.Add, x, anyOf(e, 1e-8, 1e-6))
		x = x.mapped(e.Log(x.Value), math.Log)
	case 5:
		x = x.mapped(e.Floor(x.Value), math.Floor)
	default: // as in an arc cosine
		x = e.root(e.with(graph.Add, x.mapped(e.Neg(x.Value), func(x float64) float64 { return -x }), 1))
	}
	e.expect(x.Value, x.want.as(e.storage))
}

func (e *edges) root(x known) known { return x.mapped(e.Sqrt(x.Value), math.Sqrt) }

// outlier returns a value that must not reach results which it has no part in.
func (e *edges) outlier() float64 {
	if e.storage == dtype.F16 {
		return anyOf(e, nan, inf, -inf, 3e4)
	}
	return anyOf(e, nan, inf, -inf, 1e6, 1e9, -1e20)
}

func (e *edges) endPoints() known {
	points := []float64{0, 1, -1, 3, 10, 0.1, 100, 255, -80, -7.3, 1e-8, e.outlier(), e.outlier()}
	return e.leaf(vector(slices.Concat(points, e.whole(0, 255, 20).values, e.uniform(2, 4).values)...), false)
}
