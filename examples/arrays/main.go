// Arrays runs a model on the caller's own slice: first on all of it in place, and then on one column.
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
	g := graph.New()
	x := g.Input("x", dtype.I32, shape.Of("rows", "cols"))
	g.Output("y", g.Mul(x, x))
	square, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer square.Close()

	data := []int32{1, 2, 3, 4, 5, 6}
	matrix := tensor.Of(data, 2, 3)
	for _, view := range []*tensor.Tensor{matrix, matrix.Slice(1, 1, 2, 1)} {
		if err := square.RunInto(context.Background(), kn.Tensors{"x": view}, kn.Tensors{"y": view}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(data)
	}
}
