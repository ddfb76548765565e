package crosscheck_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/crosscheck"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/cmd/kncli/internal/sample/sampletest"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/testing/divergetest"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/tensor"
)

// named adds a node with a name.
func named(m *onnxtest.Model, name, op string, operands ...any) string {
	result := m.Op(op, operands...)
	m.Graph.Nodes[len(m.Graph.Nodes)-1].Name = name
	return result
}

func weights(seed uint64) *tensor.Tensor {
	return cases.Draw(rand.New(rand.NewPCG(seed, 0)), dtype.F32, []int{16, 16})
}

// network has a side branch, a loop, and a mask whose huge values are added just before a softmax.
func network() *onnxtest.Model {
	m := onnxtest.New(17)
	x := m.Input("x", dtype.F32, "batch", 16)
	h := named(m, "squash", "Tanh", named(m, "first", "Gemm", x, weights(1), m.Op("Slice", weights(2), []int{0}, []int{1})))
	h = named(m, "join", "Add", m.Op("Identity", h), named(m, "side", "Sin", x))
	body := m.Subgraph()
	body.Input("i", dtype.I64)
	body.Output(body.Input("go", dtype.Bool), body.Op("Cos", body.Input("state", dtype.F32, "batch", 16)))
	h = named(m, "scores", "MatMul", named(m, "repeat", "Loop", 2, "", h, onnxtest.Attrs{"body": body}), weights(3))
	mask := make([]float64, 16)
	mask[3] = -1e9
	h = m.Op("Relu", m.Op("Neg", m.Op("Neg", named(m, "soft", "Softmax", m.Op("Identity", named(m, "mask", "Add", h, mask))))))
	return m.Output(m.Op("Abs", x), h)
}

func begin(t *testing.T, m *onnxtest.Model, request sample.Request) *crosscheck.Trial {
	t.Helper()
	request.Ample = true
	trial, err := crosscheck.NewTrial(t.Context(), sampletest.Open(t, m, request), 0)
	if err != nil {
		t.Fatal(err)
	}
	return trial
}

func TestSoundBackendsPass(t *testing.T) {
	trial := begin(t, network(), sample.Request{})
	for _, optimized := range []bool{false, true} {
		allowance, err := trial.Compare(diverge.Target{Backend: cpu.New(), Optimized: optimized}, nil)
		if allowance != nil || err != nil {
			t.Errorf("got %v, %v", allowance, err)
		}
	}
}

func TestNamesTheFaultyNode(t *testing.T) {
	trial := begin(t, network(), sample.Request{})
	for _, c := range []struct{ source, op, want string }{
		{"first", "matmul", "first"}, {"squash", "tanh", "squash"}, {"side", "sin", "side"}, {"join", "add", "join"},
		{"Cos", "cos", "repeat"}, {"scores", "matmul", "scores"}, {"soft", "div", "soft"},
	} {
		for _, optimized := range []bool{false, true} {
			on := diverge.Target{Backend: divergetest.Scaling(c.op, c.source, 1.01), Optimized: optimized}
			_, failure := trial.Compare(on, nil)
			if failure == nil {
				t.Fatalf("%v passes with a fault in %s", on, c.source)
			}
			culprit, err := trial.Locate(on, failure)
			if err != nil || culprit.Node.Name != c.want || culprit.Value != culprit.Node.Outputs[0] {
				t.Errorf("%v with a fault in %s: got %v (%v), want %s", on, c.source, culprit, err, c.want)
			}
		}
	}
}

func TestNamesTheNodeThatFails(t *testing.T) {
	trial := begin(t, network(), sample.Request{})
	on := diverge.Target{Backend: divergetest.Planted(func(_ *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		if ir.Name(old.Op) == "sin" {
			ir.Failf("no kernel")
		}
		return nil
	})}
	_, failure := trial.Compare(on, nil)
	if culprit, err := trial.Locate(on, failure); err != nil || culprit.Node.Name != "side" {
		t.Errorf("%v is blamed on %v (%v)", failure, culprit, err)
	}
}

// stepped floors a product that is a whole number at a tenth of its places, so that its last bit decides.
func stepped(t *testing.T) *crosscheck.Trial {
	values := make([]float32, 1000)
	for i := range values {
		if values[i] = float32(i%7) + 0.3; i%10 == 0 {
			values[i] = 2
		}
	}
	m := onnxtest.New(17)
	steps := m.Op("Floor", named(m, "scale", "Mul", m.Input("x", dtype.F32, len(values)), 1.5))
	m.Output(m.Op("Neg", named(m, "late", "Sqrt", m.Op("Add", steps, 1.0))))
	return begin(t, m, sampletest.Giving(kn.Tensors{"x": tensor.Of(values)}))
}

func TestRoundingIsNotBlamed(t *testing.T) {
	trial, on := stepped(t), diverge.Target{Backend: divergetest.Scaling("mul", "scale", 1-2e-7)}
	if allowance, err := trial.Compare(on, nil); err != nil || allowance == nil || allowance.Differs < 0.05 {
		t.Errorf("got %v, %v; want a large difference to be allowed", allowance, err)
	}
	_, failure := trial.Compare(on, cases.NearPeak(1e-4))
	if culprit, err := trial.Locate(on, failure); failure == nil || !errors.Is(err, crosscheck.ErrNoCulprit) {
		t.Errorf("with a strict limit, got %v, blamed on %v (%v)", failure, culprit, err)
	}
}

func TestAFaultIsFoundBeyondAStepThatMagnifiesRounding(t *testing.T) {
	rounding := backend.EngineOf(divergetest.Scaling("mul", "scale", 1-2e-7))
	trial, on := stepped(t), diverge.Target{Backend: divergetest.Over(rounding, divergetest.Scale("sqrt", "late", 1.2))}
	_, failure := trial.Compare(on, nil)
	if culprit, err := trial.Locate(on, failure); failure == nil || err != nil || culprit.Node.Name != "late" {
		t.Errorf("got %v, blamed on %v (%v)", failure, culprit, err)
	}
}

// In a deep quantised chain, one element that rounds the other way soon changes most of those after it.
func TestAFaultIsFoundInAQuantisedChain(t *testing.T) {
	m := onnxtest.New(17)
	h := m.Input("x", dtype.F32, 256, 16)
	for i := range 10 {
		h = m.Op("Sin", named(m, fmt.Sprint("layer", i), "MatMul", h, weights(uint64(i))))
		zero := m.Const(tensor.Scalar[int8](0))
		h = m.Op("DequantizeLinear", m.Op("QuantizeLinear", h, 0.02, zero), 0.02, zero)
	}
	trial := begin(t, m.Output(h), sample.Request{})
	sound := diverge.Target{Backend: divergetest.Scaling("matmul", "layer", 1+2e-6), Optimized: true}
	if allowance, err := trial.Compare(sound, nil); allowance == nil || err != nil {
		t.Errorf("rounding gave %v, %v; want it to be allowed for", allowance, err)
	}
	on := diverge.Target{Backend: divergetest.Scaling("matmul", "layer8", 1.001)}
	_, failure := trial.Compare(on, nil)
	if failure == nil || !strings.Contains(failure.Error(), "taken from ref") {
		t.Fatalf("got %v; want a fault that only the pieces show", failure)
	}
	if culprit, err := trial.Locate(on, failure); err != nil || culprit.Node.Name != "layer8" {
		t.Errorf("got %v (%v)", culprit, err)
	}
}

func TestInputsThatARunRefusesAreReplaced(t *testing.T) {
	divides := onnxtest.New(17)
	divides.Output(divides.Op("Div", 6, divides.Input("divisor", dtype.I64, 64)))
	if trial := begin(t, divides, sample.Request{}); !trial.Plain {
		t.Errorf("the divisor is %v", trial.Inputs["divisor"])
	}

	m := onnxtest.New(17)
	x, mask := m.Input("x", dtype.F32, "length"), m.Input("mask", dtype.F32, "total")
	m.Output(m.Op("Gather", mask, m.Op("Add", m.Op("ArgMax", x), m.Op("Shape", x))))
	if got := begin(t, m, sample.Request{}).Model.Assumptions(); got != "length=32, total=64" {
		t.Errorf("assumed %s", got)
	}

	never := onnxtest.New(17)
	never.Output(never.Op("Gather", never.Input("x", dtype.F32, 2), never.Op("Add", never.Input("i", dtype.I64), 5)))
	_, err := crosscheck.NewTrial(t.Context(), sampletest.Open(t, never, sample.Request{}), 0)
	if !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), "out of range") {
		t.Errorf("got %v", err)
	}
}

func TestOutputsWithoutAFiniteValueAreNoted(t *testing.T) {
	m := onnxtest.New(17)
	x := m.Input("x", dtype.F32, 64)
	void := m.Op("Log", m.Op("Sub", x, 2.0))
	if got := begin(t, m.Output(m.Op("Log", x), void), sample.Request{}).Void(); len(got) != 1 || got[0] != void {
		t.Errorf("got %q, want %q", got, void)
	}
}
