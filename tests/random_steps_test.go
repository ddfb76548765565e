package tests

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A step adds an operation to a random graph. It returns the zero value if it finds no operand.
type step func(*generator) value

// on makes a step of an operation on one value that suits and has at least the given rank.
func on(suits func(value) bool, rank int, build func(*generator, value) value) step {
	return func(g *generator) value {
		if x, ok := g.pick(func(x value) bool { return suits(x) && len(x.Shape()) >= rank }); ok {
			return build(g, x)
		}
		return value{}
	}
}

var randomSteps = slices.Concat(
	slices.Repeat([]step{on(isNumber, 0, (*generator).arithmetic)}, 6),
	slices.Repeat([]step{
		on(isFloat, 0, (*generator).smooth), on(anyValue, 0, (*generator).clamp), on(anyValue, 0, (*generator).cast),
		on(isExact, 0, (*generator).discontinuous), on(anyValue, 0, (*generator).reshape),
		on(anyValue, 1, (*generator).slice), on(anyValue, 2, (*generator).permute), on(anyValue, 0, (*generator).reduce),
		on(isNumber, 1, (*generator).matMul),
	}, 2),
	[]step{
		on(anyValue, 0, (*generator).choose), on(anyValue, 0, (*generator).broadcast),
		on(anyValue, 1, (*generator).concat), on(anyValue, 1, (*generator).pad), on(anyValue, 1, (*generator).gather),
		on(anyValue, 1, (*generator).scatter), on(isExact, 1, (*generator).sort), on(isNumber, 1, (*generator).cumSum),
		on(isNumber, 3, (*generator).conv), on(isNumber, 3, (*generator).pool), on(isFloat, 1, (*generator).softmax),
		on(isFloat, 1, (*generator).layerNorm), on(isFloat, 2, (*generator).attention), (*generator).fromSizes,
	},
)

func (g *generator) add(x, y value) value {
	v := oneOf(g, g.Add, g.Add, g.Sub)(x.Value, y.Value)
	return computed(v, x.bound+y.bound, max(x.grain, y.grain), x.slack+y.slack, x, y)
}

func (g *generator) mul(x, y value) value {
	return computed(g.Mul(x.Value, y.Value), x.bound*y.bound, x.grain+y.grain, x.slack*y.bound+y.slack*x.bound, x, y)
}

func (g *generator) arithmetic(x value) value {
	y := g.partner(x.DType(), x.Shape(), isNumber)
	if g.chance(3) {
		x, y = y, x
	}
	return oneOf(g, g.add, g.mul)(x, y)
}

// atLeastOne returns |x| + 1, which is far from where division, logarithms and roots are ill-conditioned.
func (g *generator) atLeastOne(x value) value {
	return computed(g.Add(g.Abs(x.Value), g.Scalar(x.DType(), 1)), x.bound+1, x.grain, x.slack, x)
}

func (g *generator) smooth(x value) value {
	const slope = 1.2 // no function here is steeper
	switch g.below(8) {
	case 0:
		return approximated(g.Exp(x.Value), math.Exp(x.bound), x.slack*math.Exp(x.bound), x)
	case 1:
		x = g.atLeastOne(x)
		return approximated(oneOf(g, g.Log, g.Sqrt, g.Reciprocal)(x.Value), math.Sqrt(x.bound), x.slack, x)
	case 2:
		y := g.atLeastOne(g.partner(x.DType(), x.Shape(), isNumber))
		return approximated(g.Div(x.Value, y.Value), x.bound, x.slack+y.slack*x.bound, x, y)
	case 3:
		x, power := g.atLeastOne(x), oneOf(g, -1, 0.5, 1, 1.5, 2, 3)
		bound := math.Pow(x.bound, max(power, 1))
		return approximated(g.Pow(x.Value, g.Scalar(x.DType(), power)), bound, 3*x.slack*bound, x)
	case 4, 5:
		return approximated(oneOf(g, g.Gelu, g.Silu, g.Mish, g.Softplus)(x.Value), x.bound+1, slope*x.slack, x)
	}
	return approximated(oneOf(g, g.Tanh, g.Sigmoid, g.Erf, g.Sin, g.Cos, g.Atan)(x.Value), 1.6, slope*x.slack, x)
}

func (g *generator) clamp(x value) value {
	if x.DType() == dtype.Bool {
		return value{Value: g.Not(x.Value)}
	}
	switch g.below(4) {
	case 0:
		return movedTo(oneOf(g, g.Relu, g.Neg, g.Abs)(x.Value), x)
	case 1:
		y := g.partner(x.DType(), x.Shape(), anyValue)
		return movedTo(oneOf(g, g.Min, g.Max)(x.Value, y.Value), x, y)
	}
	return movedTo(g.Clamp(x.Value, oneOf(g, -inf, -1, 0, 2), oneOf(g, inf, 0, 1, 6)), x, value{bound: 2})
}

func (g *generator) discontinuous(x value) value {
	t, y := x.DType(), g.partner(x.DType(), x.Shape(), isExact)
	op := oneOf(g, graph.BinaryOps()...)
	switch {
	case t.IsFloat() && g.chance(3):
		return value{Value: oneOf(g, g.Floor, g.Ceil, g.Round)(x.Value), bound: x.bound + 1}
	case t.IsInt() && g.chance(8):
		return value{Value: g.Not(x.Value)}
	case !op.Accepts(t) || t.IsFloat():
		op = oneOf(g, graph.Equal, graph.NotEqual, graph.Less, graph.LessEqual, graph.Greater, graph.GreaterEqual)
		if t == dtype.Bool {
			op = graph.Xor
		}
	case op == graph.Div || op == graph.Rem || op == graph.Mod:
		y.Value = g.Or(y.Value, g.Scalar(t, oneOf(g, 1.0, 2)))
	}
	return value{Value: g.Binary(op, x.Value, y.Value)}
}

func (g *generator) choose(x value) value {
	condition, y := g.partner(dtype.Bool, x.Shape(), anyValue), g.partner(x.DType(), x.Shape(), anyValue)
	return movedTo(g.Select(condition.Value, x.Value, y.Value), x, y)
}

func (g *generator) cast(x value) value {
	from, to := x.DType(), oneOf(g, oneOf(g, g.types...), oneOf(g, dtype.All()...))
	switch {
	case !isExact(x) && (!to.IsFloat() || precision[to] >= precision[from] || to.Size() == from.Size()):
		return value{}
	case from.IsInt() && from.Size() == to.Size() && to != dtype.Bool && g.chance(2):
		return value{Value: g.BitCast(x.Value, to), bound: inf}
	case from.IsInt() && g.chance(2):
		return value{Value: g.Cast(g.Rem(x.Value, g.Scalar(from, 4)), to), bound: 3}
	case from.IsInt():
		x.bound, x.grain = inf, 0
	case from == dtype.Bool:
		x.bound, x.grain = 1, 0
	}
	return movedTo(g.Cast(x.Value, to), x)
}

func (g *generator) fromSizes() value {
	t, count := oneOf(g, g.types...), g.size()
	bound := float64(g.most(count))
	return value{Value: oneOf(g, g.Iota(t, count), g.Cast(g.ValueOf(count), t)), bound: bound}
}

// axis returns an axis of x, counted from either end, and its position.
func (g *generator) axis(x value) (written, position int) {
	position = g.below(len(x.Shape()))
	return oneOf(g, position, position-len(x.Shape())), position
}

func (g *generator) reshape(x value) value {
	sizes := x.Shape()
	if len(sizes) == 0 || g.chance(4) {
		return movedTo(g.Unsqueeze(x.Value, g.below(len(sizes)+1)), x)
	}
	written, axis := g.axis(x)
	n, fixed := sizes[axis].Int()
	switch factor := g.between(2, 4); {
	case fixed && n == 1:
		return movedTo(g.Squeeze(x.Value, written), x)
	case fixed && n%factor == 0:
		sizes = slices.Replace(sizes, axis, axis+1, shape.Fixed(factor), shape.Fixed(n/factor))
	case axis > 0 && g.chance(2):
		sizes = slices.Replace(sizes, axis-1, axis+1, sizes[axis-1].Mul(sizes[axis]))
	case g.chance(2):
		slices.Reverse(sizes)
	default:
		return movedTo(g.Flatten(x.Value, written), x)
	}
	return movedTo(g.Reshape(x.Value, sizes), x)
}

func (g *generator) permute(x value) value {
	return movedTo(g.Permute(x.Value, g.random.Perm(len(x.Shape()))...), x)
}

func (g *generator) slice(x value) value {
	axis, _ := g.axis(x)
	switch g.below(4) {
	case 0:
		return movedTo(g.Flip(x.Value, axis), x)
	case 1:
		return movedTo(g.Slice(x.Value, axis, oneOf(g, -1, -2, 3), oneOf(g, -graph.End, 0), -g.between(1, 2)), x)
	}
	return movedTo(g.Slice(x.Value, axis, oneOf(g, 0, 0, 1, -2), oneOf(g, graph.End, -1, 3), g.between(1, 2)), x)
}

func (g *generator) broadcast(x value) value {
	sizes := x.Shape()
	if len(sizes) > 0 && g.chance(2) {
		axis, _ := g.axis(x)
		return movedTo(oneOf(g, g.Repeat, g.RepeatEach)(x.Value, axis, g.size()), x)
	}
	for i, size := range sizes {
		if size == shape.Fixed(1) {
			sizes[i] = g.size()
		}
	}
	return movedTo(g.Broadcast(x.Value, append(g.shape(g.below(2)), sizes...)), x)
}

func (g *generator) concat(x value) value {
	written, axis := g.axis(x)
	parts := []value{x}
	for range g.between(1, 3) {
		sizes := x.Shape()
		sizes[axis] = oneOf(g, sizes[axis], g.size())
		y := g.partner(x.DType(), sizes, anyValue)
		parts = slices.Insert(parts, g.below(len(parts)+1), movedTo(g.Broadcast(y.Value, sizes), y))
	}
	var operands []graph.Value
	for _, part := range parts {
		operands = append(operands, part.Value)
	}
	return movedTo(g.Concat(written, operands...), parts...)
}

func (g *generator) pad(x value) value {
	options := graph.PadOptions{
		Mode:  oneOf(g, graph.PadValue, graph.PadValue, graph.PadEdge, graph.PadReflect, graph.PadWrap),
		Value: oneOf(g, 0.0, 0, 1, -1),
	}
	for _, size := range x.Shape() {
		before, after := 0, 0
		if least := g.least(size); g.chance(2) && (least > 0 || options.Mode == graph.PadValue) {
			before, after = g.between(-min(least/2, 1), 3), g.below(3)
		}
		options.Before, options.After = append(options.Before, before), append(options.After, after)
	}
	return movedTo(g.Pad(x.Value, options), x, value{bound: 1})
}

// indices returns valid positions on an axis, negative and repeated ones too.
func (g *generator) indices(size shape.Size) graph.Value {
	t, sizes, n := oneOf(g, dtype.I32, dtype.I64), g.shape(g.below(3)), g.least(size)
	if n == 0 {
		return g.Flip(g.Iota(t, size), 0)
	}
	random := rand.New(rand.NewPCG(g.random.Uint64(), 0))
	fill := func(dims []int) *tensor.Tensor {
		return tabulate(dims, func([]int) float64 { return float64(random.IntN(2*n) - n) }).as(t)
	}
	if dims, fixed := sizes.Ints(); fixed && g.chance(2) {
		return g.Const(fill(dims))
	}
	return g.fed(t, sizes, fill)
}

func (g *generator) gather(x value) value {
	written, axis := g.axis(x)
	return movedTo(g.Gather(x.Value, g.indices(x.Shape()[axis]), written), x)
}

func (g *generator) scatter(x value) value {
	written, axis := g.axis(x)
	indices, options := g.indices(x.Shape()[axis]), graph.ScatterOptions{Axis: written}
	y := g.partner(x.DType(), slices.Concat(x.Shape()[:axis], indices.Shape(), x.Shape()[axis+1:]), anyValue)
	switch {
	case x.DType().IsInt():
		options.Combine = oneOf(g, 0, graph.Add, graph.Mul, graph.Min, graph.Max)
	case x.DType().IsFloat():
		options.Combine = oneOf(g, 0, graph.Add, graph.Min, graph.Max)
	}
	v := g.Scatter(x.Value, indices, y.Value, options)
	if options.Combine != graph.Add {
		return movedTo(v, x, y)
	}
	n := float64(g.most(indices.Shape().Count()))
	sum := computed(v, x.bound+n*y.bound, max(x.grain, y.grain), x.slack+n*y.slack, x, y)
	if !isExact(sum) && x.DType().Size() == 2 {
		return value{} // each update rounds
	}
	return sum
}

func (g *generator) sort(x value) value {
	axis, _ := g.axis(x)
	sorted, positions := oneOf(g, g.Sort, g.SortDescending)(x.Value, axis)
	return oneOf(g, movedTo(sorted, x), value{Value: positions})
}
