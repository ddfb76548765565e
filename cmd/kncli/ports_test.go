package main

import (
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/testing/onnxtest"
)

func wantPrinted(t *testing.T, line string, parts ...string) {
	t.Helper()
	got := succeed(t, words(line)...)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s: %q is not in:\n%s", line, part, got)
		}
	}
}

func TestItemsOfASequence(t *testing.T) {
	t.Chdir(t.TempDir())
	m := onnxtest.New(18)
	x := m.Input("x", dtype.F32, "n")
	m.Output(x, m.Op("ConcatFromSequence", x, onnxtest.Attrs{"axis": 0}))
	m.Graph.Inputs[0].Type = &onnxpb.Type{Category: onnxpb.SequenceValue, Element: m.Graph.Inputs[0].Type}
	m.Graph.Outputs[0].Type = m.Graph.Inputs[0].Type
	putFile(t, "m.onnx", m.Encode())
	succeed(t, words("run m.onnx -i x[0]=[1,2] -i x[1]=[3] -o all.npz")...)
	wantPrinted(t, "run m.onnx all.npz", "x[0]", "x[1]", "f32[3]")
	wantPrinted(t, "inspect m.onnx --check", "sequence")
	succeed(t, words("bench m.onnx --time 1ms")...)
}

func TestModelsThatLeaveARankOpen(t *testing.T) {
	t.Chdir(t.TempDir())
	m := onnxtest.New(18)
	x, raised, same := m.Input("x", dtype.F32), m.Subgraph(), m.Subgraph()
	m.Graph.Inputs[0].Type.HasRank = false
	m.Output(m.Op("If", m.Op("Greater", m.Op("ReduceSum", x, onnxtest.Attrs{"keepdims": 0}), 0.0), onnxtest.Attrs{
		"then_branch": raised.Output(raised.Op("Unsqueeze", x, []int{0})), "else_branch": same.Output(same.Op("Neg", x)),
	}))
	putFile(t, "m.onnx", m.Encode())
	wantPrinted(t, "run m.onnx [1,2]", "f32[1,2]")
	wantPrinted(t, "run m.onnx [1,-2]", "f32[2]")
	wantPrinted(t, "inspect m.onnx --check", "input x of rank 2", "input x all 1")
	succeed(t, words("test m.onnx")...)
	succeed(t, words("bench m.onnx --time 1ms")...)
}

func TestSeedRepeatsARun(t *testing.T) {
	t.Chdir(t.TempDir())
	m := onnxtest.New(18)
	putFile(t, "m.onnx", m.Output(m.Op("RandomNormal", onnxtest.Attrs{"shape": []int{4}})).Encode())
	run := func(flags string) string { return succeed(t, words("run m.onnx"+flags)...) }
	if first := run(" --seed 0"); first != run(" --seed 0") || first == run(" --seed 1") || first == run("") {
		t.Errorf("the seed 0 gave %s", first)
	}
	succeed(t, words("test m.onnx")...)
}
