package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A forest is an ensemble together with the rows that go down it.
type forest struct {
	*importer
	layout          *treeLayout
	x, roots, nodes *ir.Value
	alwaysScored    map[int]bool
}

// forestOf compares and sums in f32, unless input 0 is f64.
func (n *node) forestOf(e *ensemble) *forest {
	x := n.rowsOf(n.in(0))
	if x.DType != dtype.F64 {
		x = n.Cast(x, dtype.F32)
	}
	l := layOut(e, x.DType)
	n.allowList("the depth of the trees", l.depth)
	features, signs, needed := make([]int, len(l.columns)), make([]float64, len(l.columns)), 0
	for i, column := range l.columns {
		features[i], signs[i], needed = column.feature, column.sign, max(needed, column.feature+1)
	}
	n.Require("the number of features", x.Size(1), ir.IsAtLeast, shape.Fixed(needed))
	return &forest{
		importer: n.importer, layout: l, alwaysScored: l.alwaysScored(),
		x:     n.Mul(n.Gather(x, n.intVector(features), 1), n.floatVector(x.DType, signs)),
		roots: n.Cast(n.Iota(shape.Fixed(len(e.roots))), dtype.I32), nodes: n.Const(l.nodeTable()),
	}
}

// combined applies Add, Min or Max to what valueOf makes of each weight that a row reaches.
func (f *forest) combined(combine elem.BinaryOp, valueOf func(weight float64) float64) *ir.Value {
	l := f.layout
	op := ir.Trees{Depth: l.depth, Targets: l.targets, Combine: combine}
	width, starts := l.spans()
	ir.Must(0, f.model.limits.CheckMemory("the leaves of the trees", 8*int64(width)*int64(len(starts))))
	table := make([]float64, width*len(starts))
	for i := range table {
		table[i] = op.Identity()
	}
	for i, position := range l.leaves {
		for _, w := range l.nodes[position].weights {
			switch entry := &table[i*width+w.target-int(starts[i])]; combine {
			case elem.Min:
				*entry = min(*entry, valueOf(w.weight))
			case elem.Max:
				*entry = max(*entry, valueOf(w.weight))
			default:
				*entry += valueOf(w.weight)
			}
		}
	}
	weights := f.Const(ir.Must(array.Of(table, len(starts), width).Cast(l.dtype)))
	return f.Apply(op, f.x, f.roots, f.nodes, weights, f.Const(array.Of(starts, len(starts))))
}

func (f *forest) scores(combine elem.BinaryOp) *ir.Value {
	return f.combined(combine, func(weight float64) float64 { return weight })
}

// isScored returns whether each row gets any weight for each target. It takes a second pass over the trees.
func (f *forest) isScored() *ir.Value {
	return f.is(f.combined(elem.Add, func(float64) float64 { return 1 }), elem.Greater, 0)
}

// whereScored returns scores, with another value for the targets that get no weight.
func (f *forest) whereScored(scores *ir.Value, otherwise float64) *ir.Value {
	if len(f.alwaysScored) == f.layout.targets {
		return scores
	}
	return f.Select(f.isScored(), scores, f.Like(scores, otherwise))
}

// An aggregation is numbered as TreeEnsemble has it.
type aggregation int

const (
	averageOfTrees aggregation = iota
	sumOfTrees
	minOfTrees
	maxOfTrees
)

func (f *forest) aggregated(how aggregation) *ir.Value {
	switch how {
	case averageOfTrees:
		return f.over(f.scores(elem.Add), float64(len(f.layout.roots)))
	case minOfTrees:
		return f.whereScored(f.scores(elem.Min), 0)
	case maxOfTrees:
		return f.whereScored(f.scores(elem.Max), 0)
	}
	return f.scores(elem.Add)
}

// withBase adds the base values, if there are any.
func (f *forest) withBase(scores *ir.Value, base []float64) *ir.Value {
	if len(base) == 0 {
		return scores
	}
	requireLength("base_values", len(base), f.layout.targets)
	return f.Add(scores, f.floatVector(scores.DType, base))
}

func (n *node) targetCount() int {
	targets := n.requiredInt("n_targets")
	if targets < 1 || targets > math.MaxInt32 {
		ir.Failf("n_targets is %d, but must be from 1 to %d", targets, math.MaxInt32)
	}
	return targets
}

func treeEnsemble(n *node) *ir.Value {
	if !n.ranked(0, 2).DType.IsFloat() {
		ir.Failf("input 0 must be floats")
	}
	how := requirePosition("aggregate_function", n.attrInt("aggregate_function", int(sumOfTrees)), int(maxOfTrees)+1)
	transform := requirePosition("post_transform", n.attrInt("post_transform", 0), int(probitTransform)+1)
	scores := n.forestOf(n.indexedTrees(n.targetCount())).aggregated(aggregation(how))
	return n.Cast(n.postTransformed(scores, postTransform(transform)), n.in(0).DType)
}

func treeEnsembleRegressor(n *node) *ir.Value {
	how := pick(n, "aggregate_function", "SUM", map[string]aggregation{
		"AVERAGE": averageOfTrees, "SUM": sumOfTrees, "MIN": minOfTrees, "MAX": maxOfTrees,
	})
	f := n.forestOf(n.namedTrees("target", n.targetCount()))
	base := n.floatsOrTensor("base_values")
	scores := f.withBase(f.aggregated(how), base)
	if len(base) > 1 { // ONNX Runtime gives no base value to one of several targets that gets no weight
		scores = f.whereScored(scores, 0)
	}
	return n.Cast(n.transformed(scores, n.postTransform()), dtype.F32)
}

func treeEnsembleClassifier(n *node) []value {
	labels, base, transform := n.requiredLabels("classlabels_int64s"), n.floatsOrTensor("base_values"), n.postTransform()
	e := n.namedTrees("class", labels.count())
	if labels.count() == 2 {
		return n.twoClassTrees(e, labels, base, transform)
	}
	f := n.forestOf(e)
	scores := f.withBase(f.scores(elem.Add), base)
	contenders := scores
	if len(base) == 0 {
		contenders = f.whereScored(scores, math.Inf(-1))
	}
	return n.classified(n.best(contenders), labels, n.Cast(n.transformed(scores, transform), dtype.F32))
}

// twoClassTrees has ONNX Runtime's rules. Nearly all files give weights to class 0 alone, and mean by them the
// probability of class 1 if none is negative, and otherwise its margin.
func (n *node) twoClassTrees(e *ensemble, labels classLabels, base []float64, transform postTransform) []value {
	if len(base) > 2 {
		requireLength("base_values", len(base), 2)
	}
	var weighted [2]bool
	isProbability := true
	for _, node := range e.nodes {
		for _, w := range node.weights {
			weighted[w.target], isProbability = true, isProbability && w.weight >= 0
		}
	}
	bound := 0.0
	if weighted[0] == weighted[1] {
		if isProbability = false; len(labels.ints) > 0 {
			labels.ints = []int64{0, 1} // whatever the file calls them
		}
	} else if isProbability {
		bound = 0.5
	}
	f := n.forestOf(e)
	sums, padded := f.scores(elem.Add), append(base, 0, 0)
	first, second := n.plus(n.Narrow(sums, 1, zero, one), padded[0]), n.Narrow(sums, 1, one, one)

	// Without a weight for class 1, the score of class 0 decides.
	deciding, scores := first, n.twoSided(first, isProbability, transform)
	if len(base) == 2 {
		scores = n.transformed(n.Concat(1, first, n.Broadcast(n.Like(first, 0), first.Shape)), transform)
	}
	if weighted[1] {
		if len(base) == 2 {
			second = n.plus(n.Narrow(sums, 1, zero, one), base[1])
			first = n.Unary(elem.Neg, second)
		}
		hasSecond := n.Scalar(elem.ScalarOf(true))
		if !f.alwaysScored[1] {
			hasSecond = n.Narrow(f.isScored(), 1, one, one)
		}
		deciding = n.Select(hasSecond, second, deciding)
		scores = n.Select(hasSecond, n.transformed(f.whereScored(n.Concat(1, first, second), 0), transform), scores)
	}
	return n.classified(n.exceeds(deciding, bound), labels, n.Cast(scores, dtype.F32))
}
