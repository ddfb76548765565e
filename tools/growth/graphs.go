package main

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

type attrs = onnxtest.Attrs

// A builder adds nodes to a model whose input x is f32[batch,4], until it has enough.
type builder struct {
	*onnxtest.Model
	x      string
	nodes  int // that are wanted
	nested int // that lie in subgraphs
}

func (b *builder) count() int { return len(b.Graph.Nodes) + b.nested }

// chain applies step to x again and again, and makes the result an output.
func (b *builder) chain(x string, step func(x string, i int) string) {
	for i := 0; b.count() < b.nodes; i++ {
		x = step(x, i)
	}
	b.Output(x)
}

// fan returns values that together take a share of the nodes.
func (b *builder) fan(share float64, branch func(i int) string) (values []string) {
	for i := 0; b.count() < int(share*float64(b.nodes)); i++ {
		values = append(values, branch(i))
	}
	return values
}

func (b *builder) join(op string, values []string, more ...any) string {
	for _, v := range values {
		more = append(more, v)
	}
	return b.Op(op, more...)
}

// number differs for each i, so that no two nodes can be merged.
func number(i int) float64 { return 1 + float64(i)/(1<<20) }

func (b *builder) scaled(i int) string { return b.Op("Mul", b.x, number(i)) }

func (b *builder) layer(x string, i, cols int) string {
	weights := make([]float32, 4*cols)
	for j := range weights {
		weights[j] = float32(number(i+j)) / 4
	}
	return b.Op("MatMul", x, tensor.Of(weights, 4, cols))
}

func (b *builder) choose(condition, x string) string {
	then, otherwise := b.Subgraph(), b.Subgraph()
	then.Output(then.Op("Neg", x))
	otherwise.Output(otherwise.Op("Cos", x))
	b.nested += 2
	return b.Op("If", condition, attrs{"then_branch": then, "else_branch": otherwise})
}

func (b *builder) isPositive(x string) string {
	return b.Op("Greater", b.Op("ReduceSum", x, attrs{"keepdims": 0}), 0.0)
}

var graphs = []struct {
	name  string
	build func(b *builder)
}{
	{"fused", func(b *builder) {
		b.chain(b.x, func(x string, i int) string { return b.Op("Tanh", b.Op("Add", x, number(i))) })
	}},
	{"affine", func(b *builder) {
		b.chain(b.x, func(x string, i int) string { return b.Op("Add", b.Op("Mul", x, -1.0), number(i)) })
	}},
	{"layers", func(b *builder) {
		b.chain(b.x, func(x string, i int) string { return b.Op("Softmax", b.layer(x, i, 4)) })
	}},
	{"ladder", func(b *builder) {
		b.chain(b.x, func(x string, i int) string { return b.Op("Tanh", b.Op("Add", x, b.Op("Relu", b.layer(x, i, 4)))) })
	}},
	{"concat", func(b *builder) { b.Output(b.join("Concat", b.fan(1, b.scaled), attrs{"axis": 1})) }},
	{"sum", func(b *builder) {
		b.x = b.layer(b.x, 0, 4)
		b.Output(b.join("Sum", b.fan(1, b.scaled)))
	}},
	{"alive", func(b *builder) { // values of many sizes, of which every other one dies early and leaves a gap
		values := b.fan(1.0/3, func(i int) string { return b.layer(b.x, i, 1+i%40) })
		x := b.x
		for _, first := range []int{0, 1} {
			for i := first; i < len(values); i += 2 {
				x = b.Op("Add", x, b.Op("ReduceMean", values[i], []int{1}))
			}
		}
		b.Output(x)
	}},
	{"outputs", func(b *builder) { b.Output(b.fan(1, b.scaled)...) }},
	{"inputs", func(b *builder) {
		b.chain(b.x, func(x string, i int) string {
			return b.Op("Add", x, b.Input(fmt.Sprint("x", i), dtype.F32, "batch", 4))
		})
	}},
	{"symbols", func(b *builder) {
		b.chain(b.x, func(x string, i int) string {
			own := b.Input(fmt.Sprint("x", i), dtype.F32, fmt.Sprint("n", i))
			return b.Op("Add", x, b.Op("ReduceSum", own))
		})
	}},
	{"concat-symbols", func(b *builder) {
		parts := b.fan(1, func(i int) string { return b.Op("Relu", b.Input(fmt.Sprint("x", i), dtype.F32, fmt.Sprint("n", i))) })
		b.Output(b.join("Concat", parts, attrs{"axis": 0}))
	}},
	{"views", func(b *builder) {
		b.chain(b.x, func(x string, _ int) string {
			x = b.Op("Slice", b.Op("Transpose", x), []int{-1}, []int{-5}, []int{0}, []int{-1})
			return b.Op("Transpose", b.Op("Squeeze", b.Op("Unsqueeze", x, []int{1}), []int{1}))
		})
	}},
	{"shapes", func(b *builder) {
		b.chain(b.x, func(x string, i int) string {
			rows := b.Op("Sub", b.Op("Add", b.Op("Gather", b.Op("Shape", x), []int{0}), i), i)
			return b.Op("Sin", b.Op("Reshape", x, b.Op("Concat", rows, []int{-1}, attrs{"axis": 0})))
		})
	}},
	{"constants", func(b *builder) {
		c := b.Const([]float64{1, 2, 3, 4})
		b.chain(b.x, func(x string, i int) string {
			c = b.Op("Cos", b.Op("Add", c, number(i)))
			return b.Op("Max", x, c)
		})
	}},
	{"ifs", func(b *builder) {
		b.chain(b.x, func(x string, _ int) string { return b.choose(b.isPositive(x), x) })
	}},
	{"ifs-abreast", func(b *builder) {
		condition := b.isPositive(b.x)
		b.Output(b.join("Sum", b.fan(1, func(i int) string { return b.choose(condition, b.scaled(i)) })))
	}},
	{"nonzero", func(b *builder) { // each size depends on data, and each branch can see all those before it
		b.chain(b.x, func(x string, _ int) string {
			found := b.Op("Cast", b.Op("NonZero", x), attrs{"to": dtype.F32})
			return b.choose(b.isPositive(found), x)
		})
	}},
	{"shared", func(b *builder) { // each branch reads the end of a chain of views, and of one of constants
		view, c := b.x, b.Const(make([]float64, 4))
		b.chain(b.x, func(x string, _ int) string {
			view, c = b.Op("Slice", view, []int{-1}, []int{-5}, []int{1}, []int{-1}), b.Op("Cos", c)
			return b.choose(b.isPositive(x), b.Op("Sum", x, view, c))
		})
	}},
	{"loops", func(b *builder) {
		b.chain(b.x, func(x string, _ int) string {
			body := b.Subgraph()
			body.Input("trip", dtype.I64)
			body.Output(body.Op("Identity", body.Input("going", dtype.Bool)), body.Op("Cos", body.Input("state", dtype.F32, "batch", 4)))
			b.nested += 2
			return b.Op("Loop", 2, "", x, attrs{"body": body})
		})
	}},
}
