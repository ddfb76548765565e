package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Every operator that cannot be lowered without the contents of a tensor gets them from sizesOf, intsOf or floatsOf.
// Each returns the elements in row-major order, never nil, and takes words for them such as "the axes".
// Sizes that do not fold are bound when the graph runs (bind.go); the others are settled from an example (settle.go).

// intsOf returns integers that decide what is built: axes, steps, a flag.
func (im *importer) intsOf(v *ir.Value, what string) []int {
	requireIntegers(v, what)
	return toInts(ir.Must(array.Values[int64](im.contentsOf(v, what))))
}

// floatsOf returns numbers that decide what is built, such as the scales of a resize.
func (im *importer) floatsOf(v *ir.Value, what string) []float64 {
	return append([]float64{}, ir.Must(array.Values[float64](im.contentsOf(v, what)))...)
}

// allowList is called before a list is made whose length comes from a number in the file, not from the file's length.
// Each of its entries may become a node.
func (im *importer) allowList(what string, length int) {
	if err := im.model.limits.CheckNodes(length); err != nil {
		ir.Failf("%s: %w", what, err)
	}
}

func requireIntegers(v *ir.Value, what string) {
	if v.DType.IsFloat() {
		ir.Failf("%s must be integers, not %v", what, v.DType)
	}
}

func requireFloats(v *ir.Value, what string) {
	if !v.DType.IsFloat() {
		ir.Failf("%s must be of floats, not %v", what, v.DType)
	}
}

// floatsAs casts an operand that must be of floats.
func (im *importer) floatsAs(t dtype.Type, v *ir.Value, what string) *ir.Value {
	requireFloats(v, what)
	return im.Cast(v, t)
}

// sizeOf is countsOf for a tensor of one element.
func (im *importer) sizeOf(v *ir.Value, what string) shape.Size {
	return only(im.countsOf(v, what), what)
}

// intOf is intsOf for a tensor of one element.
func (im *importer) intOf(v *ir.Value, what string) int { return only(im.intsOf(v, what), what) }

func only[T any](list []T, what string) T {
	if len(list) != 1 {
		ir.Failf("%s must be one number, not %d", what, len(list))
	}
	return list[0]
}

// intsFrom returns a list that older opsets have as an attribute and newer ones as an input, or nil if it is absent.
func (n *node) intsFrom(attribute string, input int) []int {
	if n.has(input) {
		return n.intsOf(n.in(input), "the "+attribute)
	}
	return n.attrInts(attribute)
}

// sizesFrom is intsFrom for a list that may be symbolic.
func (n *node) sizesFrom(attribute string, input int) shape.Shape {
	if n.has(input) {
		return n.sizesOf(n.in(input), "the "+attribute)
	}
	if list := n.attrInts(attribute); list != nil {
		return shape.FromInts(list)
	}
	return nil
}
