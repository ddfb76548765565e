package ref_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// In float32, the 1 would be lost beside 2^30.
func TestSumsAreMadeInFloat64(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of(1, 1, 3))
	ones := g.Broadcast(g.Scalar(dtype.F32, 1), x.Shape())
	g.Output("y", g.Concat(0,
		g.ReduceKeeping(graph.ReduceSum, x), g.MatMul(x, g.Transpose(ones)), g.Conv(x, ones, graph.ConvOptions{}),
		g.Slice(g.CumSum(x, 2), 2, 2, 3, 1), g.AveragePool(x, graph.PoolOptions{Kernel: []int{3}})))
	m, err := kn.Compile(g, kn.WithBackend(ref.New()), kn.WithoutOptimization())
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Of([]float32{1 << 30, 1, -1 << 30}, 1, 1, 3)})
	if got, _ := tensor.Data[float32](out["y"]); err != nil || !slices.Equal(got, []float32{1, 1, 1, 1, 1.0 / 3}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func ExampleNew() {
	g := graph.New()
	g.Output("y", g.Mod(g.Input("x", dtype.I32, shape.Of("n")), g.Scalar(dtype.I32, 3)))

	m, err := kn.Compile(g, kn.WithBackend(ref.New()), kn.WithoutOptimization())
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(context.Background(), kn.Tensors{"x": tensor.Of([]int32{-4, 4})})
	fmt.Println(out["y"], err)
	// Output: i32[2] [2 1] <nil>
}
