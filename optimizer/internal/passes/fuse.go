package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// maxFused bounds the nodes in one kernel, and with them its operands and registers.
const maxFused = 48

// A group is elementwise nodes of which only the last is read from outside, and perhaps a head that only they read.
type group struct {
	members []*ir.Node // last first
	head    *ir.Node
}

// Fuse turns each group into one ir.Fused node, which stands where its last member stood.
func Fuse(g *ir.Graph, target *Target) *ir.Graph {
	groups := findGroups(g, target)
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		if gr := groups[old]; gr != nil && gr.members[0] == old {
			return just(gr.build(r))
		}
		return nil
	})
}

// findGroups walks backwards, so that a node's readers have their groups when it is reached.
func findGroups(g *ir.Graph, target *Target) map[*ir.Node]*group {
	uses, groups := g.Uses(), map[*ir.Node]*group{}
	heads := findHeads(g, uses, target)
	for _, n := range slices.Backward(g.Live()) {
		if len(n.Results) != 1 || len(uses[n.Results[0].ID]) == 0 {
			continue
		}
		readers := uses[n.Results[0].ID]
		gr := groups[readers[0]]
		// A group has one head. What follows another head is better off as the epilogue of that.
		couldEnd := heads[n] != nil && target.epilogueGives(heads[n], n)
		if slices.ContainsFunc(readers, func(r *ir.Node) bool { return groups[r] != gr || couldEnd && heads[r] != heads[n] }) {
			gr = nil
		}
		if _, ok := n.Op.(ir.Elementwise); ok {
			if gr == nil || len(gr.members) == maxFused {
				gr = &group{}
			}
			gr.members, groups[n] = append(gr.members, n), gr
		} else if gr != nil && heads[n] == n && gr.head == nil && target.epilogueGives(n, gr.members[0]) {
			gr.head = n
		}
	}
	return groups
}

// epilogueGives reports whether the epilogue of a head can end with the type of a node.
func (t *Target) epilogueGives(head, last *ir.Node) bool {
	from, to := head.Results[0].DType, last.Results[0].DType
	return from == to || t.EpiloguesCast != nil && t.EpiloguesCast(from, to)
}

// findHeads maps each node that could be a head to itself, and each elementwise node that could be in an epilogue to
// the last such head that it follows.
func findHeads(g *ir.Graph, uses ir.Uses, target *Target) map[*ir.Node]*ir.Node {
	heads := map[*ir.Node]*ir.Node{}
	feedsOthers := make([]bool, len(uses))
	for id, readers := range uses {
		feedsOthers[id] = slices.ContainsFunc(readers, func(reader *ir.Node) bool {
			if reader == nil {
				return true
			}
			_, ok := reader.Op.(ir.Elementwise)
			return !ok
		})
	}
	for _, n := range g.Live() {
		switch n.Op.(type) {
		case ir.MatMul, ir.BlockMatMul, ir.ByteProduct, ir.Conv, ir.Normalize, ir.Pool, ir.Reduce, ir.Softmax, ir.Attention:
			if target.TakesEpilogue(n) && !feedsOthers[n.Results[0].ID] {
				heads[n] = n
			}
		case ir.Elementwise:
			for _, arg := range n.Args {
				head := heads[arg.Node]
				if head != nil && (heads[n] == nil || head.Results[0].ID > heads[n].Results[0].ID) && !feedsOthers[arg.ID] {
					heads[n] = head
				}
			}
		}
	}
	return heads
}

func (gr *group) build(r *ir.Rewriter) *ir.Value {
	var op ir.Fused
	var args []*ir.Value
	registers := map[*ir.Value]int{}
	r.Source = nil
	if gr.head != nil {
		op.Head, op.HeadArgs, args = gr.head.Op, len(gr.head.Args), slices.Clone(gr.head.Args)
		registers[gr.head.Results[0]], r.Source = 0, gr.head.Source
	}
	for _, v := range gr.operands() {
		registers[v], args = len(registers), append(args, v)
	}
	first, literals := len(registers), map[elem.Scalar]int{}
	emit := func(in ir.Instruction) int {
		op.Program = append(op.Program, in)
		return first + len(op.Program) - 1
	}
	for _, n := range slices.Backward(gr.members) {
		in := ir.Instruction{Op: n.Op.(ir.Elementwise), DType: n.Results[0].DType}
		for _, arg := range n.Args {
			register, known := registers[arg]
			if !known {
				value, _ := arg.Uniform()
				if register, known = literals[value]; !known {
					register = emit(ir.Instruction{Op: ir.Literal{Value: value}, DType: value.DType})
					literals[value] = register
				}
			}
			in.Args = append(in.Args, register)
		}
		registers[n.Results[0]] = emit(in)
		r.Source = r.Source.Join(n.Source)
	}
	return r.Apply(op, r.NewAll(args)...)
}

// operands returns what the members read from outside the group, except for numbers, which become literals.
func (gr *group) operands() []*ir.Value {
	var operands []*ir.Value
	for _, n := range slices.Backward(gr.members) {
		for _, arg := range n.Args {
			_, uniform := arg.Uniform()
			if !uniform && arg.Node != gr.head && !slices.Contains(gr.members, arg.Node) && !slices.Contains(operands, arg) {
				operands = append(operands, arg)
			}
		}
	}
	if len(operands) == 0 && gr.head == nil {
		return gr.members[len(gr.members)-1].Args[:1] // something has to give the program its shape
	}
	return operands
}
