package exec

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// replaced stands for the axis of a carried value that does not just have rows appended.
const replaced = -1

// findAppends returns a loop's body in which each carried value that only has rows appended gives just those rows.
// The loop then appends them itself, and copies nothing that is already there. Each value has its axis, or else replaced.
func findAppends(op ir.Loop) (body *ir.Graph, axes []int) {
	changed, uses := *op.Body, op.Body.Uses()
	changed.Outputs, axes = slices.Clone(changed.Outputs), slices.Repeat([]int{replaced}, op.Carried)
	isControl := func(n *ir.Node) bool { _, is := n.Op.(ir.Control); return is }
	isCarried := func(v *ir.Value) bool {
		return slices.ContainsFunc(changed.Inputs[1:1+op.Carried], func(p ir.Port) bool { return p.Value == v })
	}
	for i := range axes {
		param, next := changed.Inputs[1+i].Value, changed.Outputs[i].Value
		concat, ok := next.Node.Op.(ir.Concat)
		if !ok || len(next.Node.Args) != 2 || next.Node.Args[0] != param || len(uses[next.ID]) > 1 {
			continue
		}
		// The rows must be the end of its memory. That moves when it grows, so nothing may hand it on as it is.
		handsOn := func(n *ir.Node) bool { return n == nil || isControl(n) }
		if rows := next.Node.Args[1]; param.Shape[:concat.Axis].Count() == shape.Fixed(1) && !slices.ContainsFunc(uses[param.ID], handsOn) && !isCarried(rows) {
			changed.Outputs[i].Value, axes[i] = rows, concat.Axis
		}
	}
	return &changed, axes
}

// appendRows is advance for a value that findAppends has found. It grows in the buffer of the loop's result.
func (f *frame) appendRows(v carry, done int) error {
	old, rows, kept := f.values[v.param], f.values[v.next], 0
	if done > 0 {
		kept = old.data.Len()
	}
	memory, err := f.reserve(v.result, old.data.Len()+rows.data.Len(), kept)
	if err == nil && done == 0 {
		err = f.workspace.Copy(f.ctx, memory.Slice(0, old.data.Len()), old.data)
	}
	if err != nil {
		return err
	}
	b := &f.buffers[v.result]
	b.dims = append(b.dims[:0], old.dims...)
	b.dims[v.axis] += rows.dims[v.axis]
	f.values[v.result] = value{memory, b.dims}
	return f.workspace.Copy(f.ctx, memory.Slice(old.data.Len(), rows.data.Len()), rows.data)
}
