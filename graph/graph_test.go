package graph_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestMisuseIsKeptAsAnError(t *testing.T) {
	var g *graph.Graph
	typed := func(dt dtype.Type, sizes ...any) graph.Value {
		return g.Broadcast(g.Scalar(dt, 1), shape.Of(sizes...))
	}
	x := func(sizes ...any) graph.Value { return typed(dtype.F32, sizes...) }
	conv := func(options graph.ConvOptions) func() { return func() { g.Conv(x(1, 4, 5), x(6, 4, 3), options) } }
	pool := func(options graph.PoolOptions) func() { return func() { g.MaxPool(x(1, 4, 5), options) } }
	callee := graph.New()
	callee.Output("y", callee.Input("x", dtype.F32, shape.Of("n", "n")))
	for _, c := range []struct {
		phrase string
		misuse func()
	}{
		{"the zero Value", func() { g.Neg(graph.Value{}) }},
		{"another graph", func() { g.Output("y", graph.New().Scalar(dtype.F32, 1)) }},
		{"empty or already used", func() { g.Input("", dtype.F32, nil) }},
		{"empty or already used", func() { g.Output("y", x()); g.Output("y", x()) }},
		{"not an element type", func() { g.Input("x", 0, nil) }},
		{"not an element type", func() { g.Cast(x(), 77) }},
		{"not an element type", func() { g.Iota(0, shape.Fixed(1)) }},
		{"not an element type", func() { g.Scalar(0, 1) }},
		{"negative", func() { g.Input("x", dtype.F32, shape.Of(-1)) }},
		{"too large", func() { x(math.MaxInt, 2) }},
		{"nil", func() { g.Const(nil) }},
		{"do not fit", func() { g.Const(tensor.Of([]int8{1}, 2)) }},
		{"add(f32[2], i32[2]): the element types", func() { g.Add(x(2), typed(dtype.I32, 2)) }},
		{"must be 1 or 3", func() { g.Mul(x(2), x(3)) }},
		{"not defined on i8", func() { g.Sqrt(typed(dtype.I8)) }},
		{"not defined on i8", func() { g.Softmax(typed(dtype.I8, 2), 0) }},
		{"invalid(0)", func() { g.Unary(0, x()) }},
		{"invalid(99)", func() { g.Binary(99, x(), x()) }},
		{"invalid(99)", func() { g.Reduce(99, x(2)) }},
		{"must be bool", func() { g.Select(x(), x(), x()) }},
		{"differ in width", func() { g.BitCast(x(), dtype.I64) }},
		{"not a bool", func() { g.BitCast(typed(dtype.U8), dtype.Bool) }},
		{"out of range", func() { g.ReduceSum(x(2), 1) }},
		{"out of range", func() { g.Softmax(x(), 0) }},
		{"repeated", func() { g.ReduceSum(x(2, 2), 1, -1) }},
		{"repeated", func() { g.Unsqueeze(x(2), 0, 0) }},
		{"elements to choose from", func() { g.ArgMax(x(2, 0), 1) }},
		{"number of elements", func() { g.Reshape(x(2, 3), shape.Of(4, -1)) }},
		{"ambiguous", func() { g.Reshape(x(0, 3), shape.Of(0, -1)) }},
		{"squeezed axis", func() { g.Squeeze(x(2), 0) }},
		{"each of 2 axes", func() { g.Permute(x(2, 2), 1, 1) }},
		{"each of 2 axes", func() { g.Permute(x(2, 2), 0) }},
		{"lower rank", func() { g.Broadcast(x(1, 2), shape.Of(2)) }},
		{"rank of at least 2", func() { g.Transpose(x(2)) }},
		{"step is 0", func() { g.Slice(x(2), 0, 0, 1, 0) }},
		{"sliced axis", func() { g.Narrow(x(3), 0, shape.Fixed(2), shape.Fixed(2)) }},
		{"negative", func() { g.Repeat(x(3), 0, shape.Fixed(-1)) }},
		{"nothing to join", func() { g.Concat(0) }},
		{"not joined", func() { g.Concat(0, x(1, 2), x(1, 3)) }},
		{"ranks", func() { g.Concat(0, x(1), x(1, 1)) }},
		{"axes to pad", func() { g.Pad(x(2), graph.PadOptions{Before: []int{1, 1}}) }},
		{"is cut is 2, but must be at least 3", func() { g.Pad(x(2), graph.PadOptions{Before: []int{-3}}) }},
		{"too large", func() { g.Pad(x(2), graph.PadOptions{Before: []int{math.MaxInt}, After: []int{math.MaxInt}}) }},
		{"way to pad", func() { g.Pad(x(2), graph.PadOptions{Before: []int{1}, Mode: 9}) }},
		{"elements to pad with", func() { g.Pad(x(0), graph.PadOptions{Before: []int{1}, Mode: graph.PadEdge}) }},
		{"i32 or i64", func() { g.Gather(x(2), x(1), 0) }},
		{"not by sub", func() { g.Scatter(x(2), typed(dtype.I32), x(), graph.ScatterOptions{Combine: graph.Sub}) }},
		{"inner size", func() { g.MatMul(x(2, 3), x(4, 2)) }},
		{"rank of at least 1", func() { g.MatMul(x(), x(2)) }},
		{"must be a matrix", func() { g.Linear(x(2), x(2), graph.Value{}) }},
		{"must be 4", func() { g.Linear(x(2), x(4, 2), x(1)) }},
		{"last 3 of 2", func() { g.LayerNorm(x(2, 2), graph.LayerNormOptions{Axes: 3}) }},
		{"scale must be given", func() { g.Attention(x(2, "d"), x(2, "d"), x(2, 2), graph.AttentionOptions{}) }},
		{"inner size", func() { g.Attention(x(2, 3), x(4, 3), x(5, 3), graph.AttentionOptions{}) }},
		{"input channels", conv(graph.ConvOptions{Groups: 2})},
		{"cannot be split", conv(graph.ConvOptions{Groups: -1})},
		{"between 1 and", conv(graph.ConvOptions{Strides: []int{0}})},
		{"2 dilations for 1", conv(graph.ConvOptions{Dilations: []int{1, 1}})},
		{"the padding is -1", conv(graph.ConvOptions{Padding: []int{-1}})},
		{"with its padding", conv(graph.ConvOptions{Dilations: []int{3}})},
		{"0 kernel sizes", pool(graph.PoolOptions{})},
		{"with its padding", pool(graph.PoolOptions{Kernel: []int{6}})},
		{"nil", func() { g.Call(nil) }},
		{"takes 1 inputs", func() { g.Call(callee) }},
		{"must be f32[n,n]", func() { g.Call(callee, x(2)) }},
		{"must be 2", func() { g.Call(callee, x(2, 3)) }},
	} {
		g = graph.New()
		c.misuse()
		g.Relu(graph.Value{})
		if err := fmt.Sprint(g.Err()); !strings.Contains(err, c.phrase) || !strings.HasPrefix(err, "graph_test.go:") ||
			strings.Contains(err, "Relu") {
			t.Errorf("got %s, want %q", err, c.phrase)
		}
	}
}

func TestANilGraphDoesNotPanic(t *testing.T) {
	var g *graph.Graph
	sorted, _ := g.Sort(g.Input("x", dtype.F32, shape.Of(1)), 0)
	if g.Output("y", sorted); g.Err() == nil || sorted.DType().Valid() || sorted.Shape() != nil ||
		g.String() != "invalid graph: the graph is nil" {
		t.Errorf("got %v and %v", sorted, g)
	}
}

func TestSymbolicShapes(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.F16, shape.Of("n", 3, "t"))
	x.Shape()[0] = shape.Fixed(9)
	for want, v := range map[string]graph.Value{
		"f16[n*t,3]":          g.Reshape(x, shape.Of(-1, 3)),
		"f16[n,3*t]":          g.Flatten(x, 1),
		"f16[n,3,2*t]":        g.Concat(-1, x, x),
		"f16[n,3,3]":          g.MatMul(x, g.Transpose(x)),
		"i64[n,1,t]":          g.ReduceKeeping(graph.ArgMax, x, 1),
		"f16[n,3,div(t,2)]":   g.MaxPool(x, graph.PoolOptions{Kernel: []int{2}}),
		"f16[n,3,div(t+1,2)]": g.Slice(x, 2, 0, graph.End, 2),
		"bool[n,3,7]":         g.Less(x, g.Input("y", dtype.F16, shape.Of("m", 1, 7))),
	} {
		if v.String() != want {
			t.Errorf("got %v, want %s (%v)", v, want, g.Err())
		}
	}
}

func ExampleGraph_Err() {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("batch", 3))
	fmt.Println(g.MatMul(x, g.Transpose(x)), g.Err())

	g.Output("y", g.Relu(g.Add(x, g.Scalar(dtype.I32, 1))))
	_, cause, _ := strings.Cut(g.Err().Error(), " ") // it starts with the file and line
	fmt.Println(cause)
	// Output:
	// f32[batch,batch] <nil>
	// add(f32[batch,3], i32[]): the element types f32 and i32 differ; cast one of them
}
