package tests

import (
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
)

// A branch makes such a value again for itself, from a symbol that neither the branch nor the value's shape mentions.
func TestABranchReadsAValueMadeFromOtherSizes(t *testing.T) {
	e := newExample(0)
	x := e.input(vector(1, 2, 3, 4).f32(), "n")
	grid := e.Reshape(e.Iota(dtype.F32, shape.Symbol("n")), shape.Of(2, 2))
	y := e.If(e.Greater(e.ReduceSum(x), e.Scalar(dtype.F32, 0)),
		func() []graph.Value { return []graph.Value{e.Neg(grid)} },
		func() []graph.Value { return []graph.Value{grid} })
	e.expect(y[0], vector(0, -1, -2, -3).shaped(2, 2).f32())
	e.check(t, exactly)
}
