package kntest_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// t stands for the parameter of a test function.
var t *testing.T

func ExampleTestAll() {
	g := graph.New()
	g.Output("y", g.ReduceSum(g.Relu(g.Input("x", dtype.F32, shape.Of("batch", 2))), -1))

	in := kn.Tensors{"x": tensor.Of([]float32{1, 2, -3, 4}, 2, 2)}
	kntest.TestAll(t, g, in, kn.Tensors{"y": tensor.Of([]float32{3, 4})})
}

// A printer stands for a test, and prints the start of each failure.
type printer struct{ testing.TB }

func (printer) Helper()                  {}
func (printer) Context() context.Context { return context.Background() }
func (printer) Errorf(format string, args ...any) {
	line, _, _ := strings.Cut(fmt.Sprintf(format, args...), "; input")
	fmt.Println(line)
}

func ExampleTestAll_mismatch() {
	g := graph.New()
	g.Output("y", g.Neg(g.Input("x", dtype.F32, shape.Of(1))))

	kntest.TestAll(printer{}, g, kn.Tensors{"x": tensor.Of([]float32{2})}, kn.Tensors{"y": tensor.Of([]float32{2})})
	// Output:
	// ref, not optimised: output "y": 1 of 1 elements differ; the worst, at [0], is -2 but should be 2
	// ref, optimised: output "y": 1 of 1 elements differ; the worst, at [0], is -2 but should be 2
	// cpu, not optimised: output "y": 1 of 1 elements differ; the worst, at [0], is -2 but should be 2
	// cpu, optimised: output "y": 1 of 1 elements differ; the worst, at [0], is -2 but should be 2
}

func ExampleTestBinary() {
	distance := func(g *graph.Graph, x, y graph.Value) graph.Value { return g.Abs(g.Sub(x, y)) }
	kntest.TestBinary(t, distance, func(x, y float64) float64 { return math.Abs(x - y) }, kntest.WithTolerance(0, 0))
}

// The examples need a test to report to, so go test cannot run them by themselves.
func TestExamples(running *testing.T) {
	t = running
	ExampleTestAll()
	ExampleTestBinary()
}
