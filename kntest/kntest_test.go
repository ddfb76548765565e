package kntest_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A recorder keeps the failures that would have gone to a test.
type recorder struct {
	testing.TB
	reports []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.reports = append(r.reports, fmt.Sprintf(format, args...))
}

// expect checks the number of reports, and that each holds all the phrases.
func (r *recorder) expect(t *testing.T, count int, phrases ...string) {
	t.Helper()
	if len(r.reports) != count {
		t.Fatalf("got %d reports, want %d: %q", len(r.reports), count, r.reports)
	}
	for _, report := range r.reports {
		for _, phrase := range phrases {
			if !strings.Contains(report, phrase) {
				t.Errorf("%q is not in the report:\n%s", phrase, report)
			}
		}
	}
}

// A planted engine is ref with a fault: in the graph that it runs, or around each run.
type planted struct {
	backend.Engine
	rewrite func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value
	run     func(m *plantedModel, inputs, outputs [][]byte) error
}

func (p planted) option() kntest.Option {
	p.Engine = eval.Engine{Optimizes: true}
	return kntest.WithBackends(backend.New[kn.Backend](p))
}

func (planted) Name() string { return "planted" }

func (p planted) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	program, err := p.Engine.Prepare(ir.Rewrite(ir.Inline(g, ir.KeepNone), p.rewrite), owner)
	return &plantedModel{Program: program, run: p.run}, err
}

type plantedModel struct {
	backend.Program
	backend.Bound
	run  func(m *plantedModel, inputs, outputs [][]byte) error
	kept []byte
}

func (m *plantedModel) Bind(sizes *ir.Sizes) (_ backend.Bound, err error) {
	m.Bound, err = m.Program.Bind(sizes)
	return m, err
}

func (m *plantedModel) Run(_ context.Context, _ *backend.Workspace, in, out []backend.Buffer) error {
	inputs, outputs := convert(in, backend.Buffer.Bytes), convert(out, backend.Buffer.Bytes)
	if isProbe := len(outputs) == 1; m.run == nil || isProbe {
		return m.honestRun(inputs, outputs)
	}
	return m.run(m, inputs, outputs)
}

func convert[T, U any](items []T, f func(T) U) (converted []U) {
	for _, item := range items {
		converted = append(converted, f(item))
	}
	return converted
}

func (m *plantedModel) honestRun(inputs, outputs [][]byte) error {
	return m.Bound.Run(context.Background(), backend.NewWorkspace(), convert(inputs, backend.OnHost), convert(outputs, backend.OnHost))
}

func chain() (*graph.Graph, kn.Tensors) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("batch", 3))
	g.Output("sound", g.Neg(x))
	g.Output("y", g.Relu(g.Add(g.Tanh(x), g.Neg(g.Abs(g.Floor(g.Mul(x, x)))))))
	return g, kn.Tensors{"x": tensor.Of([]float32{0, 1, 2, 0.5, -1, -2}, 2, 3)}
}

func TestSoundBackendsPass(t *testing.T) {
	g, in := chain()
	want := kn.Tensors{"y": tensor.Of([]float32{0, 0, 0, 0.462117, 0, 0}, 2, 3)}
	kntest.TestAll(t, g, in, want, planted{}.option(), nil)
}

func TestNamesTheFirstWrongNode(t *testing.T) {
	ceilForFloor := planted{rewrite: func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		if op, ok := old.Op.(ir.Unary); ok && op.Op == elem.Floor {
			return []*ir.Value{r.Unary(elem.Ceil, args[0])}
		}
		return nil
	}}
	g, in := chain()
	r := &recorder{TB: t}
	kntest.TestAll(r, g, in, nil, ceilForFloor.option())
	r.expect(t, 2, "planted, ", `output "y"`, "at [1 0], is 0 but should be 0.462", `input "x" is 0.5 there`,
		"the first node that diverges is", "= floor", "kntest_test.go:")
	if !strings.Contains(r.reports[0], "not optimised") || strings.Contains(r.reports[1], "not optimised") {
		t.Errorf("the reports do not say which run was optimised: %q", r.reports)
	}
}

func TestCatchesMisbehaviour(t *testing.T) {
	for name, c := range map[string]struct {
		run    func(m *plantedModel, inputs, outputs [][]byte) error
		report string
	}{
		"writes an input": {func(m *plantedModel, inputs, outputs [][]byte) error {
			defer clear(inputs[0])
			return m.honestRun(inputs, outputs)
		}, `input "x", or the memory beside it, was written`},
		"skips a zero": {func(m *plantedModel, inputs, outputs [][]byte) error {
			y := elem.As[float32](outputs[1])
			defer func(before float32) { y[5] = before }(y[5])
			return m.honestRun(inputs, outputs)
		}, "left unwritten"},
		"overruns an output": {func(m *plantedModel, inputs, outputs [][]byte) error {
			if y := outputs[1]; y[0] != 0 { // only where TestAll has put its own pattern, and so a margin
				unsafe.Slice(&y[0], len(y)+1)[len(y)] = 0
			}
			return m.honestRun(inputs, outputs)
		}, `beside output "y"`},
		"keeps its first input": {func(m *plantedModel, inputs, outputs [][]byte) error {
			if m.kept == nil {
				m.kept = slices.Clone(inputs[0])
			}
			return m.honestRun([][]byte{m.kept}, outputs)
		}, "depends on the previous run"},
		"scales stale memory by zero": {func(m *plantedModel, inputs, outputs [][]byte) error {
			err := m.honestRun(inputs, outputs)
			for i, stale := range elem.As[float32](m.kept) {
				elem.As[float32](outputs[1])[i] += 0 * stale
			}
			m.kept = slices.Clone(outputs[1])
			return err
		}, "depends on the previous run"},
		"fails": {func(*plantedModel, [][]byte, [][]byte) error { return errors.New("on fire") }, "on fire"},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := chain()
			r := &recorder{TB: t}
			kntest.TestAll(r, g, in, nil, planted{run: c.run}.option())
			r.expect(t, 2, "planted, ", c.report)
			if x, _ := tensor.Data[float32](in["x"]); x[1] != 1 {
				t.Errorf("the caller's input changed to %v", x)
			}
		})
	}
}

func TestTolerance(t *testing.T) {
	g, in := chain()
	want := kn.Tensors{"y": tensor.Of([]float32{0, 0, 0, 0.4625, 0, 0}, 2, 3)}
	kntest.TestAll(t, g, in, want, kntest.WithTolerance(1e-3, 0))
	kntest.TestAll(t, g, in, want, kntest.WithTolerance(0, 5e-4))
	r := &recorder{TB: t}
	kntest.TestAll(r, g, in, want, planted{}.option(), planted{}.option())
	r.expect(t, 8, "should be 0.4625", "the wanted value is wrong")
	if !strings.HasPrefix(r.reports[7], "planted #2, optimised") {
		t.Errorf("backends of one name are not told apart: %q", r.reports[7])
	}
}

func TestMisuseIsReported(t *testing.T) {
	g, in := chain()
	for report, c := range map[string]struct {
		graph    *graph.Graph
		in, want kn.Tensors
	}{
		"the graph is nil":      {nil, in, nil},
		`"x" is missing`:        {g, nil, nil},
		"nil or was never made": {g, kn.Tensors{"x": nil}, nil},
		"typo":                  {g, in, kn.Tensors{"typo": in["x"]}},
		"f32[3,2]":              {g, in, kn.Tensors{"y": in["x"].Reshape(3, 2)}},
		`wanted output "y"`:     {g, in, kn.Tensors{"y": nil}},
	} {
		r := &recorder{TB: t}
		kntest.TestAll(r, c.graph, c.in, c.want)
		r.expect(t, 1, report)
	}
}

func TestHardValuesExposeLookalikes(t *testing.T) {
	r := &recorder{TB: t}
	naiveSoftplus := func(g *graph.Graph, x graph.Value) graph.Value {
		return g.Log(g.Add(g.Exp(x), g.Scalar(dtype.F32, 1)))
	}
	kntest.TestUnary(r, naiveSoftplus, func(x float32) float32 {
		return max(x, 0) + float32(math.Log1p(math.Exp(-math.Abs(float64(x)))))
	})
	r.expect(t, 4, "is +Inf but should be 100", `input "x" is 100 there`)

	r = &recorder{TB: t}
	kntest.TestBinary(r, (*graph.Graph).Less, func(x, y int64) bool { return x-y < 0 })
	r.expect(t, 4, `input "y" is`)

	r = &recorder{TB: t}
	kntest.TestBinary(r, (*graph.Graph).Less, func(x, y float64) bool { return x < y || math.IsNaN(y) })
	r.expect(t, 4, `input "y" is NaN there`)
}
