// Graph builds a small network in Go, compiles it once, and runs it on batches of two sizes.
package main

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

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// xor builds relu(a+b) - 2*relu(a+b-1) as two layers.
func xor() *graph.Graph {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("batch", 2))
	weights := g.Const(tensor.Of([]float32{1, 1, 1, 1}, 2, 2))
	bias := g.Const(tensor.Of([]float32{0, -1}))
	hidden := g.Relu(g.Linear(x, weights, bias))
	g.Output("y", g.MatMul(hidden, g.Const(tensor.Of([]float32{1, -2}))))
	return g
}

func run(ctx context.Context) error {
	model, err := kn.Compile(xor()) // also reports any mistake made in building the graph
	if err != nil {
		return err
	}
	defer model.Close()
	fmt.Println(model.Inputs(), "->", model.Outputs())

	for _, pairs := range [][]float32{{1, 0}, {0, 0, 0, 1, 1, 0, 1, 1}} {
		out, err := model.Run(ctx, kn.Tensors{"x": tensor.Of(pairs, len(pairs)/2, 2)})
		if err != nil {
			return err
		}
		y, err := tensor.Data[float32](out["y"])
		if err != nil {
			return err
		}
		fmt.Println(pairs, "->", y)
	}
	return nil
}
