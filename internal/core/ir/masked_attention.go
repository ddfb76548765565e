package ir

import (
	"fmt"
	"slices"
)

// MaskedAttention is an [Attention] whose mask is computed as it is needed, and so never exists whole. The operands after
// the values are those of Mask, which has no head.
type MaskedAttention struct {
	Attention
	Mask Fused
}

func (op MaskedAttention) String() string { return fmt.Sprint(op.Attention, " mask=", op.Mask) }

// Infer implements [Op].
func (op MaskedAttention) Infer(c *Checks, args []Type) []Type {
	const unmasked = 3
	if len(args) <= unmasked {
		Failf("the mask has no operands")
	}
	return op.Attention.Infer(c, slices.Concat(args[:unmasked], op.Mask.Infer(c, args[unmasked:])))
}

// Body implements [Composite].
func (op MaskedAttention) Body(b *Builder, args []*Value) []*Value {
	return []*Value{b.Apply(op.Attention, args[0], args[1], args[2], b.Apply(op.Mask, args[3:]...))}
}
