// Package autodiff adds to a graph the nodes that compute its gradients, in reverse mode.
//
// Gradients are ordinary values: they compile for every backend, keep symbolic sizes, and can be differentiated again.
// As with the methods of a graph, an error stays in the graph, and the results are then zero Values.
//
// Only floats carry gradients. Comparisons, rounding and paths through integers give zeros. Where [graph.Graph.Min] or
// [graph.Graph.Max] meets a tie, the second operand takes the gradient, so Relu has a slope of 0 at 0. In a reduction,
// a pool or a scatter, the first of the tied elements takes it. A gradient that would pass through a loop is an error.
package autodiff

import (
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Grad returns the gradient of y, which must have one element, with respect to each of the given values.
// Those may be inputs, constants or intermediate results. Each gradient has the type and shape of its value.
func Grad(g *graph.Graph, y graph.Value, wrt ...graph.Value) []graph.Value {
	return build(g, "Grad", len(wrt), append([]graph.Value{y}, wrt...), func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		y := args[0]
		if y.Shape.Count() != one {
			ir.Failf("%v is not a scalar; reduce it, or use VJP", y.Type)
		}
		return gradients(b, y, b.Broadcast(b.Like(y, 1), y.Shape), args[1:])
	})
}

// VJP returns vector-Jacobian products: what [Grad] gives for the sum of y*cotangent, with the cotangent held fixed.
// The cotangent must have the type and shape of y.
func VJP(g *graph.Graph, y, cotangent graph.Value, wrt ...graph.Value) []graph.Value {
	operands := append([]graph.Value{y, cotangent}, wrt...)
	return build(g, "VJP", len(wrt), operands, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		y, seed := args[0], args[1]
		if seed.DType != y.DType {
			ir.Failf("the cotangent is %v, but must be %v", seed.Type, y.Type)
		}
		return gradients(b, y, b.Conform(seed, y.Shape), args[2:])
	})
}

// StopGradient returns x as a value through which no gradient passes. It costs nothing when the graph runs.
func StopGradient(g *graph.Graph, x graph.Value) graph.Value {
	return build(g, "StopGradient", 1, []graph.Value{x}, func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		return b.ApplyAll(stop{}, args...)
	})[0]
}

// stop is the identity, as a composite so that no backend needs to know it.
type stop struct{}

func (stop) String() string                                   { return "stop_gradient" }
func (stop) Infer(_ *ir.Checks, args []ir.Type) []ir.Type     { return args }
func (stop) Body(_ *ir.Builder, args []*ir.Value) []*ir.Value { return args }

var zero, one = shape.Fixed(0), shape.Fixed(1)

func gradients(b *ir.Builder, y, seed *ir.Value, wrt []*ir.Value) []*ir.Value {
	found := backward(b, 0, []*ir.Value{y}, []*ir.Value{widen(b, seed)}, wrt)
	for i, v := range wrt {
		found[i] = b.Cast(orZeros(b, found[i], v), v.DType)
	}
	return found
}

// build runs f for an exported function, and records where the user's code called that.
func build(
	g *graph.Graph, name string, count int, operands []graph.Value, f func(*ir.Builder, []*ir.Value) []*ir.Value,
) []graph.Value {
	_, file, line, _ := runtime.Caller(2)
	d, place, results := (*ir.Draft)(g), fmt.Sprintf("%s:%d", filepath.Base(file), line), make([]graph.Value, count)
	d.Build(func(b *ir.Builder) {
		b.Source = ir.NewSource(name + " at " + place)
		args := make([]*ir.Value, len(operands))
		for i, v := range operands {
			if args[i] = d.Resolve(ir.Ref(v)); !args[i].InScope() {
				ir.Failf("an operand was made in a branch or loop body that has ended")
			}
		}
		for i, v := range f(b, args) {
			results[i] = graph.Value(d.Ref(v))
		}
	}, func(err error) error { return fmt.Errorf("%s: %s(%v): %w", place, name, operands[0], err) })
	return results
}
