package passes_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/optimizer"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A sketch is a graph together with random inputs for it.
type sketch struct {
	*graph.Graph
	inputs kn.Tensors
	random *rand.Rand
}

func (s *sketch) draw(dims ...int) *tensor.Tensor {
	data := make([]float32, array.Count(dims))
	for i := range data {
		data[i] = 4*s.random.Float32() - 2
	}
	return tensor.Of(data).Reshape(dims...)
}

func (s *sketch) feed(t *tensor.Tensor, sizes shape.Shape) graph.Value {
	name := string(rune('a' + len(s.inputs)))
	s.inputs[name] = t
	return s.Input(name, t.DType(), sizes)
}

func (s *sketch) given(t *tensor.Tensor) graph.Value { return s.feed(t, shape.FromInts(t.Dims())) }
func (s *sketch) in(dims ...int) graph.Value         { return s.given(s.draw(dims...)) }
func (s *sketch) weight(dims ...int) graph.Value     { return s.Const(s.draw(dims...)) }
func (s *sketch) number(x float64) graph.Value       { return s.Scalar(dtype.F32, x) }

func (s *sketch) times(x graph.Value, c float64) graph.Value { return s.Mul(x, s.Scalar(x.DType(), c)) }
func (s *sketch) plus(x graph.Value, c float64) graph.Value  { return s.Add(x, s.Scalar(x.DType(), c)) }

// A rewrite is a graph and the kernels that it must become on the CPU, such as "conv+add; copy".
type rewrite struct {
	name  string
	build func(s *sketch) graph.Value
	want  string
}

func (r rewrite) sketch() *sketch {
	s := &sketch{graph.New(), kn.Tensors{}, rand.New(rand.NewPCG(1, 2))}
	s.Output("y", r.build(s))
	return s
}

// check tests that each graph keeps its results, and that it becomes what it should.
// A want that starts with "no " lists what must not appear.
func check(t *testing.T, rewrites ...rewrite) {
	for _, r := range rewrites {
		t.Run(r.name, func(t *testing.T) {
			s := r.sketch()
			kntest.TestAll(t, s.Graph, s.inputs, nil)
			m, err := kn.Compile(s.Graph)
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			var names []string
			for _, kernel := range m.Kernels() {
				names = append(names, strings.Fields(kernel)[0])
			}
			got := strings.Join(names, "; ")
			if absent, ok := strings.CutPrefix(r.want, "no "); ok && strings.Contains(got, absent) || !ok && got != r.want {
				t.Errorf("the kernels are %q, want %q", got, r.want)
			}
		})
	}
}

// constants returns the data of each constant that is left after optimising.
func constants(t *testing.T, g *graph.Graph) []*ir.Data {
	t.Helper()
	optimized, err := optimizer.Optimize(g, cpu.New())
	if err != nil {
		t.Fatal(err)
	}
	built, err := (*ir.Draft)(optimized).Graph()
	if err != nil {
		t.Fatal(err)
	}
	var all []*ir.Data
	for _, n := range built.Nodes {
		all = append(all, n.Results[0].Data())
	}
	return slices.DeleteFunc(all, func(d *ir.Data) bool { return d == nil })
}
