package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// An ensemble is the trees of either generation of operators. Its positions are in range, but it may have cycles.
type ensemble struct {
	nodes   []treeNode
	roots   []int
	targets int
}

// A nodeMode is numbered as TreeEnsemble has it, which keeps its leaves apart.
type nodeMode int

const (
	branchLEQ nodeMode = iota
	branchLT
	branchGTE
	branchGT
	branchEQ
	branchNEQ
	branchMember
	leafMode
)

var nodeModes = map[string]nodeMode{
	"BRANCH_LEQ": branchLEQ, "BRANCH_LT": branchLT, "BRANCH_GTE": branchGTE, "BRANCH_GT": branchGT,
	"BRANCH_EQ": branchEQ, "BRANCH_NEQ": branchNEQ, "LEAF": leafMode,
}

type treeNode struct {
	mode            nodeMode
	feature         int
	values          []float64 // the threshold, or the members of a set
	ifTrue, ifFalse int
	missingIsTrue   bool
	weights         []leafWeight
}

type leafWeight struct {
	target int
	weight float64
}

// listOf returns a list of integers that must have the given length.
func (n *node) listOf(name string, length int) []int {
	list := n.attrInts(name)
	requireLength(name, len(list), length)
	return list
}

// floatsOrTensor returns a list that may be given as a tensor instead, to keep the precision of f64.
func (n *node) floatsOrTensor(name string) []float64 {
	floats := n.attrFloats(name)
	if !n.hasAttribute(name + "_as_tensor") {
		return floats
	}
	if len(floats) > 0 {
		ir.Failf("it has both %s and %[1]s_as_tensor", name)
	}
	return n.tensorFloats(name + "_as_tensor")
}

func (n *node) tensorFloats(name string) []float64 {
	return ir.Must(array.Values[float64](n.attrArray(name)))
}

func requirePosition(what string, position, count int) int {
	if position < 0 || position >= count {
		ir.Failf("%s is %d, but must be from 0 to %d", what, position, count-1)
	}
	return position
}

// branches returns nodes with what both generations state alike: the feature, the threshold and the way of a NaN.
func (n *node) branches(thresholdsName string, thresholds []float64) []treeNode {
	const missingName = "nodes_missing_value_tracks_true"
	n.irrelevant("nodes_hitrates", "nodes_hitrates_as_tensor")
	features, missing := n.requiredInts("nodes_featureids"), n.attrInts(missingName)
	requireLength(thresholdsName, len(thresholds), len(features))
	if len(missing) > 0 {
		requireLength(missingName, len(missing), len(features))
	}
	nodes := make([]treeNode, len(features))
	for i := range nodes {
		nodes[i] = treeNode{feature: features[i], values: thresholds[i : i+1]}
		nodes[i].missingIsTrue = len(missing) > 0 && asFlag(missingName, missing[i])
	}
	return nodes
}

// namedTrees reads the first generation, whose nodes have ids within their trees, and whose roots come first in them.
// The attributes of the leaves start with prefix.
func (n *node) namedTrees(prefix string, targets int) *ensemble {
	e := &ensemble{nodes: n.branches("nodes_values", n.floatsOrTensor("nodes_values")), targets: targets}
	count, modes := len(e.nodes), n.attrStrings("nodes_modes")
	trees, ids := n.listOf("nodes_treeids", count), n.listOf("nodes_nodeids", count)
	positions, hasRoot := make(map[[2]int]int, count), map[int]bool{}
	for i, tree := range trees {
		if positions[[2]int{tree, ids[i]}] = i; len(positions) <= i {
			ir.Failf("tree %d has two nodes with the id %d", tree, ids[i])
		}
		if !hasRoot[tree] {
			e.roots, hasRoot[tree] = append(e.roots, i), true
		}
	}
	find := func(tree, id int) int {
		position, found := positions[[2]int{tree, id}]
		if !found {
			ir.Failf("tree %d has no node %d", tree, id)
		}
		return position
	}
	requireLength("nodes_modes", len(modes), count)
	ifTrue, ifFalse := n.listOf("nodes_truenodeids", count), n.listOf("nodes_falsenodeids", count)
	for i := range e.nodes {
		mode, known := nodeModes[modes[i]]
		if !known {
			ir.Failf("node %d of tree %d has the unknown mode %q", ids[i], trees[i], modes[i])
		}
		if e.nodes[i].mode = mode; mode != leafMode {
			e.nodes[i].ifTrue, e.nodes[i].ifFalse = find(trees[i], ifTrue[i]), find(trees[i], ifFalse[i])
		}
	}
	weights := n.floatsOrTensor(prefix + "_weights")
	trees, ids = n.listOf(prefix+"_treeids", len(weights)), n.listOf(prefix+"_nodeids", len(weights))
	what := "one of " + prefix + "_ids"
	for i, target := range n.listOf(prefix+"_ids", len(weights)) {
		// Old converters also give weights to branches, where they mean nothing.
		if leaf := &e.nodes[find(trees[i], ids[i])]; leaf.mode == leafMode {
			leaf.weights = append(leaf.weights, leafWeight{requirePosition(what, target, targets), weights[i]})
		}
	}
	return e
}

// indexedTrees reads the second generation, whose branches and leaves are known by their positions in two lists.
func (n *node) indexedTrees(targets int) *ensemble {
	e := &ensemble{nodes: n.branches("nodes_splits", n.tensorFloats("nodes_splits")), targets: targets}
	count, modes, weights := len(e.nodes), n.tensorFloats("nodes_modes"), n.tensorFloats("leaf_weights")
	requireLength("nodes_modes", len(modes), count)
	children := func(side string) []int {
		positions := n.listOf("nodes_"+side+"nodeids", count)
		for i, isLeaf := range n.listOf("nodes_"+side+"leafs", count) {
			if asFlag("nodes_"+side+"leafs", isLeaf) {
				positions[i] = count + requirePosition("the position of a leaf", positions[i], len(weights))
			} else {
				requirePosition("the position of a node", positions[i], count)
			}
		}
		return positions
	}
	var members []float64
	if n.hasAttribute("membership_values") {
		members = n.tensorFloats("membership_values")
	}
	ifTrue, ifFalse := children("true"), children("false")
	for i := range e.nodes {
		branch := &e.nodes[i]
		branch.mode = nodeMode(requirePosition("one of nodes_modes", int(modes[i]), int(leafMode)))
		if branch.ifTrue, branch.ifFalse = ifTrue[i], ifFalse[i]; branch.mode != branchMember {
			continue
		}
		if len(members) == 0 {
			ir.Failf("membership_values has no set for node %d", i)
		}
		if end := slices.IndexFunc(members, math.IsNaN); end >= 0 {
			branch.values, members = members[:end], members[end+1:]
		} else {
			branch.values, members = members, nil
		}
	}
	for i, target := range n.listOf("leaf_targetids", len(weights)) {
		weight := leafWeight{requirePosition("one of leaf_targetids", target, targets), weights[i]}
		e.nodes = append(e.nodes, treeNode{mode: leafMode, weights: []leafWeight{weight}})
	}
	for _, root := range n.requiredInts("tree_roots") {
		e.roots = append(e.roots, requirePosition("one of tree_roots", root, count))
	}
	return e
}
