package kn_test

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

func Example() {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("batch", 2))
	w := g.Const(tensor.Of([]float32{1, 0, -1, 0, 1, 1}, 2, 3))
	g.Output("y", g.Softmax(g.Relu(g.MatMul(x, w)), -1))

	m, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	out, err := m.Run(context.Background(), kn.Tensors{"x": tensor.Of([]float32{1, 2}, 1, 2)})
	if err != nil {
		log.Fatal(err)
	}
	y, err := tensor.Data[float32](out["y"])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", y)
	// Output: [0.212 0.576 0.212]
}
