package tests

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/testing/property"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestRandomGraphs(t *testing.T) {
	backends, typeSets := everywhere(t), [][]dtype.Type{{dtype.F32}, dtype.All(), floatTypes}
	property.Check(t, func(r *rapid.T) {
		types, seed := rapid.SampledFrom(typeSets).Draw(r, "types"), rapid.Uint64().Draw(r, "seed")
		// Each step has its own seed, so that shrinking can drop one without changing the others.
		steps := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 1, 8), 1, 8).Draw(r, "steps")
		g := generate(types, seed, slices.Concat(steps...))
		for _, batch := range g.batches {
			report := failer{t, func(text string) { r.Fatalf("n=%d: %s\n%v", batch, text, g.Graph) }}
			kntest.TestAll(report, g.Graph, g.feed(batch), nil, backends)
		}
	})
}

// A failer sends the reports of TestAll to rapid, whose T is not a testing.TB.
type failer struct {
	testing.TB
	fail func(text string)
}

func (f failer) Errorf(format string, args ...any) { f.fail(fmt.Sprintf(format, args...)) }

// A value is a graph value with what is known of its floats. Backends may differ in last bits, so the generator keeps
// such differences away from whatever would amplify them, and the default tolerances can stand.
type value struct {
	graph.Value
	bound float64 // on magnitudes; infinite if there may be huge values, infinities or NaN
	grain int     // exact values are multiples of 2^-grain
	slack float64 // estimates how far backends may differ, in roundings of 1; 0 if they must agree exactly
}

const (
	maxSlack    = 400
	maxElements = 3000
	maxRank     = 5
)

var precision = map[dtype.Type]int{dtype.BF16: 8, dtype.F16: 11, dtype.F32: 24, dtype.F64: 53}

func anyValue(value) bool  { return true }
func isExact(x value) bool { return x.slack == 0 }

// isNumber accepts what can enter arithmetic. The tolerance for 16-bit floats has room for one rounding only.
func isNumber(x value) bool {
	return x.DType().IsInt() || x.DType().IsFloat() && x.bound < inf && (isExact(x) || !elem.IsHalf(x.DType()))
}

func isFloat(x value) bool { return isNumber(x) && x.DType().IsFloat() }

// movedTo describes v, whose elements are all taken from those of the sources.
func movedTo(v graph.Value, sources ...value) value {
	result := value{Value: v}
	for _, x := range sources {
		result = value{v, max(result.bound, x.bound), max(result.grain, x.grain), max(result.slack, x.slack)}
	}
	return result
}

// computed describes v, the result of arithmetic on operands whose errors add up to inherited.
func computed(v graph.Value, bound float64, grain int, inherited float64, operands ...value) value {
	switch {
	case !v.DType().IsFloat():
		return value{Value: v}
	case slices.ContainsFunc(operands, func(x value) bool { return !isNumber(x) }):
		return value{v, bound, grain, inf}
	case inherited == 0 && math.Ldexp(max(bound, 1), grain) <= math.Ldexp(1, precision[v.DType()]):
		return value{v, bound, grain, 0}
	}
	return value{v, bound, grain, inherited + max(bound, 1)}
}

// approximated is like computed, for a function that is a few roundings off.
func approximated(v graph.Value, bound, inherited float64, operands ...value) value {
	return computed(v, bound, 0, inherited+3*max(bound, 1), operands...)
}

// A generator grows a graph that is valid for each of several values of the symbol n.
type generator struct {
	*graph.Graph
	random  *rand.Rand
	types   []dtype.Type
	batches []int
	values  []value
	read    map[graph.Value]bool
	feeds   map[string]func(batch int) *tensor.Tensor
}

var batchSize = shape.Symbol("n")

func generate(types []dtype.Type, seed uint64, steps []uint64) *generator {
	g := &generator{
		Graph: graph.New(), random: rand.New(rand.NewPCG(seed, 0)), types: types,
		read: map[graph.Value]bool{}, feeds: map[string]func(int) *tensor.Tensor{},
	}
	g.batches = []int{0, 1, g.between(2, 7)}
	g.values = []value{g.input(oneOf(g, types...), append(shape.Shape{batchSize}, g.shape(g.below(4))...))}
	for i, step := range steps {
		if step == 0 || slices.Contains(steps[:i], step) {
			step += uint64(i) << 32 // rapid favours small numbers, and so repeats them
		}
		g.random = rand.New(rand.NewPCG(seed, step))
		if x := oneOf(g, randomSteps...)(g); g.Err() == nil && g.fits(x) {
			g.values = append(g.values, x)
		}
	}
	for i, x := range g.values {
		if !g.read[x.Value] || i == len(g.values)-1 || g.chance(12) {
			g.Output(fmt.Sprint("y", i), x.Value)
		}
	}
	return g
}

func (g *generator) fits(x value) bool {
	return x.Value != graph.Value{} && x.slack <= maxSlack && len(x.Shape()) <= maxRank &&
		g.most(x.Shape().Count()) <= maxElements
}

func (g *generator) feed(batch int) kn.Tensors {
	inputs := kn.Tensors{}
	for name, feed := range g.feeds {
		inputs[name] = feed(batch)
	}
	return inputs
}

func (g *generator) below(n int) int        { return g.random.IntN(n) }
func (g *generator) between(lo, hi int) int { return lo + g.below(hi-lo+1) }
func (g *generator) chance(oneIn int) bool  { return g.below(oneIn) == 0 }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.below(len(choices))] }

func evaluate(sizes shape.Shape, batch int) []int {
	dims := make([]int, len(sizes))
	for i, size := range sizes {
		var err error
		if dims[i], err = size.Eval(map[string]int{"n": batch}); err != nil {
			panic(err)
		}
	}
	return dims
}

func (g *generator) valuesOf(size shape.Size) (values []int) {
	for _, batch := range g.batches {
		values = append(values, evaluate(shape.Shape{size}, batch)...)
	}
	return values
}

func (g *generator) least(size shape.Size) int { return slices.Min(g.valuesOf(size)) }
func (g *generator) most(size shape.Size) int  { return slices.Max(g.valuesOf(size)) }

func (g *generator) size() shape.Size {
	switch {
	case g.chance(12):
		return batchSize
	case g.chance(8):
		return shape.Fixed(oneOf(g, 0, 7, 8, 9, 16, 17, 33))
	}
	return shape.Fixed(g.between(1, 5))
}

func (g *generator) shape(rank int) shape.Shape {
	sizes := make(shape.Shape, rank)
	for i := range sizes {
		sizes[i] = g.size()
	}
	return sizes
}

// pick returns a value that suits, most often a recent one, so that chains form. If none does, it returns false.
func (g *generator) pick(suits func(value) bool) (value, bool) {
	candidates := slices.DeleteFunc(slices.Clone(g.values), func(x value) bool { return !suits(x) })
	for try := 0; len(candidates) == 0 && try < 8; try++ {
		if x := g.leaf(oneOf(g, g.types...), g.shape(g.below(5))); g.fits(x) && suits(x) {
			candidates = append(candidates, x)
		}
	}
	if len(candidates) == 0 {
		return value{}, false
	}
	x := candidates[len(candidates)-1]
	if g.chance(3) {
		x = oneOf(g, candidates...)
	}
	g.read[x.Value] = true
	return x, true
}

// partner returns an old or new value that broadcasts to the given sizes.
func (g *generator) partner(t dtype.Type, sizes shape.Shape, suits func(value) bool) value {
	for _, i := range g.random.Perm(len(g.values)) {
		if x := g.values[i]; x.DType() == t && broadcasts(x.Shape(), sizes) && suits(x) && g.chance(2) {
			g.read[x.Value] = true
			return x
		}
	}
	if g.chance(3) {
		return g.number(t, oneOf(g, 0, 1, -1, 2, 3, 0.5, -0.25, 6))
	}
	sizes = slices.Clone(sizes[oneOf(g, 0, g.below(len(sizes)+1)):])
	for i := range sizes {
		if g.chance(3) {
			sizes[i] = shape.Fixed(1)
		}
	}
	return g.leafWhere(t, sizes, suits)
}

func broadcasts(from, to shape.Shape) bool {
	for i, size := range from {
		if j := len(to) - len(from) + i; j < 0 || size != to[j] && size != shape.Fixed(1) {
			return false
		}
	}
	return true
}

func (g *generator) number(t dtype.Type, x float64) value {
	if x == math.Trunc(x) {
		return value{Value: g.Scalar(t, x), bound: math.Abs(x)}
	}
	return value{Value: g.Scalar(t, x), bound: math.Abs(x), grain: 2}
}

func (g *generator) leafWhere(t dtype.Type, sizes shape.Shape, suits func(value) bool) value {
	for {
		if x := g.leaf(t, sizes); suits(x) {
			return x
		}
	}
}

// leaf returns a new input or constant, often seen through a view.
func (g *generator) leaf(t dtype.Type, sizes shape.Shape) value {
	if len(sizes) > 0 && g.chance(3) {
		axis, other := g.below(len(sizes)), slices.Clone(sizes)
		switch g.below(4) {
		case 0:
			x := g.leaf(t, sizes)
			return movedTo(g.Flip(x.Value, axis), x)
		case 1:
			other[axis] = sizes[axis].Mul(shape.Fixed(2))
			x := g.leaf(t, other)
			return movedTo(g.Broadcast(g.Slice(x.Value, axis, 1, graph.End, 2), sizes), x)
		case 2:
			other[axis] = sizes[axis].Add(shape.Fixed(3))
			x := g.leaf(t, other)
			return movedTo(g.Narrow(x.Value, axis, shape.Fixed(g.below(4)), sizes[axis]), x)
		default:
			order := g.random.Perm(len(sizes))
			for i, from := range order {
				other[from] = sizes[i]
			}
			x := g.leaf(t, other)
			return movedTo(g.Permute(x.Value, order...), x)
		}
	}
	if dims, fixed := sizes.Ints(); fixed && g.chance(2) {
		x, fill := g.contents(t)
		x.Value = g.Const(fill(dims))
		return x
	}
	return g.input(t, sizes)
}

func (g *generator) input(t dtype.Type, sizes shape.Shape) value {
	x, fill := g.contents(t)
	x.Value = g.fed(t, sizes, fill)
	return x
}

func (g *generator) fed(t dtype.Type, sizes shape.Shape, fill func(dims []int) *tensor.Tensor) graph.Value {
	name := fmt.Sprint("x", len(g.feeds))
	g.feeds[name] = func(batch int) *tensor.Tensor { return fill(evaluate(sizes, batch)) }
	return g.Input(name, t, sizes)
}

// contents chooses a kind of data: quarters, on which arithmetic is exact; any value near 1; or hard values.
func (g *generator) contents(t dtype.Type) (value, func(dims []int) *tensor.Tensor) {
	random := rand.New(rand.NewPCG(g.random.Uint64(), 0))
	from := func(draw func() float64) func([]int) *tensor.Tensor {
		return func(dims []int) *tensor.Tensor { return tabulate(dims, func([]int) float64 { return draw() }).as(t) }
	}
	switch {
	case t == dtype.Bool:
		return value{}, from(func() float64 { return float64(random.IntN(2)) })
	case t.IsInt() && g.chance(2):
		return value{}, from(func() float64 { return float64(random.IntN(11) - 5) })
	case t.IsInt():
		return value{}, func(dims []int) *tensor.Tensor {
			var bits []uint64
			eachIndex(dims, func([]int) { bits = append(bits, random.Uint64()) })
			return tensor.Of(bits).Reshape(dims...).Cast(t)
		}
	case g.chance(10):
		hard := []float64{nan, inf, -inf, 0, math.Copysign(0, -1), 1e-40, -3e9, 255.5, 1, -2.5, 1e20}
		return value{bound: inf}, from(func() float64 { return hard[random.IntN(len(hard))] })
	case g.chance(4):
		return value{bound: 1, grain: 53}, from(func() float64 { return 2*random.Float64() - 1 })
	}
	return value{bound: 1, grain: 2}, from(func() float64 { return float64(random.IntN(9)-4) / 4 })
}
