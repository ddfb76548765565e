package graph_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

type valueList = []graph.Value

func floatVector(x ...float32) *tensor.Tensor { return tensor.Of(x, len(x)) }

func firstFew(g *graph.Graph, x graph.Value, n shape.Size) graph.Value {
	return g.Gather(x, g.Iota(dtype.I64, n), 0)
}

func TestIfRunsOnlyTheBranchTaken(t *testing.T) {
	g := graph.New()
	x, i := g.Input("x", dtype.F32, shape.Of("n")), g.Input("i", dtype.I64, shape.Of(1))
	inRange := g.Less(i, g.ValueOf(shape.Symbol("n")))
	results := g.If(inRange,
		func() valueList { return valueList{g.Gather(x, i, 0), x} },
		func() valueList { return valueList{g.Concat(0, x, x), g.Neg(x)} })
	g.Output("picked", g.Add(results[0], g.Scalar(dtype.F32, 10)))
	g.Output("signed", results[1])
	if got := results[1].Shape(); !got.Equal(shape.Of("n")) {
		t.Errorf("a size that both branches share became %v", got)
	}
	kntest.TestAll(t, g, kn.Tensors{"x": floatVector(1, 2), "i": tensor.Of([]int64{1}, 1)},
		kn.Tensors{"picked": floatVector(12), "signed": floatVector(1, 2)})
	kntest.TestAll(t, g, kn.Tensors{"x": floatVector(1, 2), "i": tensor.Of([]int64{2}, 1)},
		kn.Tensors{"picked": floatVector(11, 12, 11, 12), "signed": floatVector(-1, -2)})
}

func TestChecksOfABranchHoldOnlyWhenItRuns(t *testing.T) {
	g := graph.New()
	x, y := g.Input("x", dtype.F32, shape.Of("n")), g.Input("y", dtype.F32, shape.Of("m"))
	g.Output("z", g.If(g.Input("add", dtype.Bool, nil),
		func() valueList { return valueList{g.Add(x, y)} },
		func() valueList { return valueList{x} })[0])
	in := kn.Tensors{"x": floatVector(1, 2), "y": floatVector(1, 2, 3), "add": tensor.Scalar(false)}
	kntest.TestAll(t, g, in, kn.Tensors{"z": floatVector(1, 2)})
	in["add"] = tensor.Scalar(true)
	if err := runOnce(t.Context(), t, g, in); !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), `input "y"`) {
		t.Errorf("got %v, want an error that names the input", err)
	}
}

func runOnce(ctx context.Context, t *testing.T, g *graph.Graph, in kn.Tensors) error {
	t.Helper()
	m, err := kn.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	_, err = m.Run(ctx, in)
	return err
}

func TestLoopCarriesAndCollects(t *testing.T) {
	g := graph.New()
	trips := g.SizeOf(g.Input("trips", dtype.I32, nil))
	state := valueList{g.Scalar(dtype.I64, 0), g.Scalar(dtype.I64, 1)}
	results := g.Loop(trips, state, func(i graph.Value, s valueList) valueList {
		return valueList{s[1], g.Add(s[0], s[1]), s[0], g.Broadcast(i, shape.Of(2))}
	})
	g.Output("last", results[0])
	g.Output("fibonacci", results[2])
	g.Output("indices", results[3])
	fibonacci := []int64{0, 1, 1, 2, 3, 5}
	for n := range fibonacci {
		kntest.TestAll(t, g, kn.Tensors{"trips": tensor.Scalar(int32(n))}, kn.Tensors{
			"last":      tensor.Scalar(fibonacci[n]),
			"fibonacci": tensor.Of(fibonacci[:n], n),
			"indices":   tensor.Of([]int64{0, 0, 1, 1, 2, 2, 3, 3, 4, 4}[:2*n], n, 2),
		})
	}
	if err := runOnce(t.Context(), t, g, kn.Tensors{"trips": tensor.Scalar(int32(-1))}); !errors.Is(err, kn.ErrInput) {
		t.Errorf("a negative size gave %v", err)
	}
}

func TestLoopSwapsItsState(t *testing.T) {
	g := graph.New()
	state := valueList{g.Input("a", dtype.F32, shape.Of("n")), g.Input("b", dtype.F32, shape.Of("m"))}
	results := g.Loop(shape.Fixed(3), state, func(_ graph.Value, s valueList) valueList { return valueList{s[1], s[0]} })
	g.Output("a", results[0])
	g.Output("b", results[1])
	kntest.TestAll(t, g, kn.Tensors{"a": floatVector(1), "b": floatVector(2, 3)},
		kn.Tensors{"a": floatVector(2, 3), "b": floatVector(1)})
}

func collatz() *graph.Graph {
	g := graph.New()
	number := func(x float64) graph.Value { return g.Scalar(dtype.I64, x) }
	state := valueList{g.Input("start", dtype.I64, nil), g.Const(tensor.Zeros(dtype.I64, 0))}
	results := g.While(state,
		func(s valueList) graph.Value { return g.NotEqual(s[0], number(1)) },
		func(_ graph.Value, s valueList) valueList {
			next := g.If(g.Equal(g.Mod(s[0], number(2)), number(0)),
				func() valueList { return valueList{g.Div(s[0], number(2))} },
				func() valueList { return valueList{g.Add(g.Mul(s[0], number(3)), number(1))} })[0]
			return valueList{next, g.Concat(0, s[1], g.Reshape(s[0], shape.Of(1))), next}
		})
	g.Output("before", results[1])
	g.Output("after", results[2])
	return g
}

func TestWhileWithGrowingState(t *testing.T) {
	path := []int64{6, 3, 10, 5, 16, 8, 4, 2, 1}
	for _, from := range []int{0, 7, 8} {
		n := len(path) - 1 - from
		kntest.TestAll(t, collatz(), kn.Tensors{"start": tensor.Scalar(path[from])},
			kn.Tensors{"before": tensor.Of(path[from:from+n], n), "after": tensor.Of(path[from+1:], n)})
	}
}

func TestEndlessLoopStopsWhenCancelled(t *testing.T) {
	g := graph.New()
	g.Output("y", g.While(valueList{g.Input("x", dtype.Bool, nil)},
		func(s valueList) graph.Value { return s[0] },
		func(_ graph.Value, s valueList) valueList { return s })[0])
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := runOnce(ctx, t, g, kn.Tensors{"x": tensor.Scalar(true)}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestNestedLoopsSeeOuterValuesAndSizes(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	squares := g.Mul(x, x)
	sums := g.Loop(shape.Symbol("n"), nil, func(i graph.Value, _ valueList) valueList {
		return g.Loop(g.SizeOf(i), valueList{g.Scalar(dtype.F32, 0)}, func(j graph.Value, s valueList) valueList {
			return valueList{g.Add(s[0], g.Gather(squares, j, 0))}
		})
	})
	g.Output("y", sums[0])
	kntest.TestAll(t, g, kn.Tensors{"x": floatVector(1, 2, 3, 4)}, kn.Tensors{"y": floatVector(0, 1, 5, 14)})
	kntest.TestAll(t, g, kn.Tensors{"x": floatVector()}, kn.Tensors{"y": floatVector()})
}

func TestCollectedValuesMustKeepTheirShape(t *testing.T) {
	g := graph.New()
	g.Output("y", g.Loop(shape.Fixed(2), nil, func(i graph.Value, _ valueList) valueList {
		return valueList{g.Iota(dtype.I64, g.SizeOf(i))}
	})[0])
	if err := runOnce(t.Context(), t, g, nil); !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), "one shape") {
		t.Errorf("got %v", err)
	}
}

func TestEachCallHasItsOwnSizes(t *testing.T) {
	callee := graph.New()
	v, count := callee.Input("v", dtype.F32, shape.Of("n")), callee.Input("count", dtype.I64, nil)
	head := firstFew(callee, v, callee.SizeOf(count))
	callee.Output("y", callee.Loop(shape.Symbol("n"), valueList{head}, func(_ graph.Value, s valueList) valueList {
		return valueList{callee.Concat(0, s[0], head)}
	})[0])

	g := graph.New()
	a, b := g.Input("a", dtype.F32, shape.Of("m")), g.Input("b", dtype.F32, shape.Of("n"))
	k := g.Input("k", dtype.I64, nil)
	g.Output("y", g.Concat(0, g.Call(callee, a, k)[0], g.Call(callee, b, g.Add(k, k))[0]))
	kntest.TestAll(t, g, kn.Tensors{"a": floatVector(7), "b": floatVector(1, 2), "k": tensor.Scalar(int64(1))},
		kn.Tensors{"y": floatVector(7, 7, 1, 2, 1, 2, 1, 2)})
}

func TestTopK(t *testing.T) {
	nan := float32(math.NaN())
	g := graph.New()
	values, positions := g.TopK(g.Input("x", dtype.F32, shape.Of(2, "n")), -1, g.SizeOf(g.Input("k", dtype.I64, nil)))
	g.Output("values", values)
	g.Output("positions", positions)
	in := kn.Tensors{"x": tensor.Of([]float32{1, 5, 5, 7, nan, -1, -3, -2}, 2, 4), "k": tensor.Scalar(int64(3))}
	kntest.TestAll(t, g, in, kn.Tensors{
		"values":    tensor.Of([]float32{7, 5, 5, -1, -2, -3}, 2, 3),
		"positions": tensor.Of([]int64{3, 1, 2, 1, 3, 2}, 2, 3),
	})
	in["k"] = tensor.Scalar(int64(5))
	if err := runOnce(t.Context(), t, g, in); !errors.Is(err, kn.ErrInput) || !strings.Contains(err.Error(), "TopK") {
		t.Errorf("a k beyond the axis gave %v", err)
	}
}

func TestMisuseOfControlFlow(t *testing.T) {
	just := func(v ...graph.Value) func() valueList { return func() valueList { return v } }
	for want, build := range map[string]func(g *graph.Graph, c, x graph.Value) valueList{
		"must be bool":        func(g *graph.Graph, _, x graph.Value) valueList { return g.If(x, just(x), just(x)) },
		"only sizes may diff": func(g *graph.Graph, c, x graph.Value) valueList { return g.If(c, just(x), just(c)) },
		"and the other 1":     func(g *graph.Graph, c, x graph.Value) valueList { return g.If(c, just(x, x), just(x)) },
		"is nil":              func(g *graph.Graph, c, x graph.Value) valueList { return g.If(c, just(x), nil) },
		"Add(f32[], bool[])": func(g *graph.Graph, c, x graph.Value) valueList {
			return g.If(c, func() valueList { return valueList{x, g.Add(x, c)} }, just(x, x))[1:]
		},
		"zero Value": func(g *graph.Graph, _, x graph.Value) valueList {
			return g.If(graph.Value{}, just(x, x, x), just(x, x, x))[2:]
		},
		"outside the branch": func(g *graph.Graph, c, x graph.Value) valueList {
			var inner graph.Value
			g.If(c, func() valueList { inner = g.Neg(x); return valueList{inner} }, just(x))
			return valueList{inner}
		},
		"cannot add inputs": func(g *graph.Graph, c, x graph.Value) valueList {
			return g.If(c, func() valueList { return valueList{g.Input("late", dtype.F32, nil)} }, just(x))
		},
		"only sizes may change": func(g *graph.Graph, c, x graph.Value) valueList {
			return g.Loop(shape.Fixed(1), valueList{x}, func(graph.Value, valueList) valueList { return valueList{c} })
		},
		"returns 0 values": func(g *graph.Graph, _, x graph.Value) valueList {
			return g.Loop(shape.Fixed(1), valueList{x}, func(graph.Value, valueList) valueList { return nil })
		},
		"not by itself the size": func(g *graph.Graph, c, x graph.Value) valueList {
			var inner shape.Size
			y := g.If(c, func() valueList { inner = g.SizeOf(g.Cast(x, dtype.I64)); return valueList{x} }, just(x))
			return valueList{g.Broadcast(y[0], shape.Of(inner))}
		},
	} {
		g := graph.New()
		g.Output("y", build(g, g.Input("c", dtype.Bool, nil), g.Input("x", dtype.F32, nil))[0])
		if _, err := kn.Compile(g); err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTextShowsSubgraphs(t *testing.T) {
	lines := strings.Split(collatz().String(), "\n")
	isNested := func(line string) bool { return strings.HasPrefix(line, "\t\t") && strings.Contains(line, "= div") }
	if !slices.ContainsFunc(lines, isNested) {
		t.Errorf("the branch within the loop is missing from:\n%s", strings.Join(lines, "\n"))
	}
}
