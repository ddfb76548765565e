package kntest_test

import (
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestGradientsReports(t *testing.T) {
	check := func(build func(g *graph.Graph, x graph.Value) graph.Value, x *tensor.Tensor) *recorder {
		r, g := &recorder{TB: t}, graph.New()
		g.Output("y", build(g, g.Input("x", dtype.F32, shape.Of("n"))))
		kntest.TestGradients(r, g, kn.Tensors{"x": x})
		if len(g.Outputs()) != 1 {
			t.Errorf("the graph was changed:\n%v", g)
		}
		return r
	}
	x := tensor.Of([]float32{-1, 2, 3})
	check((*graph.Graph).Sin, x).expect(t, 0)
	check((*graph.Graph).Log, x).expect(t, 1, `input "x"`, "not finite")
	check((*graph.Graph).Sin, x.Reshape(1, 3)).expect(t, 1, `"x"`)
	check((*graph.Graph).Sin, nil).expect(t, 1, `"x"`)

	// The value is right and the gradient goes to the wrong places, which a plain sum of the outputs would not show.
	check(func(g *graph.Graph, x graph.Value) graph.Value {
		flipped := g.Flip(x, 0)
		return g.Add(flipped, autodiff.StopGradient(g, g.Sub(x, flipped)))
	}, x).expect(t, 4, `output "gradient of x"`)
}
