package cpu_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestNarrowGroups(t *testing.T) {
	for _, c := range []struct{ width, groups, side, stride, padding int }{
		{4, 2, 7, 1, 1}, {4, 3, 5, 1, 1}, {8, 3, 9, 2, 1}, {16, 2, 6, 1, 4}, {8, 5, 60, 1, 1},
	} {
		for _, weight := range []float32{0.5, float32(math.Inf(1))} {
			t.Run(fmt.Sprint(c, weight), func(t *testing.T) {
				d, g, channels := newDrawer(), graph.New(), c.width*c.groups
				image, filters := d.floats(2, channels, c.side, c.side+1), d.floats(channels, c.width, 3, 3)
				pixels, _ := tensor.Data[float32](image)
				weights, _ := tensor.Data[float32](filters)
				pixels[c.side+2], weights[len(weights)-1] = float32(math.NaN()), weight // which must stay within their groups
				x := g.Input("x", dtype.F32, shape.Of("n", channels, "h", "w"))
				options := graph.ConvOptions{
					Groups: c.groups, Strides: []int{c.stride, c.stride}, Padding: []int{c.padding, c.padding}, Bias: g.Const(d.floats(channels)),
				}
				y := g.Relu(g.Conv(x, g.Const(filters), options))
				if c.side > 50 { // so that they run in bands
					y = g.Conv(y, g.Const(d.floats(3, channels, 1, 1)), graph.ConvOptions{})
				}
				g.Output("y", y)
				testAll(t, g, kn.Tensors{"x": image})
			})
		}
	}
}
