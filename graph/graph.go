// Package graph builds static, typed tensor graphs, which package kn compiles and runs.
//
// No method panics or returns an error. A Graph keeps its first error, with the operation, the operand types and the
// caller's file and line, and does nothing afterwards; [Graph.Err] and kn.Compile return it.
//
// Operands are never converted implicitly. Shapes broadcast as in NumPy, except that only a literal 1 repeats:
// two different symbolic sizes must turn out equal, which is checked when the model runs. Wherever a method takes an
// axis, a negative one counts from the end.
package graph

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// Graph is a function from named inputs to named outputs. It is not safe to build one from several goroutines.
type Graph ir.Draft

// Value is a tensor within one Graph. The zero Value is not a valid operand.
type Value ir.Ref

// DType returns the element type, which is not valid for the zero Value.
func (v Value) DType() dtype.Type { return ir.Ref(v).Type().DType }

// Shape returns the sizes.
func (v Value) Shape() shape.Shape { return slices.Clone(ir.Ref(v).Type().Shape) }

// String returns the type, as in "f32[batch,3]".
func (v Value) String() string {
	if v == (Value{}) {
		return "no value"
	}
	return ir.Ref(v).Type().String()
}

// New returns an empty graph.
func New() *Graph { return &Graph{} }

func (g *Graph) draft() *ir.Draft { return (*ir.Draft)(g) }

// Err returns the first error made in building g.
func (g *Graph) Err() error { return g.draft().Err() }

// String lists the operations that the outputs depend on. The form is for people, and may change.
func (g *Graph) String() string {
	built, err := g.draft().Graph()
	if err != nil {
		return fmt.Sprintf("invalid graph: %v", err)
	}
	return built.String()
}

// Input adds an input. The sizes of the tensor that is fed to it give the symbols in s their values.
func (g *Graph) Input(name string, t dtype.Type, s shape.Shape) Value {
	return g.build("Input", nil, func(b *ir.Builder, _ []*ir.Value) *ir.Value {
		checkName(name, b.Graph().Inputs)
		return b.Input(name, ir.Type{DType: t, Shape: s})
	})
}

// Output makes v an output.
func (g *Graph) Output(name string, v Value) {
	g.build1("Output", v, func(b *ir.Builder, v *ir.Value) *ir.Value {
		checkName(name, b.Graph().Outputs)
		b.Output(name, v)
		return v
	})
}

func checkName(name string, taken []ir.Port) {
	if name == "" || slices.ContainsFunc(taken, func(p ir.Port) bool { return p.Name == name }) {
		ir.Failf("the name %q is empty or already used", name)
	}
}

// Const returns a constant with a copy of t's elements.
func (g *Graph) Const(t *tensor.Tensor) Value {
	return g.build("Const", nil, func(b *ir.Builder, _ []*ir.Value) *ir.Value {
		return b.Const(ir.Must((*array.Handle)(t.Clone()).Unwrap()))
	})
}

// Scalar returns a constant with no axes: x, cast to t. For integers beyond 2^53, use [Graph.Const].
func (g *Graph) Scalar(t dtype.Type, x float64) Value {
	return g.build("Scalar", nil, func(b *ir.Builder, _ []*ir.Value) *ir.Value { return b.Number(t, x) })
}

// Iota returns the vector 0, 1, ... count-1, cast to t.
func (g *Graph) Iota(t dtype.Type, count shape.Size) Value {
	return g.build("Iota", nil, func(b *ir.Builder, _ []*ir.Value) *ir.Value { return b.Cast(b.Iota(count), t) })
}

// ValueOf returns the value of a size, as an i64 with no axes.
func (g *Graph) ValueOf(size shape.Size) Value {
	return g.build("ValueOf", nil, func(b *ir.Builder, _ []*ir.Value) *ir.Value { return b.Dim(size) })
}

// Call applies another graph to args, one for each of its inputs in the order in which they were added, and returns
// its outputs in their order. The callee's symbols take their sizes from args, afresh for each call.
// After an error the results are zero Values.
func (g *Graph) Call(callee *Graph, args ...Value) []Value {
	body, err := callee.draft().Graph()
	if err != nil {
		return []Value{g.build("Call", args, func(*ir.Builder, []*ir.Value) *ir.Value { return ir.Must[*ir.Value](nil, err) })}
	}
	return g.buildAll("Call", args, len(body.Outputs), func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		return b.Call(body, args)
	})
}

// buildAll runs f on the operands, and records where the user's code asked for it.
func (g *Graph) buildAll(name string, operands []Value, count int, f func(*ir.Builder, []*ir.Value) []*ir.Value) []Value {
	d, place, results := g.draft(), callerOutside(), make([]Value, count)
	d.Build(func(b *ir.Builder) {
		b.Source = ir.NewSource(name + " at " + place)
		args := make([]*ir.Value, len(operands))
		for i, v := range operands {
			args[i] = d.Resolve(ir.Ref(v))
		}
		for i, v := range f(b, args) {
			results[i] = Value(d.Ref(v))
		}
	}, func(err error) error {
		types := make([]string, len(operands))
		for i, v := range operands {
			types[i] = v.String()
		}
		return fmt.Errorf("%s: %s(%s): %w", place, name, strings.Join(types, ", "), err)
	})
	return results
}

func (g *Graph) build(name string, operands []Value, f func(*ir.Builder, []*ir.Value) *ir.Value) Value {
	return g.buildAll(name, operands, 1, func(b *ir.Builder, args []*ir.Value) []*ir.Value { return []*ir.Value{f(b, args)} })[0]
}

func (g *Graph) build1(name string, x Value, f func(*ir.Builder, *ir.Value) *ir.Value) Value {
	return g.build(name, []Value{x}, func(b *ir.Builder, args []*ir.Value) *ir.Value { return f(b, args[0]) })
}

// present returns the values that are not zero, for operands that are optional.
func present(values ...Value) []Value {
	return slices.DeleteFunc(values, func(v Value) bool { return v == Value{} })
}

// callerOutside returns the file and line of the nearest caller that is not a method in this package.
func callerOutside() string {
	var pcs [8]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.Contains(frame.Function, "/kn/graph.(*") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}
