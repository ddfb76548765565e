package tests

import (
	"fmt"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A long sum of sizes has no single form, so nothing may rely on adding its parts in another order.
func TestConcatOfManyPartsWithSizesOfTheirOwn(t *testing.T) {
	const count, group = 150, 50
	g, inputs := graph.New(), kn.Tensors{}
	var parts, groups []graph.Value
	var joined []float32
	for i := range count {
		name, values := fmt.Sprint("x", i), []float32{float32(i), 0.5}[:i%3]
		inputs[name], joined = tensor.Of(values), append(joined, values...)
		if parts = append(parts, g.Input(name, dtype.F32, shape.Of(name))); len(parts)%group == 0 {
			groups = append(groups, g.Concat(0, parts[len(parts)-group:]...))
		}
	}
	flat, nested := g.Concat(0, parts...), g.Concat(0, groups...)
	g.Output("same", g.Max(flat, nested))
	g.Output("slope", autodiff.Grad(g, g.ReduceSum(g.Mul(flat, nested)), parts[count-1])[0])
	kntest.TestAll(t, g, inputs, kn.Tensors{"same": tensor.Of(joined), "slope": tensor.Of([]float32{2 * (count - 1), 1})})
}
