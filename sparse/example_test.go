package sparse_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

func ExampleMatrix_MatMul() {
	// 2 0 3
	// 0 4 0
	g := graph.New()
	rows, columns := g.Const(tensor.Of([]int32{0, 0, 1})), g.Const(tensor.Of([]int32{0, 2, 1}))
	matrix := sparse.NewCOO(g, shape.Of(2, 3), rows, columns, g.Const(tensor.Of([]float32{2, 3, 4})))
	g.Output("y", matrix.MatMul(g.Input("x", dtype.F32, shape.Of(3))))

	model, err := kn.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), kn.Tensors{"x": tensor.Of([]float32{1, 10, 100})})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["y"]))
	// Output: [302 40] <nil>
}
