package kn_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func sumAndProduct() *graph.Graph {
	g := graph.New()
	a, b := g.Input("a", dtype.F32, shape.Of("n", 2)), g.Input("b", dtype.F32, shape.Of("m", 2))
	g.Output("sum", g.Add(a, b))
	g.Output("product", g.Mul(a, b))
	return g
}

func compileSumAndProduct(t *testing.T) (*kn.Model, kn.Tensors) {
	m, err := kn.Compile(sumAndProduct())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	return m, kn.Tensors{"a": tensor.Of([]float32{1, 2, 3, 4}, 2, 2), "b": tensor.Of([]float32{5, 6, 7, 8}, 2, 2)}
}

func TestCompileErrors(t *testing.T) {
	from := func(sizes shape.Shape, build func(g *graph.Graph, x graph.Value) graph.Value) *graph.Graph {
		g := graph.New()
		g.Output("y", build(g, g.Input("x", dtype.F32, sizes)))
		return g
	}
	neg := (*graph.Graph).Neg
	for _, c := range []struct {
		phrase  string
		graph   *graph.Graph
		options []kn.Option
	}{
		{"the graph is nil", nil, nil},
		{"no outputs", graph.New(), nil},
		{"not defined on f32", from(nil, (*graph.Graph).Not), nil},
		{"float64 is not an int", from(shape.Of(2.0), neg), nil},
		{`"n" is not by itself`, from(shape.Of(shape.Symbol("n").Mul(shape.Fixed(2))), neg), nil},
		{`"typo"`, from(shape.Of(1), func(g *graph.Graph, x graph.Value) graph.Value {
			return g.Broadcast(x, shape.Of("typo"))
		}), nil},
		{"backend is nil", sumAndProduct(), []kn.Option{kn.WithBackend(nil)}},
		{"backend is nil", sumAndProduct(), []kn.Option{kn.WithBackend(&kn.Backend{})}},
		{"cannot be negative", sumAndProduct(), []kn.Option{nil, kn.WithThreads(-1)}},
		{"cannot be combined", sumAndProduct(), []kn.Option{kn.WithThreads(2), kn.WithBackend(ref.New())}},
	} {
		if m, err := kn.Compile(c.graph, c.options...); m != nil || !strings.Contains(fmt.Sprint(err), c.phrase) {
			t.Errorf("got %v, want %q", err, c.phrase)
		}
	}
}

func TestBadTensorsAreNamed(t *testing.T) {
	m, in := compileSumAndProduct(t)
	withB := func(b *tensor.Tensor) kn.Tensors { return kn.Tensors{"a": in["a"], "b": b} }
	zeros := func(dims ...int) *tensor.Tensor { return tensor.Zeros(dtype.F32, dims...) }
	shared := zeros(3, 2)
	for _, c := range []struct {
		phrase  string
		in, out kn.Tensors
	}{
		{`input "a" is missing`, nil, kn.Tensors{}},
		{`input "b" is missing`, withB(nil), kn.Tensors{}},
		{`unknown input "c"`, kn.Tensors{"a": in["a"], "b": in["b"], "c": in["b"]}, kn.Tensors{}},
		{`input "b": 4 elements do not fit`, withB(in["b"].Reshape(3)), kn.Tensors{}},
		{"never made", withB(&tensor.Tensor{}), kn.Tensors{}},
		{"element type differs", withB(in["b"].Cast(dtype.F64)), kn.Tensors{}},
		{"rank differs", withB(zeros(4)), kn.Tensors{}},
		{"axis 1 must have size 2", withB(zeros(2, 3)), kn.Tensors{}},
		{`m=1 from axis 0 of input "b"; n=2 from axis 0 of input "a"`, withB(zeros(1, 2)), kn.Tensors{}},
		{`unknown output "total"`, in, kn.Tensors{"total": zeros(2, 2)}},
		{`output "sum" must be f32[2,2], but is f32[4]`, in, kn.Tensors{"sum": zeros(4)}},
		{"but is i32[2,2]", in, kn.Tensors{"sum": tensor.Zeros(dtype.I32, 2, 2)}},
		{"overlaps itself", in, kn.Tensors{"sum": zeros(2).Broadcast(2, 2)}},
		{`"sum" and "product" overlap`, in, kn.Tensors{"sum": shared.Slice(0, 0, 2, 1),
			"product": shared.Slice(0, 1, 3, 1).Flip(1)}},
	} {
		given := len(c.out)
		err := m.RunInto(t.Context(), c.in, c.out)
		if !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), c.phrase) || len(c.out) != given {
			t.Errorf("got %v and the outputs %v, want %q", err, c.out, c.phrase)
		}
	}
	var noContext context.Context
	if m.RunInto(noContext, in, kn.Tensors{}) == nil || m.RunInto(t.Context(), in, nil) == nil {
		t.Error("a nil context or map of outputs was accepted")
	}
}

func TestOutputsMayInterleave(t *testing.T) {
	m, in := compileSumAndProduct(t)
	both := tensor.Zeros(dtype.F32, 2, 2, 2)
	err := m.RunInto(t.Context(), in, kn.Tensors{"sum": both.Index(2, 0), "product": both.Index(2, 1)})
	if want := "f32[2,2,2] [6 5 8 12 10 21 12 32]"; err != nil || both.String() != want {
		t.Errorf("got %v, %v; want %s", both, err, want)
	}
}

func TestModelDescribesItself(t *testing.T) {
	m, in := compileSumAndProduct(t)
	m.Inputs()[0].Shape[0] = shape.Fixed(9)
	shapes, err := m.OutputShapes(in)
	got := fmt.Sprint(m.Inputs(), m.Outputs(), shapes, err)
	if want := "[a: f32[n,2] b: f32[m,2]] [sum: f32[n,2] product: f32[n,2]] map[product:[2 2] sum:[2 2]] <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := m.OutputShapes(nil); !errors.Is(err, kn.ErrInput) {
		t.Errorf("without inputs: %v", err)
	}
}

func TestClosedNilAndZeroModels(t *testing.T) {
	closed, in := compileSumAndProduct(t)
	for _, m := range []*kn.Model{closed, nil, {}} {
		closeErr := errors.Join(m.Close(), m.Close())
		_, runErr := m.Run(t.Context(), in)
		_, shapeErr := m.OutputShapes(in)
		if closeErr != nil || !errors.Is(runErr, kn.ErrClosed) || !errors.Is(shapeErr, kn.ErrClosed) || m.Kernels() != nil {
			t.Errorf("Close: %v; Run: %v; OutputShapes: %v", closeErr, runErr, shapeErr)
		}
	}
}

func TestCompileLeavesTheGraphAlone(t *testing.T) {
	g := sumAndProduct()
	before := g.String()
	m, err := kn.Compile(g)
	if err = errors.Join(err, m.Close()); err != nil || g.String() != before {
		t.Errorf("%v; the graph is now\n%v", err, g)
	}
}
