package importer_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/onnx"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(-float64(x)))) }

func tanh(x float32) float32 { return float32(math.Tanh(float64(x))) }

// A unit is a layer with one input and one hidden value. Each list has an entry for each gate.
type unit struct{ w, r, inputBias, stateBias f32 }

func (u unit) gate(i int, x, h float32) float32 {
	return u.w[i]*x + u.r[i]*h + u.inputBias[i] + u.stateBias[i]
}

func TestRecurrentLayers(t *testing.T) {
	for _, c := range []struct {
		op      string
		gates   int
		options attrs
		step    func(u unit, x, h, cell float32) (float32, float32)
	}{
		{"RNN", 1, attrs{}, func(u unit, x, h, _ float32) (float32, float32) { return tanh(u.gate(0, x, h)), 0 }},
		{"RNN", 1, attrs{"clip": 0.3, "activations": []string{"LeakyRelu", "leakyrelu"},
			"activation_alpha": []float64{2, 2}},
			func(u unit, x, h, _ float32) (float32, float32) {
				g := min(max(u.gate(0, x, h), -0.3), 0.3)
				return min(g, 2*g), 0
			}},
		{"GRU", 3, attrs{}, func(u unit, x, h, _ float32) (float32, float32) {
			z, r := sigmoid(u.gate(0, x, h)), sigmoid(u.gate(1, x, h))
			return (1-z)*tanh(u.gate(2, x, r*h)) + z*h, 0
		}},
		{"GRU", 3, attrs{"linear_before_reset": 1}, func(u unit, x, h, _ float32) (float32, float32) {
			z, r := sigmoid(u.gate(0, x, h)), sigmoid(u.gate(1, x, h))
			return (1-z)*tanh(u.w[2]*x+u.inputBias[2]+r*(u.r[2]*h+u.stateBias[2])) + z*h, 0
		}},
		{"LSTM", 4, attrs{}, func(u unit, x, h, cell float32) (float32, float32) {
			cell = sigmoid(u.gate(2, x, h))*cell + sigmoid(u.gate(0, x, h))*tanh(u.gate(3, x, h))
			return sigmoid(u.gate(1, x, h)) * tanh(cell), cell
		}},
	} {
		for _, steps := range []int{1, 3} {
			const batch, directions = 2, 2
			g, lengths := c.gates, i32{int32(steps), int32(steps - 1)}
			x, first := noise(1, steps*batch), noise(2, directions*batch)
			w, r, biases := noise(3, directions*g), noise(4, directions*g), noise(5, directions*2*g)
			all, last := make(f32, steps*directions*batch), make(f32, directions*batch)
			for i := range last {
				d, sample := i/batch, i%batch
				u, h, cell := unit{w[d*g:], r[d*g:], biases[2*d*g:], biases[(2*d+1)*g:]}, first[i], float32(0)
				for step := range int(lengths[sample]) {
					time := []int{step, int(lengths[sample]) - 1 - step}[d]
					h, cell = c.step(u, x[time*batch+sample], h, cell)
					all[time*len(last)+i] = h
				}
				last[i] = h
			}
			check(t, fmt.Sprint(c.op, c.options, steps), 14, func(f *fixture) {
				y := f.Ops(c.op, 2, f.feed(x.in(steps, batch, 1)), w.in(directions, g, 1), r.in(directions, g, 1),
					biases.in(directions, 2*g), f.feed(lengths.in()), f.feed(first.in(directions, batch, 1)),
					c.options, attrs{"direction": "bidirectional"})
				f.want(y[0], all.in(steps, directions, batch, 1))
				f.want(y[1], last.in(directions, batch, 1))
			})
		}
	}
}

// A layer that is given its lengths is always a loop, so it judges the one that is not.
func TestUsualCellsAgreeWithLoops(t *testing.T) {
	for op, gates := range map[string]int{"RNN": 1, "GRU": 3, "LSTM": 4} {
		for _, size := range [][3]int{{5, 1, 16}, {3, 29, 5}, {2, 7, 64}, {2, 2, 65}, {0, 2, 4}} {
			steps, batch, hidden := size[0], size[1], size[2]
			layer := func(f *fixture, lengths any) []string {
				small := func(seed uint64, dims ...int) *tensor.Tensor {
					values := noise(seed, array.Count(dims))
					for i := range values {
						values[i] /= 4
					}
					return values.in(dims...)
				}
				args := []any{
					f.feed(rough(1, batch > 2, steps, batch, 3)), small(2, 2, gates*hidden, 3), small(3, 2, gates*hidden, hidden),
					small(4, 2, 2*gates*hidden), lengths, f.feed(small(5, 2, batch, hidden)), attrs{"direction": "bidirectional"},
				}
				switch op {
				case "GRU":
					return f.Ops(op, 2, append(args, attrs{"linear_before_reset": 1})...)
				case "LSTM":
					return f.Ops(op, 3, slices.Insert(args, 6, any(small(6, 2, batch, hidden)))...)
				}
				return f.Ops(op, 2, args...)
			}
			looped := newFixture(22, false)
			outputs := layer(looped, i32(slices.Repeat([]int32{int32(steps)}, batch)).in())
			looped.Output(outputs...)
			model := must(kn.OpenBytes(looped.Encode(), kn.WithBackend(ref.New())))(t)
			want := must(model.Run(t.Context(), looped.inputs))(t)
			model.Close()
			check(t, fmt.Sprint(op, size), 22, func(f *fixture) {
				for i, y := range layer(f, "") {
					f.want(y, want[outputs[i]])
				}
			})
		}
	}
}

func TestARecurrentLayerWithinABranchOfALoop(t *testing.T) {
	f := newFixture(22, true)
	f.Output(f.Op("RNN", f.feed(rough(1, false, 3, 2, 4)), rough(2, false, 1, 2, 4), rough(3, false, 1, 2, 2)))
	layer := must(onnx.ImportFS(f.FS(), onnxtest.File))(t)
	g := graph.New()
	x, c := g.Input("x", dtype.F32, shape.Of(3, 2, 4)), g.Input("c", dtype.Bool, nil)
	twice := g.Loop(shape.Fixed(2), nil, func(graph.Value, []graph.Value) []graph.Value {
		return g.If(c, func() []graph.Value { return g.Call(layer, x) }, func() []graph.Value { return g.Call(layer, g.Neg(x)) })
	})
	g.Output("y", twice[0])
	kntest.TestAll(t, g, kn.Tensors{"x": rough(1, false, 3, 2, 4), "c": tensor.Scalar(false)}, nil)
}
