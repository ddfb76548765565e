package kn_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestProfile(t *testing.T) {
	g := graph.New()
	h := g.MatMul(g.Input("x", dtype.F32, shape.Of("n", 4)), g.Const(tensor.Zeros(dtype.F32, 4, 5)))
	g.Output("y", g.Softmax(g.Relu(h), -1))
	profile := func(runs int, options ...kn.Option) (*kn.Profile, error) {
		m, err := kn.Compile(g, options...)
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		return m.Profile(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.F32, 3, 4)}, runs)
	}
	p, err := profile(3)
	if err != nil || len(p.Kernels) != 2 {
		t.Fatalf("got %v, %v; want two kernels", p, err)
	}
	k := p.Kernels[0]
	if k.Name != "matmul+max f32[3,5]" || k.Launches != 1 || k.Operations != 15*(2*4+1) || k.Bytes != 4*(12+20+15) ||
		len(k.Sources) != 2 || !strings.HasPrefix(k.Sources[0], "MatMul at profile_test.go") {
		t.Errorf("the first kernel is %+v", k)
	}
	if table := p.String(); strings.Count(table, "\n") != 4 || !strings.Contains(table, "softmax f32[3,5]") {
		t.Errorf("the table is\n%s", table)
	}

	var file bytes.Buffer
	var trace struct{ TraceEvents []struct{ Name, Ph string } }
	if err := p.WriteTrace(&file); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(file.Bytes(), &trace); err != nil || len(trace.TraceEvents) != 2 || trace.TraceEvents[0].Name != k.Name {
		t.Errorf("the trace is %s: %v", &file, err)
	}

	if _, err := profile(0); err == nil {
		t.Error("a profile of no runs was accepted")
	}
	if _, err := profile(1, kn.WithBackend(ref.New())); err == nil {
		t.Error("a backend that records nothing gave a profile")
	}
}
