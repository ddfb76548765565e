package cpu_test

import (
	"fmt"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
)

// The loops around a product cut its columns by the tile of the instruction set, so these sizes follow that too:
// several panels of one tile, a tile and a little, and more than two tiles.
func TestColumnsAroundTheTile(t *testing.T) {
	set, err := simd.Select()
	if err != nil {
		t.Fatal(err)
	}
	tile := set.Product(dtype.F32).Geometry
	for _, cols := range []int{tile.Cols - 8, tile.Cols + 8, 2*tile.Cols + tile.Panel + 8} {
		for _, stored := range []dtype.Type{dtype.F32, dtype.F16} {
			t.Run(fmt.Sprint(cols, stored), func(t *testing.T) {
				d, g, inputs := newDrawer(), graph.New(), kn.Tensors{}
				input := func(dims ...int) graph.Value {
					name := fmt.Sprint("x", len(inputs))
					inputs[name] = d.floats(dims...)
					return g.Input(name, dtype.F32, shape.FromInts(dims))
				}
				weights := func(dims ...int) graph.Value { return g.Cast(g.Const(d.floats(dims...).Cast(stored)), dtype.F32) }
				for _, size := range [][2]int{{1, 150}, {tile.Rows, 150}, {tile.Rows + 1, 9}} {
					rows, depth := size[0], size[1]
					sum := g.Add(g.MatMul(input(rows, depth), weights(depth, cols)), weights(cols))
					g.Output(fmt.Sprint(rows, " rows"), g.Relu(g.Add(sum, input(rows, cols))))
				}
				g.Output("attention", g.Attention(input(1, 1, 13, 5), input(1, 1, cols, 5), input(1, 1, cols, cols), graph.AttentionOptions{}))
				g.Output("grouped", g.Conv(input(1, 6, 3, 4), weights(2*cols, 3, 1, 2), graph.ConvOptions{Groups: 2}))
				conv := g.Conv(input(1, 24, 10, 10), weights(cols, 24, 3, 3), graph.ConvOptions{Bias: weights(cols)})
				g.Output("winograd", g.Add(conv, input(1, cols, 8, 8)))
				// The sums are near 5, and Winograd's transforms cost a decimal digit.
				testAll(t, g, inputs, kntest.WithTolerance(1e-4, 1e-4))
			})
		}
	}
}
