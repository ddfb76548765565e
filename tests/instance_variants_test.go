package tests

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

// openVarying returns a model that its runs compile, since "axis" decides a shape. Its file states no type for an output.
// "present" is a cache, unless a run overrides "appends" with false, and then it is just "past".
func openVarying(t *testing.T, options ...kn.Option) *kn.Model {
	m := onnxtest.New(17)
	past, x := m.Input("past", dtype.I32, 2, "past", 3), m.Input("x", dtype.I32, 2, "fresh", 3)
	axis, appends := m.Input("axis", dtype.I64, 1), m.Input("appends", dtype.Bool)
	m.Const(tensor.Scalar(true))
	m.Graph.Initializers[0].Name = appends
	then, otherwise := m.Subgraph(), m.Subgraph()
	then.Output(then.Op("Concat", past, x, onnxtest.Attrs{"axis": 1}))
	otherwise.Output(otherwise.Op("Identity", past))
	named := func(name, op string, operands ...any) string {
		m.Op(op, operands...)
		m.Graph.Nodes[len(m.Graph.Nodes)-1].Outputs[0] = name
		m.Output(name)
		return name
	}
	present := named("present", "If", appends, onnxtest.Attrs{"then_branch": then, "else_branch": otherwise})
	named("y", "Unsqueeze", m.Op("Neg", present), axis)
	named("narrow", "Cast", present, onnxtest.Attrs{"to": dtype.U8})
	named("next axis", "Neg", axis)
	model, err := kn.OpenFS(m.FS(), onnxtest.File, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { model.Close() })
	return model
}

// There are more variants than a model keeps, so an instance also outlives those that laid out its cache.
func TestInstancesPassBetweenVariants(t *testing.T) {
	follow := func(t *testing.T, m *kn.Model, s *kn.Instance, random *rand.Rand) {
		defer s.Close()
		past := tensor.Zeros(dtype.I32, 2, 0, 3)
		for step := range 30 {
			in := kn.Tensors{
				"x": cases.Draw(random, dtype.I32, []int{2, random.IntN(3), 3}), "axis": tensor.Of([]int64{random.Int64N(8) - 4}),
			}
			appends := random.IntN(4) > 0
			if !appends || random.IntN(4) == 0 {
				in["appends"] = tensor.Scalar(appends)
			}
			got, err := s.Run(t.Context(), in)
			in["past"] = past
			want, plainErr := m.Run(t.Context(), in)
			if err := errors.Join(err, plainErr, compare.Tensors(got["y"], want["y"], compare.Tolerance{})); err != nil {
				t.Errorf("step %d: %v", step, err)
				return
			}
			past = want["present"]
			rows := max(past.Dims()[1]-random.IntN(2), 0)
			if err := s.Truncate(rows); (err == nil) != appends {
				t.Errorf("step %d, given %v, is cut back with %v", step, in["appends"], err)
			} else if err == nil {
				past = past.Slice(1, 0, rows, 1)
			}
		}
	}
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := openVarying(t, kn.WithBackend(b))
		var instances sync.WaitGroup
		for seed := range uint64(3) {
			s := newInstance(t, m)
			instances.Go(func() { follow(t, m, s, rand.New(rand.NewPCG(seed, 1))) })
		}
		instances.Wait()
	})
}

func TestWhatAModelWithVariantsCannotCarry(t *testing.T) {
	m := openVarying(t)
	for words, link := range map[string]kn.Link{
		`"narrow" is u8`:                 kn.Carry("narrow", "past"),
		`"y" is i32[1,2,`:                kn.Carry("y", "past"),
		`depends on the value of "axis"`: kn.Carry("next axis", "axis"),
		`"appends" has a default`:        kn.Carry("y", "appends"),
	} {
		s, err := m.NewInstance(link)
		if err == nil {
			x := tensor.Zeros(dtype.I32, 2, 1, 3)
			_, err = s.Run(t.Context(), kn.Tensors{"past": x, "x": x, "axis": tensor.Of([]int64{0})})
		}
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
