package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// printResult prints the output y that g gives for the input x.
func printResult(g *graph.Graph, x *tensor.Tensor) {
	m, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(context.Background(), kn.Tensors{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
}

// A moving average, in which each step counts as much as all before it.
func ExampleGraph_Loop() {
	g := graph.New()
	x, half := g.Input("x", dtype.F32, shape.Of("steps")), g.Scalar(dtype.F32, 0.5)
	start := []graph.Value{g.Scalar(dtype.F32, 0)}
	results := g.Loop(shape.Symbol("steps"), start, func(i graph.Value, state []graph.Value) []graph.Value {
		average := g.Mul(g.Add(state[0], g.Gather(x, i, 0)), half)
		return []graph.Value{average, average} // the next state, and a value to collect
	})
	g.Output("y", results[1])
	printResult(g, tensor.Of([]float32{8, 8, 0}, 3))
	// Output: [4 6 3] <nil>
}

// The scores above 0.5, best first.
func ExampleGraph_SizeOf() {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	count := g.SizeOf(g.ReduceSum(g.Cast(g.Greater(x, g.Scalar(dtype.F32, 0.5)), dtype.I64)))
	best, _ := g.TopK(x, 0, count)
	g.Output("y", best)
	printResult(g, tensor.Of([]float32{0.6, 0.1, 0.9, 0.5}, 4))
	// Output: [0.9 0.6] <nil>
}
