package exec

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A growing is an output that is an input with rows appended, as a key/value cache is. The kernels take the layout of
// both from three symbols, so that one compiled program serves plain runs, where those are 0, and instances.
type growing struct {
	input, output, axis int
	length              shape.Size // of the output, in terms of the inputs' symbols
	// These are places in the size table: the rows that the input's and the output's memory have room for, and those
	// at the start of the output's that are right already.
	roomBefore, roomAfter, kept int
	// prefix is the symbol for the rows that the output takes from the input: all, or as many as data decides.
	prefix      shape.Size
	prefixPlace int
}

// findGrowing records each growing that only kernels read, since control operations want their values dense.
func (c *compiler) findGrowing(g *ir.Graph, inputSymbols []string) {
	uses := g.Uses()
	isOnlyComputedOn := func(v *ir.Value, timesReturned int) bool {
		for _, reader := range uses[v.ID] {
			if reader == nil {
				timesReturned--
			} else if _, isControl := reader.Op.(ir.Control); isControl {
				return false
			}
		}
		return timesReturned == 0
	}
	isFromData := func(name string) bool { _, found := slices.BinarySearch(inputSymbols, name); return !found }
	for output, port := range g.Outputs {
		after := port.Value
		concat, isConcat := after.Node.Op.(ir.Concat)
		if !isConcat {
			continue
		}
		before, axis := after.Node.Args[0], concat.Axis
		prefix := before.Shape[axis]
		if cut, ok := before.Node.Op.(ir.Slice); ok && cut == (ir.Slice{Axis: axis, Count: prefix, Step: 1}) {
			before = before.Node.Args[0]
		}
		if _, isSymbol := prefix.Name(); !isSymbol {
			continue
		}
		input := slices.IndexFunc(g.Inputs, func(p ir.Port) bool { return p.Value == before })
		_, isTaken := c.spacings[before]
		if _, varies := before.Shape[axis].Name(); !varies || input < 0 || isTaken ||
			!isOnlyComputedOn(before, 0) || !isOnlyComputedOn(after, 1) || slices.ContainsFunc(c.names.In(after.Shape[axis]), isFromData) {
			continue
		}
		roomBefore, roomAfter, kept := ir.NewSymbol("room"), ir.NewSymbol("room"), ir.NewSymbol("kept")
		c.spacings[before] = ir.Spaced{Axis: axis, Room: roomBefore.Max(before.Shape[axis])}
		c.spacings[after] = ir.Spaced{Axis: axis, Room: roomAfter.Max(after.Shape[axis]), Kept: kept.Min(prefix)}
		c.growing = append(c.growing, growing{
			input: input, output: output, axis: axis, length: after.Shape[axis], prefix: prefix,
			roomBefore: c.sizes.place(roomBefore), roomAfter: c.sizes.place(roomAfter), kept: c.sizes.place(kept),
		})
	}
}

// spareHeldRows moves to other memory each cache in which a stage would replace rows that the instance holds, since
// the run may yet fail. It reports whether there is any.
func (f *frame) spareHeldRows(s *stage) (moved bool) {
	for _, slot := range s.outputs {
		if use := f.uses[slot]; use.kept != unknown {
			c := f.carriedFrom[use.output]
			if c != nil && c.growing != nil && c.inPlace && f.sizes[c.growing.prefixPlace] < c.dims[c.axis] {
				c.inPlace, f.sizes[use.kept], moved = false, 0, true
			}
		}
	}
	return moved
}

// withSpacing gives the inputs and outputs of an optimised graph the layouts of the values that they stand for.
func (c *compiler) withSpacing(g *ir.Graph, imports, exports []*ir.Value) *ir.Graph {
	isSpaced := func(v *ir.Value) bool { _, ok := c.spacings[v]; return ok }
	if !slices.ContainsFunc(imports, isSpaced) && !slices.ContainsFunc(exports, isSpaced) {
		return g
	}
	var b ir.Builder
	args := make([]*ir.Value, len(imports))
	for i, p := range g.Inputs {
		if s, ok := c.spacings[imports[i]]; ok {
			whole := b.Input(p.Name, p.Value.WithSize(s.Axis, s.Room))
			args[i] = b.Apply(ir.Slice{Axis: s.Axis, Count: p.Value.Shape[s.Axis], Step: 1}, whole)
		} else {
			args[i] = b.Input(p.Name, p.Value.Type)
		}
	}
	for i, v := range b.Call(g, args) {
		if s, ok := c.spacings[exports[i]]; ok {
			b.Source = v.Node.Source
			v = b.Apply(s, v)
		}
		b.Output("", v)
	}
	spaced := b.Graph()
	spaced.Checks = g.Checks // the new ones always hold
	return spaced
}
