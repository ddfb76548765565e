package dynamic_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

func TestBranchReadsWhatCouldBeFusedAway(t *testing.T) {
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, "n")
	doubled := m.Op("Mul", x, 2.0)
	y := m.Op("Relu", m.Op("Add", doubled, 1.0))
	large := m.Op("Greater", m.Op("ReduceSum", y), 4.0)
	s := open(t, m.Output(m.Op("If", large,
		branches(m, applying("Identity", doubled), applying("Concat", y, x, attrs{"axis": 0})))))
	s.gives(tensors{floats(-1, 3)}, floats(-2, 6))
	s.gives(tensors{floats(-1, 1)}, floats(0, 3, -1, 1))
}

func TestSizeBoundInABranchIsBoundAgainOutside(t *testing.T) {
	m := onnxtest.New(18)
	x, n := m.Input("x", dtype.F32), m.Input("n", dtype.I64, 1)
	inner := m.Op("If", m.Op("Greater", x, 0.0), branches(m, applying("Expand", x, n), applying("Expand", x, []int{1})))
	s := open(t, m.Output(inner, m.Op("Expand", x, n)))
	s.gives(tensors{tensor.Scalar(float32(1)), ints(2)}, floats(1, 1), floats(1, 1))
	s.gives(tensors{tensor.Scalar(float32(-1)), ints(2)}, floats(-1), floats(-1, -1))
}

// doubling doubles x while it is below 10, and collects each value.
func doubling(count, condition any) *onnxtest.Model {
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, 1)
	m.Input("count", dtype.I64)
	return m.Output(m.Ops("Loop", 2, count, condition, x, body(m, []string{"v"}, func(b *onnxtest.Model, _ string) []string {
		next := b.Op("Add", "v", "v")
		return []string{b.Op("Less", next, 10.0), next, "v"}
	}))...)
}

func TestWaysToEndALoop(t *testing.T) {
	yes, no := tensor.Scalar(true), tensor.Scalar(false)
	for name, c := range map[string]struct {
		count, condition any
		given            int64
		trips            int
	}{
		"count first":       {"count", yes, 2, 2},
		"condition first":   {"count", yes, 9, 4},
		"largest count":     {"count", yes, math.MaxInt64, 4},
		"largest constant":  {math.MaxInt64, yes, 0, 4},
		"negative count":    {"count", yes, -1, 0},
		"false at once":     {"count", no, 9, 0},
		"only a condition":  {"", yes, 0, 4},
		"ignored condition": {"count", "", 5, 5},
	} {
		t.Run(name, func(t *testing.T) {
			powers := []float32{1, 2, 4, 8, 16, 32}
			open(t, doubling(c.count, c.condition)).gives(tensors{floats(1), integer(c.given)},
				floats(powers[c.trips]), tensor.Of(powers[:c.trips], c.trips, 1))
		})
	}
}

func TestLoopStateMayGrow(t *testing.T) {
	build := func(step func(b *onnxtest.Model) string) *onnxtest.Model {
		m := onnxtest.New(18)
		x := m.Input("x", dtype.F32, 1)
		return m.Output(m.Op("Loop", 3, "", x, body(m, []string{"v"}, func(b *onnxtest.Model, _ string) []string {
			return []string{"proceed", step(b)}
		})))
	}
	open(t, build(func(b *onnxtest.Model) string {
		return b.Op("Concat", "v", b.Op("CastLike", b.Op("Shape", "v"), "v"), attrs{"axis": 0})
	})).gives(tensors{floats(0)}, counting(4))
	open(t, build(applying("Unsqueeze", "v", []int{0}))).gives(tensors{floats(7)}, floats(7).Reshape(1, 1, 1, 1))
}

func TestScanAxesAndDirections(t *testing.T) {
	build := func(options attrs) subject {
		m := onnxtest.New(18)
		b := m.Subgraph()
		sum := b.Op("Add", b.Input("sum", dtype.F32, 2), b.Input("item", dtype.F32, 2))
		options["body"], options["num_scan_inputs"] = b.Output(sum, sum), 1
		return open(t, m.Output(m.Ops("Scan", 2, []float64{0, 0}, m.Input("x", dtype.F32, nil, nil), options)...))
	}
	square := func(x ...float32) *tensor.Tensor { return tensor.Of(x, 2, 2) }
	x := tensors{square(1, 2, 3, 4)}
	build(attrs{}).gives(x, floats(4, 6), square(1, 2, 4, 6))
	build(attrs{}).gives(tensors{counting(0, 2)}, floats(0, 0), counting(0, 2))
	build(attrs{"scan_input_axes": []int{-1}}).gives(x, floats(3, 7), square(1, 3, 3, 7))
	build(attrs{"scan_input_directions": []int{1}}).gives(x, floats(4, 6), square(3, 4, 4, 6))
	build(attrs{"scan_output_directions": []int{1}, "scan_output_axes": []int{1}}).gives(x, floats(4, 6), square(4, 1, 6, 2))
}

// define adds a function from x and low to one output.
func define(m *onnxtest.Model, name string, build func(*onnxtest.Model) string) *onnxpb.Function {
	b := m.Subgraph()
	f := &onnxpb.Function{Name: name, Domain: "local", Inputs: []string{"x", "low"}, Outputs: []string{build(b)}}
	f.Nodes, f.Opsets, m.Functions = b.Graph.Nodes, m.Opsets, append(m.Functions, f)
	return f
}

func calling(name string, operands ...any) func(*onnxtest.Model) string {
	return func(m *onnxtest.Model) string {
		y := m.Op(name, operands...)
		m.Graph.Nodes[len(m.Graph.Nodes)-1].Domain = "local"
		return y
	}
}

func refer(n *onnxpb.Node, name, to string) {
	n.Attributes = append(n.Attributes, &onnxpb.Attribute{Name: name, Kind: onnxpb.FloatKind, Reference: to})
}

func TestFunctions(t *testing.T) {
	m := onnxtest.New(18)
	leaky := define(m, "Leaky", func(b *onnxtest.Model) string { return b.Op("Clip", b.Op("LeakyRelu", "x"), "low") })
	leaky.Attributes = []string{"slope"}
	refer(leaky.Nodes[0], "alpha", "slope")
	outer := define(m, "Outer", calling("Leaky", "x", "low"))
	outer.Defaults = []*onnxpb.Attribute{{Name: "steepness", Kind: onnxpb.FloatKind, Float: 3}}
	refer(outer.Nodes[0], "slope", "steepness")
	define(m, "Unused", applying("NoSuchOperator", "x"))
	x := m.Input("low", dtype.F32, 1) // a name that the functions must not see
	m.Output(calling("Leaky", x)(m), calling("Leaky", x, -1.0, attrs{"slope": 2.0})(m),
		calling("Outer", x)(m), calling("Outer", x, attrs{"steepness": 4.0})(m))
	open(t, m).gives(tensors{floats(-1)}, floats(-0.01), floats(-1), floats(-3), floats(-4))

	m.Output(calling("Leaky", x, attrs{"slop": 2.0})(m))
	cannotOpen(t, m, nil, `"slop"`)
	m.Output(calling("Unused", x)(m))
	cannotOpen(t, m, errors.ErrUnsupported, "NoSuchOperator")
}

func TestFunctionThatCallsItself(t *testing.T) {
	m := onnxtest.New(18)
	define(m, "Ping", calling("Pong", "x"))
	define(m, "Pong", calling("Ping", "x"))
	cannotOpen(t, m.Output(calling("Ping", m.Input("x", dtype.F32))(m)), nil, "calls itself")
}

func TestFunctionsThatExpandWithoutBound(t *testing.T) {
	m := onnxtest.New(18)
	define(m, "F0", func(b *onnxtest.Model) string {
		for range 1000 {
			b.Op("Neg", "x")
		}
		return b.Op("Neg", "x")
	})
	for i := range 30 {
		inner := fmt.Sprint("F", i)
		define(m, fmt.Sprint("F", i+1), func(b *onnxtest.Model) string { return calling(inner, calling(inner, "x")(b))(b) })
	}
	cannotOpen(t, m.Output(calling("F30", m.Input("x", dtype.F32))(m)), limits.ErrExceeded, "number of nodes")
}

// Rows that are only appended stay where they are, also while the body reads those before them.
func TestLoopAppendsRows(t *testing.T) {
	m := onnxtest.New(18)
	x, trips := m.Input("x", dtype.F32, 1, "n"), m.Input("trips", dtype.I64)
	s := open(t, m.Output(m.Ops("Loop", 2, trips, "", x, x, body(m, []string{"all", "last"}, func(b *onnxtest.Model, _ string) []string {
		sum := b.Op("ReduceSum", "all")
		return []string{"proceed", b.Op("Concat", "all", sum, attrs{"axis": 1}), b.Op("Concat", "last", "last", attrs{"axis": 1})}
	}))...))
	row := func(x ...float32) *tensor.Tensor { return floats(x...).Reshape(1, len(x)) }
	s.gives(tensors{row(1, 2), integer(2)}, row(1, 2, 3, 6), row(1, 2, 1, 2, 1, 2, 1, 2))
	s.gives(tensors{row(1), integer(0)}, row(1), row(1))
	s.gives(tensors{row(1), integer(6)}, row(1, 1, 2, 4, 8, 16, 32), floats(1).Broadcast(1, 64))
}
