package crosscheck

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/runtime"
	"github.com/kn/kn/shape"
)

// roundoff is the relative error that one operation may make. For f32 and f64 it is many units in the last place,
// because long sums and fast convolutions round that much. The narrow types are computed in f32 and rounded once.
var roundoff = map[dtype.Type]float64{dtype.BF16: 8e-3, dtype.F16: 1e-3, dtype.F32: 1e-5, dtype.F64: 1e-12}

// A jittery engine is ref with a random error of up to roundoff in each operation that rounds. How far its results
// are from ref's shows how much a model magnifies rounding: a quantised one, or an ArgMax near a tie, does so greatly.
type jittery struct {
	backend.Engine
	seed uint64
	sign float64
}

// jitteryTarget returns the reference with errors. Those of rounds 2k and 2k+1 are opposite, so that a value which
// lies next to a step crosses it in one of the two.
func jitteryTarget(round int) diverge.Target {
	engine := jittery{backend.EngineOf(diverge.Reference.Backend), uint64(round / 2), float64(1 - 2*(round%2))}
	return diverge.Target{Backend: backend.New[runtime.Backend](engine)}
}

func (e jittery) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	if err := ir.Try(func() { g = e.disturb(ir.Inline(g, ir.KeepNone)) }); err != nil {
		return nil, err
	}
	return e.Engine.Prepare(g, owner)
}

func (e jittery) disturb(g *ir.Graph) *ir.Graph {
	// Arithmetic on constants and sizes alone is left exact: it makes coordinates, which sit right on their steps.
	isData, isWhole, n := fromData(g), wholeNumbers(g), newNoise(e.seed, e.sign)
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		rounds, sums := roundsOrSums(old)
		if id := old.Results[0].ID; !isData[id] || isWhole[id] || !rounds {
			return nil
		}
		if sums && args[0].DType.IsFloat() { // a sum that cancels errs in proportion to its terms
			args[0] = n.add(&r.Builder, args[0])
		}
		return []*ir.Value{n.add(&r.Builder, r.Apply(old.Op, args...))}
	})
}

func isStep(op ir.Op) bool {
	unary, _ := op.(ir.Unary)
	return unary.Op == elem.Floor || unary.Op == elem.Ceil || unary.Op == elem.Round
}

// wholeNumbers says, by ID, which values are sure to hold whole numbers. Arithmetic on those is exact, and an error in
// it would not be rounding: a cast that follows would drop a whole unit.
func wholeNumbers(g *ir.Graph) []bool {
	whole := make([]bool, g.ValueCount)
	for _, n := range g.Nodes {
		v := n.Results[0]
		binary, _ := n.Op.(ir.Binary)
		rounds, _ := roundsOrSums(n)
		if element, isUniform := v.Uniform(); isUniform && v.DType.IsFloat() {
			whole[v.ID] = element.Float() == math.Trunc(element.Float())
		} else if !v.DType.IsFloat() || isStep(n.Op) {
			whole[v.ID] = true
		} else if !rounds || binary.Op == elem.Add || binary.Op == elem.Sub || binary.Op == elem.Mul {
			whole[v.ID] = len(n.Args) > 0 && !slices.ContainsFunc(n.Args, func(arg *ir.Value) bool { return !whole[arg.ID] })
		}
	}
	return whole
}

func roundsOrSums(n *ir.Node) (rounds, sums bool) {
	switch op := n.Op.(type) {
	case ir.MatMul, ir.Conv, ir.Cumulative:
		sums = true
	case ir.Pool:
		sums = op.Kind != ir.MaxPool
	case ir.Reduce:
		sums = op.Op != elem.ReduceMin && op.Op != elem.ReduceMax
	case ir.Scatter:
		rounds = op.Combine == elem.Add || op.Combine == elem.Mul
	case ir.Binary:
		rounds = op.Op != elem.Min && op.Op != elem.Max
	case ir.Unary:
		rounds = op.Op != elem.Abs && op.Op != elem.Neg && !isStep(op)
	}
	return (rounds || sums) && n.Results[0].DType.IsFloat(), sums
}

// period is the length of the table of errors. It is prime, so that it does not line up with an axis.
const period = 4093

type noise struct {
	random  *rand.Rand
	errors  []float64 // in [-1, 1)
	factors map[dtype.Type]*ir.Value
}

func newNoise(seed uint64, sign float64) *noise {
	n := &noise{rand.New(rand.NewPCG(seed, 0)), make([]float64, period), map[dtype.Type]*ir.Value{}}
	for i := range n.errors {
		n.errors[i] = sign * (2*n.random.Float64() - 1)
	}
	return n
}

// add multiplies v by factors near 1, which repeat the table from a random start.
func (n *noise) add(b *ir.Builder, v *ir.Value) *ir.Value {
	wide := elem.Computed(v.DType)
	if n.factors[v.DType] == nil {
		factors := make([]float64, period)
		for i, e := range n.errors {
			factors[i] = 1 + e*roundoff[v.DType]
		}
		n.factors[v.DType] = b.Const(ir.Must(array.Of(factors, period).Cast(wide)))
	}
	count, length := v.Shape.Count(), shape.Fixed(period)
	rows := count.Div(length).Add(shape.Fixed(2))
	repeated := b.Reshape(b.Broadcast(n.factors[v.DType], shape.Shape{rows, length}), shape.Shape{rows.Mul(length)})
	factors := b.Reshape(b.Narrow(repeated, 0, shape.Fixed(n.random.IntN(period)), count), v.Shape)
	return b.Cast(b.Mul(b.Cast(v, wide), factors), v.DType)
}
