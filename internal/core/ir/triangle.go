package ir

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// Triangle keeps the elements of each matrix that lie on a diagonal, and either above or below it. The others become 0.
// The second operand is an i64 scalar: how far to the right of the main diagonal that one is.
type Triangle struct{ Upper bool }

func (op Triangle) String() string { return fmt.Sprintf("triangle upper=%t", op.Upper) }

// Infer implements [Op].
func (Triangle) Infer(_ *Checks, args []Type) []Type {
	arity(args, 2)
	minRank(args[0], 2)
	isScalar("the diagonal", args[1], dtype.I64)
	return args[:1]
}

// Body implements [Composite].
func (op Triangle) Body(b *Builder, args []*Value) []*Value {
	x, keep := args[0], elem.LessEqual
	if op.Upper {
		keep = elem.GreaterEqual
	}
	return []*Value{b.Select(b.Binary(keep, b.Diagonals(x), args[1]), x, b.Like(x, 0))}
}

// Diagonals returns, for each position in the matrices of x, how far it is to the right of the main diagonal.
func (b *Builder) Diagonals(x *Value) *Value {
	return b.Sub(b.Iota(x.Size(-1)), b.Unsqueeze(b.Iota(x.Size(-2)), 1))
}
