package cpu_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestOverlapAdd(t *testing.T) {
	type options = graph.ConvTransposeOptions
	for _, c := range []struct {
		x, filters []int
		constant   bool
		options
	}{
		{[]int{2, 4, 5, 6}, []int{4, 3, 3, 3}, true, options{Strides: []int{2, 2}, Padding: []int{1, 1}, OutputPadding: []int{1, 1}}},
		{[]int{1, 4, 3, 4, 5}, []int{4, 2, 3, 2, 5}, true, options{Strides: []int{2, 3, 2}, Groups: 2}},
		{[]int{2, 2, 900}, []int{2, 3, 7}, true, options{Strides: []int{3}, Padding: []int{4}}}, // a line of several pieces
		{[]int{1, 2, 4, 900}, []int{2, 3, 2, 4}, false, options{Strides: []int{1, 2}, Dilations: []int{2, 3}}},
		{[]int{1, 3, 4, 1}, []int{3, 1, 3, 1}, false, options{Strides: []int{2, 3}, OutputPadding: []int{1, 2}}},
		// These add runs.
		{[]int{2, 3, 3, 200}, []int{3, 16, 3, 3}, false, options{Strides: []int{2, 2}, Padding: []int{1, 2}}},
		{[]int{1, 2, 3, 70}, []int{2, 65, 3, 2}, false, options{Strides: []int{1, 3}, OutputPadding: []int{0, 2}}},
		{[]int{1, 2, 70}, []int{2, 1, 131}, false, options{Strides: []int{9}, Padding: []int{20}}},
	} {
		for _, stored := range []dtype.Type{dtype.F32, dtype.F16} {
			t.Run(fmt.Sprint(c, stored), func(t *testing.T) {
				d, g := newDrawer(), graph.New()
				x, weights := d.floats(c.x...), d.floats(c.filters...)
				ir.Must(tensor.Data[float32](x))[x.Len()/2] = float32(math.NaN())
				inputs := kn.Tensors{"x": x.Cast(stored)}
				filters := g.Const(weights.Cast(stored))
				if !c.constant {
					ir.Must(tensor.Data[float32](weights))[0] = float32(math.Inf(1))
					inputs["w"], filters = weights.Cast(stored), g.Input("w", stored, shape.FromInts(c.filters))
				}
				sizes := shape.FromInts(c.x)
				sizes[len(sizes)-1] = shape.Of("width")[0]
				g.Output("y", g.ConvTranspose(g.Input("x", stored, sizes), filters, c.options))
				testAll(t, g, inputs)
				if table := kernelsRun(t, g, inputs); !strings.Contains(table, "overlap_add") {
					t.Errorf("no overlap_add in\n%s", table)
				}
			})
		}
	}
}

func TestOverlapAddOfNothing(t *testing.T) {
	for _, c := range [][3]int{{0, 2, 3}, {1, 0, 3}, {1, 2, 0}} {
		d, g := newDrawer(), graph.New()
		inputs := kn.Tensors{"x": d.floats(c[0], c[1], 4), "w": d.floats(c[1], c[2], 3)}
		x, filters := g.Input("x", dtype.F32, shape.Of("n", c[1], 4)), g.Input("w", dtype.F32, shape.Of(c[1], c[2], 3))
		g.Output("y", g.ConvTranspose(x, filters, graph.ConvTransposeOptions{Strides: []int{2}}))
		testAll(t, g, inputs)
	}
}
