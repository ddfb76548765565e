package ir

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
)

// Seed is the hidden input that all random numbers are a function of. It gives two u64 scalars: the model's seed, and
// the number of runs that have drawn from it before. They are the same wherever one run asks.
//
// It is a [Control] and not an [Input], so that the executor supplies it and no list of inputs has it.
type Seed struct{}

func (Seed) String() string { return "seed" }

// Infer implements [Op].
func (Seed) Infer(_ *Checks, args []Type) []Type {
	arity(args, 0)
	return []Type{{DType: dtype.U64}, {DType: dtype.U64}}
}

// MapSizes implements [SizedOp].
func (op Seed) MapSizes(func(shape.Size) shape.Size) Op { return op }

// Defines implements [Control].
func (Seed) Defines() []shape.Size { return nil }

// Subgraphs implements [Control].
func (Seed) Subgraphs() []*Graph { return nil }
