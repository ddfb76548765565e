package ir

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// MaxBound is the largest value that [Bind] accepts. No axis in memory is as long.
const MaxBound = 1 << min(47, bits.UintSize-3)

// Endless is the number of trips of a loop that only its condition ends.
var Endless = shape.Fixed(math.MaxInt)

// Sole returns the one element of v as a scalar.
func (b *Builder) Sole(what string, v *Value) *Value {
	b.Require("the number of elements in "+what, v.Shape.Count(), IsEqual, one)
	return b.Reshape(v, nil)
}

// Bind returns the one integer in v as a size. A run fails if it is negative.
func (b *Builder) Bind(v *Value) shape.Size {
	definedOn(v.DType.IsInt(), v.DType)
	v = b.Sole("a size", v)
	var size shape.Size
	if dim, ok := v.Node.Op.(Dim); ok {
		size = dim.Size
	} else if n, ok := v.Uniform(); ok && n.Int() <= MaxBound {
		size = shape.Fixed(int(max(n.Int(), -MaxBound)))
	} else {
		return b.Apply(Bind{Symbol: NewSymbol("n")}, b.Cast(v, dtype.I64)).Shape[0]
	}
	b.Require("a size", size, IsAtLeast, zero)
	return size
}

// Guard makes a run fail, before it enters any later branch or loop, unless an i64 scalar is 0.
func (b *Builder) Guard(what string, count *Value) {
	b.Require(what, b.Apply(Bind{NewSymbol("n"), true}, count).Shape[0], IsEqual, shape.Fixed(0))
}

// SplitSign returns two i64 values that can be bound, and whose difference is v: a position or an amount that may be
// negative. One beyond ±[MaxBound] is cut short there.
func (b *Builder) SplitSign(v *Value) (above, below *Value) {
	below = b.Unary(elem.Neg, b.Clamp(v, b.Like(v, -MaxBound), b.Like(v, 0)))
	return b.Clamp(v, b.Like(v, 0), b.Like(v, MaxBound)), below
}

// If returns the results of one of two regions without parameters, as the one bool in condition says.
// Their sizes may differ, but not their element types or ranks.
func (b *Builder) If(condition *Value, then, otherwise *Region) []*Value {
	if len(then.Results) != len(otherwise.Results) {
		Failf("one branch has %d results and the other %d", len(then.Results), len(otherwise.Results))
	}
	outcome := Outcome{serial: serials.Add(1)}
	fresh := map[[2]shape.Size]shape.Size{}
	for i, v := range then.Results {
		t, other := v.Type, otherwise.Results[i].Type
		if t.DType != other.DType || t.Rank() != other.Rank() {
			Failf("result %d is %v in one branch and %v in the other: only sizes may differ", i, t, other)
		}
		for axis, size := range v.Shape {
			pair := [2]shape.Size{size, other.Shape[axis]}
			if pair[0] == pair[1] {
				continue
			}
			if _, ok := fresh[pair]; !ok {
				fresh[pair] = outcome.define()
			}
			t = t.WithSize(axis, fresh[pair])
		}
		outcome.Results = append(outcome.Results, t)
	}
	captured := captures(then, otherwise)
	op := If{then.graph(captured), otherwise.graph(captured), outcome}
	return b.ApplyAll(op, slices.Insert(captured, 0, b.Sole("a condition", condition))...)
}

func (o *Outcome) define() shape.Size {
	o.Fresh = append(o.Fresh, NewSymbol("n"))
	return o.Fresh[len(o.Fresh)-1]
}

// A LoopSpec is what [Builder.Loop] needs besides the body. The fields mean what they do in [Loop].
type LoopSpec struct {
	Trips            shape.Size
	Carried, Scanned []*Value
	While, Reverse   bool
	// SameShapes requires the carried values to keep their sizes, so that those are known before the loop runs.
	// Otherwise any size that is not provably kept may vary.
	SameShapes bool
}

// A LoopBody returns the next carried values, and then the values to stack. It may read any earlier value.
type LoopBody func(index *Value, carried, scanned []*Value) []*Value

// Loop returns the last carried values and then the stacks. It calls body again whenever it finds that another
// size varies.
func (b *Builder) Loop(spec LoopSpec, body LoopBody) []*Value {
	op := Loop{Trips: spec.Trips, Carried: len(spec.Carried), Scanned: len(spec.Scanned)}
	op.While, op.Reverse, op.serial = spec.While, spec.Reverse, serials.Add(1)
	params := slices.Concat([]Type{{DType: dtype.I64}}, TypesOf(spec.Carried))
	for _, v := range spec.Scanned {
		minRank(v.Type, 1)
		params = append(params, Type{v.DType, v.Shape[1:]})
	}
	carried := params[1 : 1+op.Carried]
	var r *Region
	for r == nil || op.widen(carried, r.Results) {
		r = b.Trace(params, func(params []*Value) []*Value {
			results := slices.Clone(body(params[0], slices.Clip(params[1:1+op.Carried]), params[1+op.Carried:]))
			b.carry(results, carried, spec.SameShapes)
			return results
		})
	}
	op.describeResults(r)
	b.hoist(r, op.Varying)
	captured := captures(r)
	op.Body = r.graph(captured)
	return b.ApplyAll(op, slices.Concat(spec.Carried, spec.Scanned, captured)...)
}

// carry vets the values that a body hands to its next trip.
func (b *Builder) carry(results []*Value, carried []Type, sameShapes bool) {
	if len(results) < len(carried) {
		Failf("the body returns %d values, but the loop carries %d", len(results), len(carried))
	}
	for i, t := range carried {
		if results[i].DType != t.DType || results[i].Rank() != t.Rank() {
			Failf("carried value %d enters the body as %v and leaves it as %v: only sizes may change", i, t, results[i].Type)
		}
		if sameShapes {
			results[i] = b.Conform(results[i], t.Shape)
		}
	}
}

// widen makes a symbol of each carried size that the body changes, and reports whether there was any.
func (op *Loop) widen(carried []Type, results []*Value) bool {
	before := len(op.Varying)
	for i, t := range carried {
		for axis, size := range t.Shape {
			if size != results[i].Shape[axis] && !slices.Contains(op.Varying, size) {
				op.Varying = append(op.Varying, NewSymbol("n"))
				carried[i] = carried[i].WithSize(axis, op.Varying[len(op.Varying)-1])
			}
		}
	}
	return len(op.Varying) > before
}

func (op *Loop) describeResults(r *Region) {
	visible := func(size shape.Size) shape.Size {
		if r.Hides(size, op.Varying...) {
			return op.define()
		}
		return size
	}
	for _, v := range r.Params[1 : 1+op.Carried] {
		op.Results = append(op.Results, Type{v.DType, mapSizes(v.Shape, visible)})
	}
	length := op.Trips
	if op.While && len(r.Results) > op.Carried {
		length = op.define()
	}
	for _, v := range r.Results[op.Carried:] {
		op.Results = append(op.Results, Type{v.DType, slices.Concat(shape.Shape{length}, mapSizes(v.Shape, visible))})
	}
}
