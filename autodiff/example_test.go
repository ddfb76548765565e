package autodiff_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func ExampleGrad() {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	slope := autodiff.Grad(g, g.ReduceSum(g.Mul(g.Mul(x, x), x)), x)[0]
	g.Output("slope", slope)
	g.Output("curvature", autodiff.Grad(g, g.ReduceSum(slope), x)[0])

	m, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(context.Background(), kn.Tensors{"x": tensor.Of([]float32{1, 2, 3})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["slope"]))
	fmt.Println(tensor.Data[float32](out["curvature"]))
	// Output:
	// [3 12 27] <nil>
	// [6 12 18] <nil>
}
