package importer_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/guard"
	"github.com/kn/kn/internal/onnxpb"
	"github.com/kn/kn/runtime/ref"
)

// damage changes one thing about a model of one node, whose inputs are all weights.
func damage(r *rand.Rand, g *onnxpb.Graph) {
	number := func() int64 {
		return []int64{-3, -2, -1, 0, 0, 1, 2, 3, 5, 1 << 61, math.MaxInt64, math.MinInt64}[r.IntN(12)]
	}
	n := g.Nodes[0]
	switch kind := r.IntN(8); {
	case kind == 0 && len(n.Inputs) > 0:
		n.Inputs[r.IntN(len(n.Inputs))] = append(slices.Clone(n.Inputs), "")[r.IntN(len(n.Inputs)+1)]
	case kind == 1:
		n.Outputs = append(n.Outputs, "spare")[:1+r.IntN(len(n.Outputs)+1)]
	case kind < 4 && len(n.Attributes) > 0:
		a := n.Attributes[r.IntN(len(n.Attributes))]
		a.Int, a.Float = number(), float32(number())
		if a.Ints = append(a.Ints, 1)[:r.IntN(len(a.Ints)+2)]; len(a.Ints) > 0 {
			a.Ints[r.IntN(len(a.Ints))] = number()
		}
	case len(g.Initializers) > 0:
		i := r.IntN(len(g.Initializers))
		t, dims := g.Initializers[i].DType, slices.Clone(g.Initializers[i].Dims)
		switch r.IntN(5) {
		case 0:
			// Not u16 or u32, whose -1 is a size that is huge but can be allocated.
			t = []dtype.Type{dtype.Bool, dtype.U8, dtype.I32, dtype.I64, dtype.U64, dtype.F16, dtype.F64}[r.IntN(7)]
		case 1:
			dims = append(dims, 1)[:r.IntN(len(dims)+2)]
		case 2:
			if len(dims) > 0 {
				dims[r.IntN(len(dims))] = r.IntN(3)
			}
		}
		values := make([]int64, array.Count(dims))
		for j := range values {
			values[j] = number()
		}
		a, _ := array.Of(values, dims...).Cast(t)
		g.Initializers[i] = onnxpb.Hold(g.Initializers[i].Name, a)
	}
}

// withInputsAsWeights returns the model of a case, with its first data set built in.
func withInputsAsWeights(t *testing.T, c cases.Case) *onnxpb.Model {
	data := must(os.ReadFile(c.Model()))(t)
	m := must(onnxpb.ReadModel(bytes.NewReader(data), int64(len(data)), guard.Limits{}))(t)
	var names []string
	for _, in := range m.Graph.Inputs {
		names = append(names, in.Name)
	}
	inputs := must(cases.ReadInputs(c.DataSet(0), names))(t)
	for _, name := range names {
		a := must((*array.Handle)(inputs[name]).Unwrap())(t)
		m.Graph.Initializers = append(m.Graph.Initializers, onnxpb.Hold(name, a))
	}
	return m
}

// TestDamagedNodesNeverPanic starts from the suite, because that has a valid use of every operator and attribute.
func TestDamagedNodesNeverPanic(t *testing.T) {
	const variants, largest = 4, 4096
	r, refused, accepted := rand.New(rand.NewPCG(1, 2)), 0, 0
	for _, c := range suiteCases(t, nodeCases, "node") {
		if strings.Contains(c.Name(), "expanded") || strings.Contains(c.Name(), "loop") { // a loop may be made endless
			continue
		}
		for range variants {
			m := withInputsAsWeights(t, c)
			if slices.ContainsFunc(m.Graph.Initializers, func(w *onnxpb.Tensor) bool { return w.Held.Len() > largest }) {
				break
			}
			for range 1 + r.IntN(2) {
				damage(r, m.Graph)
			}
			if openAndRun(t, c.Name(), m) != nil {
				refused++
			} else {
				accepted++
			}
		}
	}
	if refused < nodeCases/2 || accepted < nodeCases/2 {
		t.Errorf("%d models were refused and %d ran: the damage is too heavy or too light", refused, accepted)
	}
}

func openAndRun(t *testing.T, name string, m *onnxpb.Model) error {
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("%s panics: %v\n%s", name, r, debug.Stack())
		}
	}()
	model, err := kn.OpenFS(fstest.MapFS{name: {Data: m.Encode()}}, name, kn.WithBackend(ref.New()))
	if err != nil {
		return err
	}
	defer model.Close()
	_, err = model.Run(t.Context(), nil)
	return err
}
