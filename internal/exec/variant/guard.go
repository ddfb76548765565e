package variant

import (
	"errors"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/shape"
)

// A Question is a value that follows from constants, sizes and inputs of the graph, with no branch or loop.
type Question struct {
	// Inputs and Sizes are what the answer depends on.
	Inputs []*ir.Value
	Sizes  []string

	binds  []*ir.Node // of the symbols that it needs, in order
	value  *ir.Value
	limits quota.Limits
	margin shape.Size // without a value, the question is whether this is 0 or more
}

// Origins says where the values and symbols of a graph that is being built come from.
type Origins struct {
	Inputs  map[*ir.Value]bool  // of the whole graph, and not of a loop's body
	Symbols map[string]bool     // in the shapes of those
	Binds   map[string]*ir.Node // by symbol
	Limits  quota.Limits        // on working out an answer
}

// Ask returns v as a question, or nil if it is not one.
func Ask(v *ir.Value, origins Origins) *Question {
	q, seen, names, answerable := &Question{value: v, limits: origins.Limits}, map[*ir.Node]bool{}, ir.SymbolNames{}, true
	for work := []*ir.Node{v.Node}; len(work) > 0 && answerable; {
		n := work[len(work)-1]
		if work = work[:len(work)-1]; seen[n] {
			continue
		}
		seen[n] = true
		switch n.Op.(type) {
		case ir.Input:
			q.Inputs, answerable = append(q.Inputs, n.Results[0]), origins.Inputs[n.Results[0]]
		case ir.Bind:
			q.binds = append(q.binds, n)
		case ir.Seed, ir.If, ir.Loop, ir.Host, ir.Composite, ir.Pool: // random, or not bounded in time by their memory
			return nil
		}
		for _, arg := range n.Args {
			work = append(work, arg.Node)
		}
		n.EachSize(func(size shape.Size) {
			for _, name := range names.In(size) {
				if bind := origins.Binds[name]; bind != nil {
					work = append(work, bind)
				} else if !origins.Symbols[name] {
					answerable = false
				} else if !slices.Contains(q.Sizes, name) {
					q.Sizes = append(q.Sizes, name)
				}
			}
		})
	}
	if !answerable {
		return nil
	}
	slices.SortFunc(q.binds, func(m, n *ir.Node) int { return m.Results[0].ID - n.Results[0].ID })
	return q
}

// AskAtLeast returns the question whether a >= b, or nil if they depend on more than the sizes of the inputs.
// The answer is false for a size that fails to evaluate.
func AskAtLeast(a, b shape.Size, origins Origins) *Question {
	q := &Question{margin: a.Sub(b)}
	q.Sizes = q.margin.Symbols()
	if slices.ContainsFunc(q.Sizes, func(name string) bool { return !origins.Symbols[name] }) {
		return nil
	}
	return q
}

// InputName returns the name of a value that is an input.
func InputName(v *ir.Value) string { return v.Node.Op.(ir.Input).Name }

// Lacks returns what the answer needs and an example does not have, or nil.
func (q *Question) Lacks(example Example, what string) *LackError {
	lack := &LackError{What: what}
	for _, v := range q.Inputs {
		if _, ok := example.Values[InputName(v)]; !ok {
			lack.Values = append(lack.Values, InputName(v))
		}
	}
	for _, name := range q.Sizes {
		if _, ok := example.Sizes[name]; !ok {
			lack.Sizes = append(lack.Sizes, name)
		}
	}
	if lack.Values == nil && lack.Sizes == nil {
		return nil
	}
	return lack
}

// ErrTooLarge means that an answer depends on an input with more than [MaxElements].
var ErrTooLarge = errors.New("the input is not small")

// Answer returns the value, in dense memory of its own, for an example that lacks nothing.
func (q *Question) Answer(example Example) (answer array.Array, err error) {
	if q.value == nil {
		margin, undefined := q.margin.Eval(example.Sizes)
		return array.Of([]bool{undefined == nil && margin >= 0}), nil
	}
	symbols := map[string]int{}
	for _, name := range q.Sizes {
		symbols[name] = example.Sizes[name]
	}
	sizes := ir.NewSizes(symbols)
	var spent int64
	folder := eval.Folder[array.Array]{
		Enter: func(v *ir.Value) (*array.Array, bool) {
			switch op := v.Node.Op.(type) {
			case ir.Input:
				if example.Values[op.Name].Len() > MaxElements {
					ir.Failf("%q: %w", op.Name, ErrTooLarge)
				}
				return new(example.Values[op.Name]), false
			case ir.Constant:
				return new(ir.Must(op.Load())), false
			}
			return nil, true
		},
		Compute: func(v *ir.Value, args []*array.Array) *array.Array {
			return new(q.evaluate(v.Node.Op, args, sizes, &spent))
		},
	}
	err = ir.Try(func() {
		for _, n := range q.binds {
			name, _ := n.Op.(ir.Bind).Symbol.Name()
			symbols[name] = int(min(folder.Fold(n.Args[0]).At(0).Int(), ir.MaxBound+1))
		}
		answer = ir.Must(folder.Fold(q.value).Clone())
	})
	return answer, err
}

// evaluate first applies the type rule to the actual sizes, since no check of the graph has been tested.
func (q *Question) evaluate(op ir.Op, operands []*array.Array, sizes *ir.Sizes, spent *int64) array.Array {
	args, types := make([]array.Array, len(operands)), make([]ir.Type, len(operands))
	for i, a := range operands {
		args[i], types[i] = *a, ir.Type{DType: a.DType, Shape: shape.FromInts(a.Dims)}
	}
	if sized, ok := op.(ir.SizedOp); ok {
		op = sized.MapSizes(func(size shape.Size) shape.Size { return shape.Fixed(sizes.Int(size)) })
	}
	result := op.Infer(&ir.Checks{}, types)[0]
	dims, _ := result.Shape.Ints()
	*spent += int64(ir.Must(array.ByteSize(dtype.F64, dims))) // the evaluator may hold a view densely, and as f64
	ir.Must(0, q.limits.CheckMemory("the work of settling the graph", *spent))
	return ir.Must(eval.Apply(op, result, args))
}

// A Guard is the answer on which a graph was built.
type Guard struct {
	*Question
	Want array.Array
}

// Holds reports whether an example that lacks nothing gives the same answer.
func (g Guard) Holds(example Example) bool {
	got, err := g.Answer(example)
	return err == nil && same(got, g.Want)
}
