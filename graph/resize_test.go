package graph_test

import (
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// The expected values in this file are those of PyTorch 2.10.

func TestResize(t *testing.T) {
	for _, c := range []struct {
		options graph.ResizeOptions
		want    []float32
	}{
		{graph.ResizeOptions{}, []float32{1, 9}},
		{graph.ResizeOptions{}, []float32{0, 1, 1, 4, 9, 9, 16}},
		{graph.ResizeOptions{Interpolation: graph.ResizeLinear}, []float32{0.333333, 4, 13.666666}},
		{graph.ResizeOptions{Interpolation: graph.ResizeLinear, AlignCorners: true}, []float32{0, 4, 16}},
		{graph.ResizeOptions{Interpolation: graph.ResizeCubic}, []float32{0.148149, 4, 14.074071}},
		{graph.ResizeOptions{Interpolation: graph.ResizeLinear, Antialias: true}, []float32{1.727273, 9.727272}},
		{graph.ResizeOptions{Interpolation: graph.ResizeCubic, Antialias: true}, []float32{1.135134, 10.280912}},
	} {
		g := graph.New()
		g.Output("y", g.Resize(g.Input("x", dtype.F32, shape.Of(1, "n")), shape.Of(len(c.want)), c.options))
		inputs := kn.Tensors{"x": tensor.Of([]float32{0, 1, 4, 9, 16}, 1, 5)}
		kntest.TestAll(t, g, inputs, kn.Tensors{"y": tensor.Of(c.want, 1, len(c.want))})
	}
}

func TestConvTranspose(t *testing.T) {
	g := graph.New()
	filters := g.Const(tensor.Of([]float32{1, 10, 100, 2, 20, 200}, 1, 1, 2, 3))
	g.Output("y", g.ConvTranspose(g.Input("x", dtype.F32, shape.Of(1, 1, "h", "w")), filters, graph.ConvTransposeOptions{
		Bias: g.Const(tensor.Of([]float32{0.5}, 1)), Strides: []int{1, 2}, Padding: []int{0, 1}, OutputPadding: []int{0, 1},
	}))
	want := []float32{10.5, 102.5, 20.5, 200.5, 50.5, 508.5, 80.5, 800.5, 60.5, 608.5, 80.5, 800.5}
	inputs := kn.Tensors{"x": tensor.Of([]float32{1, 2, 3, 4}, 1, 1, 2, 2)}
	kntest.TestAll(t, g, inputs, kn.Tensors{"y": tensor.Of(want, 1, 1, 3, 4)})
}

func TestMisuseOfResizeAndConvTranspose(t *testing.T) {
	resize := func(sizes shape.Shape, options graph.ResizeOptions) func(*graph.Graph, graph.Value) {
		return func(g *graph.Graph, x graph.Value) { g.Resize(x, sizes, options) }
	}
	transpose := func(options graph.ConvTransposeOptions) func(*graph.Graph, graph.Value) {
		return func(g *graph.Graph, x graph.Value) { g.ConvTranspose(x, x, options) }
	}
	for words, misuse := range map[string]func(*graph.Graph, graph.Value){
		"out of range":       resize(shape.Of(1, 1, 1, 1), graph.ResizeOptions{}),
		"negative":           resize(shape.Of(-2), graph.ResizeOptions{}),
		"antialiasing":       resize(shape.Of(2), graph.ResizeOptions{Antialias: true}),
		"interpolation":      resize(shape.Of(2), graph.ResizeOptions{Interpolation: 9}),
		"2 strides":          transpose(graph.ConvTransposeOptions{Strides: []int{1, 1}}),
		"2 output paddings":  transpose(graph.ConvTransposeOptions{OutputPadding: []int{1, 1}}),
		"2 amounts":          transpose(graph.ConvTransposeOptions{Padding: []int{1, 1}}),
		"3 groups":           transpose(graph.ConvTransposeOptions{Groups: 3}),
		"size of the result": transpose(graph.ConvTransposeOptions{Padding: []int{3}}),
	} {
		g := graph.New()
		misuse(g, g.Input("x", dtype.F32, shape.Of(2, 2, 3)))
		if err := g.Err(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, want one with %q", err, words)
		}
	}
}
