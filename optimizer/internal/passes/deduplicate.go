package passes

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/kn/kn/internal/core/ir"
)

// Deduplicate merges nodes that apply the same operation to the same operands, and equal small constants.
func Deduplicate(g *ir.Graph, _ *Target) *ir.Graph {
	type key struct {
		text string
		data *ir.Data
	}
	seen := make(map[key][]*ir.Node, len(g.Nodes))
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		var k key
		constant, isConstant := old.Op.(ir.Constant)
		if !isConstant {
			text := []byte(old.Op.String())
			for _, arg := range args {
				text = binary.AppendUvarint(text, uint64(arg.ID))
			}
			k.text = string(text)
		} else if a, held := constant.Held(); held && a.Len() <= smallConstant && a.IsDense() {
			k.text = a.Describe() + string(a.Bytes())
		} else {
			k.data = constant.Data
		}
		// The text of an operation may round or abbreviate, so it only narrows the search.
		for _, n := range seen[k] {
			if isConstant || slices.Equal(n.Args, args) && reflect.DeepEqual(n.Op, old.Op) {
				return n.Results
			}
		}
		results := r.ApplyAll(old.Op, args...)
		if len(results) > 0 {
			seen[k] = append(seen[k], results[0].Node)
		}
		return results
	})
}
