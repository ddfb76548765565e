package kntest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// TestGradients checks with [TestAll] that package autodiff agrees with central differences, for the gradient of a
// weighted sum of g's float outputs with respect to each float input. It leaves g as it is.
//
// The differences come from a copy of g in f64, with two runs for each input element, so keep the inputs small.
// They must lie over 1e-6 away from any kink or jump, and the outputs must be finite. The default tolerance for f64 is
// 1e-6. Differences cannot see autodiff.StopGradient, so a gradient that it changes is reported.
func TestGradients(t testing.TB, g *graph.Graph, inputs kn.Tensors, options ...Option) {
	t.Helper()
	built, err := (*ir.Draft)(g).Graph()
	if err != nil {
		t.Errorf("%v", err)
		return
	}
	want, err := centralDifferences(t.Context(), built, inputs)
	if err != nil {
		t.Errorf("central differences: %v", err)
		return
	}
	extended, loss := withLoss(built)
	byName, names := extended.Inputs(), slices.Sorted(maps.Keys(want))
	values := make([]graph.Value, len(names))
	for i, name := range names {
		values[i] = byName[strings.TrimPrefix(name, gradientPrefix)]
	}
	for i, gradient := range autodiff.Grad(extended, loss, values...) {
		extended.Output(names[i], gradient)
	}
	TestAll(t, extended, inputs, want, append([]Option{withDifferenceTolerance}, options...)...)
}

// gradientPrefix makes the name of an output from that of an input.
const gradientPrefix = "gradient of "

func withDifferenceTolerance(s *settings) {
	s.tolerance = func(t dtype.Type) compare.Tolerance {
		if t == dtype.F64 {
			return compare.Tolerance{Relative: 1e-6, Absolute: 1e-6}
		}
		return compare.Default(t)
	}
}

// withLoss returns a copy of a graph, and in it a weighted sum of the float outputs. The weights are irregular, so that
// a gradient in the wrong place shows, and every float type holds them exactly.
func withLoss(built *ir.Graph) (*graph.Graph, graph.Value) {
	d := ir.NewDraft(built)
	g := (*graph.Graph)(d)
	number := func(x int) graph.Value { return g.Scalar(dtype.F64, float64(x)) }
	loss := number(0)
	for i, p := range built.Outputs {
		if p.Value.DType.IsFloat() {
			count := p.Value.Shape.Count()
			y := g.Reshape(g.Cast(graph.Value(d.Ref(p.Value)), dtype.F64), shape.Shape{count})
			mixed := g.Mod(g.Add(g.Mul(g.Iota(dtype.F64, count), number(74)), number(34*i+1)), number(120))
			loss = g.Add(loss, g.ReduceSum(g.Mul(y, g.Div(g.Sub(mixed, number(60)), number(64)))))
		}
	}
	return g, loss
}

// centralDifferences returns the gradients of the loss, by their output names.
func centralDifferences(ctx context.Context, built *ir.Graph, inputs kn.Tensors) (kn.Tensors, error) {
	var wide *ir.Graph
	if err := ir.Try(func() { wide = inF64(built) }); err != nil {
		return nil, err
	}
	const lossName = "weighted sum of the outputs"
	g, loss := withLoss(wide)
	g.Output(lossName, loss)
	point := mapTensors(inputs, func(t *tensor.Tensor) *tensor.Tensor { return t.Cast(widened(t.DType())).Clone() })
	gradients := kn.Tensors{}
	err := diverge.Reference.With(g, func(m *kn.Model) error {
		if _, err := m.Run(ctx, point); err != nil {
			return err
		}
		f := func() (float64, error) {
			outputs, err := m.Run(ctx, point)
			if err != nil {
				return 0, err
			}
			return unwrap(outputs[lossName]).At(0).Float(), nil
		}
		for name, t := range inputs {
			if t.DType().IsFloat() {
				slopes, err := slopesOf(f, point[name])
				if err != nil {
					return fmt.Errorf("input %q: %w", name, err)
				}
				gradients[gradientPrefix+name] = tensor.Of(slopes).Reshape(t.Dims()...).Cast(t.DType())
			}
		}
		return nil
	})
	if err == nil && len(gradients) == 0 {
		err = errors.New("the graph has no float input")
	}
	return gradients, err
}

// slopesOf moves each element of x in turn, which f reads.
func slopesOf(f func() (float64, error), x *tensor.Tensor) ([]float64, error) {
	elements, err := tensor.Data[float64](x)
	slopes := make([]float64, len(elements))
	for i, at := range elements {
		step := 1e-6 * max(1, math.Abs(at))
		for _, side := range []float64{1, -1} {
			elements[i] = at + side*step
			y, err := f()
			if err != nil {
				return nil, err
			}
			slopes[i] += side * y / (2 * step)
		}
		if elements[i] = at; math.IsNaN(slopes[i]) || math.IsInf(slopes[i], 0) {
			return nil, fmt.Errorf("element %d, or an output near it, is not finite", i)
		}
	}
	return slopes, err
}

func widened(t dtype.Type) dtype.Type {
	if t.IsFloat() {
		return dtype.F64
	}
	return t
}

// inF64 returns g with f64 for every float type.
func inF64(g *ir.Graph) *ir.Graph {
	g = ir.Inline(g, ir.KeepNone)
	var b ir.Builder
	mapped := map[*ir.Value]*ir.Value{}
	for _, p := range g.Inputs {
		mapped[p.Value] = b.Input(p.Name, ir.Type{DType: widened(p.Value.DType), Shape: p.Value.Shape})
	}
	for _, n := range g.Live() {
		if mapped[n.Results[0]] != nil {
			continue
		}
		args := make([]*ir.Value, len(n.Args))
		for i, arg := range n.Args {
			args[i] = mapped[arg]
		}
		if _, readsBits := n.Op.(ir.BitCast); readsBits {
			args[0] = b.Cast(args[0], n.Args[0].DType)
		}
		for i, v := range b.ApplyAll(opInF64(n.Op), args...) {
			mapped[n.Results[i]] = b.Cast(v, widened(v.DType))
		}
	}
	for _, p := range g.Outputs {
		b.Output(p.Name, mapped[p.Value])
	}
	return b.Graph()
}

func opInF64(op ir.Op) ir.Op {
	results := func(types []ir.Type) []ir.Type {
		types = slices.Clone(types)
		for i := range types {
			types[i].DType = widened(types[i].DType)
		}
		return types
	}
	switch op := op.(type) {
	case ir.Cast:
		return ir.Cast{To: widened(op.To)}
	case ir.MatMul:
		return ir.MatMul{Result: widened(op.Result)}
	case ir.Conv:
		op.Result = widened(op.Result)
		return op
	case ir.If:
		op.Then, op.Else, op.Results = inF64(op.Then), inF64(op.Else), results(op.Results)
		return op
	case ir.Loop:
		op.Body, op.Results = inF64(op.Body), results(op.Results)
		return op
	}
	return op
}
