package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// ir.Trees has one test, x >= threshold, which a NaN fails. Every other is made from it exactly: x > t by the next
// number above t, a NaN that goes the upper way by a column that holds -x, and a set by a search among its members.

// deepestTree bounds the recursion.
const deepestTree = 1 << 14

// A signedFeature is a column of the operand of ir.Trees.
type signedFeature struct {
	feature int
	sign    float64
}

// A flatNode is a node of ir.Trees. Its children lie side by side, so one that has several parents is copied for each.
type flatNode struct {
	threshold          float64
	column, next, leaf int
	height             int // 0 for a leaf
}

// A treeLayout is an ensemble as ir.Trees takes it.
type treeLayout struct {
	*ensemble
	dtype   dtype.Type
	flat    []flatNode // starting with the roots
	leaves  []int      // positions in the ensemble
	columns []signedFeature
	depth   int

	columnOf map[signedFeature]int
	placed   []*flatNode // by position in the ensemble
	entered  []bool
}

// layOut fails if a tree has a cycle. t is the type of the features, f32 or f64.
func layOut(e *ensemble, t dtype.Type) *treeLayout {
	if len(e.roots) == 0 {
		ir.Failf("it has no trees")
	}
	l := &treeLayout{
		ensemble: e, dtype: t, flat: make([]flatNode, len(e.roots), len(e.roots)+len(e.nodes)),
		columnOf: map[signedFeature]int{}, placed: make([]*flatNode, len(e.nodes)), entered: make([]bool, len(e.nodes)),
	}
	for i, root := range e.roots {
		node := l.place(root, 0)
		l.put(i, node)
		l.depth = max(l.depth, node.height)
	}
	return l
}

func (l *treeLayout) put(position int, node flatNode) {
	if node.height == 0 {
		node.next = position
	}
	l.flat[position] = node
}

// place lays out all that is below a node, and returns the node itself.
func (l *treeLayout) place(position, depth int) flatNode {
	switch placed := l.placed[position]; {
	case depth > deepestTree || placed != nil && depth+placed.height > deepestTree:
		unsupportedf("a tree that is more than %d nodes deep", deepestTree)
	case placed != nil:
		return *placed
	case l.entered[position]:
		ir.Failf("a tree has a cycle: the node at position %d leads back to itself", position)
	}
	l.entered[position] = true
	var result flatNode
	if node := &l.nodes[position]; node.mode == leafMode {
		result = flatNode{threshold: math.NaN(), leaf: len(l.leaves)}
		l.leaves = append(l.leaves, position)
	} else {
		requirePosition("one of nodes_featureids", node.feature, math.MaxInt32)
		cuts, trueBelow := l.cuts(node)
		result = l.search(node, cuts, trueBelow, depth)
	}
	l.placed[position] = &result
	return result
}

// cuts returns the rising values from which on a node's answer is the opposite of that before, and its answer below
// them all. There is at least one. A NaN is a last cut that no number reaches.
func (l *treeLayout) cuts(node *treeNode) (cuts []float64, trueBelow bool) {
	if len(node.values) == 0 || math.IsNaN(node.values[0]) {
		return []float64{math.NaN()}, node.mode == branchNEQ
	}
	switch node.mode {
	case branchLEQ, branchGT:
		return []float64{l.above(node.values[0])}, node.mode == branchLEQ
	case branchLT, branchGTE:
		return []float64{l.atLeast(node.values[0])}, node.mode == branchLT
	}
	for _, member := range slices.Compact(slices.Sorted(slices.Values(node.values))) {
		cuts = append(cuts, l.atLeast(member), l.above(member))
	}
	return cuts, node.mode == branchNEQ
}

// search returns a node that finds a feature's place among some of the cuts of a branch.
func (l *treeLayout) search(node *treeNode, cuts []float64, trueBelow bool, depth int) flatNode {
	if len(cuts) == 0 && trueBelow {
		return l.place(node.ifTrue, depth+1)
	} else if len(cuts) == 0 {
		return l.place(node.ifFalse, depth+1)
	}
	pair, middle := len(l.flat), len(cuts)/2
	l.flat = append(l.flat, flatNode{}, flatNode{})
	fails := l.search(node, cuts[:middle], trueBelow, depth)
	passes := l.search(node, cuts[middle+1:], trueBelow == (middle%2 == 1), depth)
	threshold, column := cuts[middle], signedFeature{node.feature, 1}
	// A side with a cut has both answers, and so can take a NaN to the right one.
	if missingIsTrue := node.missingIsTrue || node.mode == branchNEQ; middle == 0 && missingIsTrue != trueBelow {
		fails, passes, column.sign = passes, fails, -1
		if threshold = l.above(-threshold); math.IsNaN(cuts[middle]) {
			threshold = math.Inf(-1)
		}
	}
	l.put(pair, fails)
	l.put(pair+1, passes)
	if _, known := l.columnOf[column]; !known {
		l.columnOf[column], l.columns = len(l.columns), append(l.columns, column)
	}
	return flatNode{threshold: threshold, column: l.columnOf[column], next: pair, height: 1 + max(fails.height, passes.height)}
}

// atLeast returns the least value of the features' type that is not below x.
func (l *treeLayout) atLeast(x float64) float64 {
	if l.dtype == dtype.F64 {
		return x
	}
	nearest := float32(x)
	if float64(nearest) < x {
		nearest = math.Nextafter32(nearest, float32(math.Inf(1)))
	}
	return float64(nearest)
}

// above returns the least value of the features' type that is above x, or NaN if there is none.
func (l *treeLayout) above(x float64) float64 {
	if math.IsInf(x, 1) {
		return math.NaN()
	}
	return l.atLeast(math.Nextafter(x, math.Inf(1)))
}

func (l *treeLayout) nodeTable() array.Array {
	words := make([]int64, len(l.flat)*ir.TreeWords)
	for i, node := range l.flat {
		row := words[i*ir.TreeWords:]
		if row[ir.TreeThreshold] = int64(math.Float64bits(node.threshold)); l.dtype == dtype.F32 {
			row[ir.TreeThreshold] = int64(math.Float32bits(float32(node.threshold)))
		}
		row[ir.TreeColumn], row[ir.TreeNext], row[ir.TreeLeaf] = int64(node.column), int64(node.next), int64(node.leaf)
		if node.height > 0 {
			row[ir.TreeLeaf] = int64(-node.height)
		}
	}
	return ir.Must(array.Of(words, len(l.flat), ir.TreeWords).Cast(ir.TreeWordType(l.dtype)))
}

// spans returns a number of consecutive targets that holds those of any one leaf, and where they start for each.
func (l *treeLayout) spans() (width int, starts []int32) {
	width, starts = 1, make([]int32, len(l.leaves))
	for i, position := range l.leaves {
		first, last := l.targets, 0
		for _, w := range l.nodes[position].weights {
			first, last = min(first, w.target), max(last, w.target)
		}
		width, starts[i] = max(width, last-first+1), int32(first)
	}
	for i := range starts {
		starts[i] = min(starts[i], int32(l.targets-width))
	}
	return width, starts
}

// alwaysScored returns targets that are sure to get a weight: those of each tree whose leaves all have the same ones.
func (l *treeLayout) alwaysScored() map[int]bool {
	common := make([][]int, len(l.nodes)) // sorted
	var below func(position int) []int
	below = func(position int) []int {
		if common[position] != nil {
			return common[position]
		}
		node, targets := &l.nodes[position], []int{}
		if node.mode == leafMode {
			for _, w := range node.weights {
				targets = append(targets, w.target)
			}
			slices.Sort(targets)
		} else if slices.Equal(below(node.ifTrue), below(node.ifFalse)) {
			targets = below(node.ifTrue)
		}
		common[position] = targets
		return targets
	}
	scored := map[int]bool{}
	for _, root := range l.roots {
		for _, target := range below(root) {
			scored[target] = true
		}
	}
	return scored
}
