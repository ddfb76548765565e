// Package passes has the optimizer's passes, one to a file. Each returns an equivalent graph with the same inputs and
// outputs. Package pipeline has their order.
//
// A rewrite never changes a value that something else reads: it builds a replacement, and the old nodes go if they
// are left unused. So counting readers decides whether a rewrite pays, and never whether it is right.
package passes

import "github.com/kn/kn/internal/core/backend"

// A Target is what a backend asks for, and the memory that is left for folded constants.
type Target struct {
	backend.Target
	FoldBytes int
}

// reserve reports whether one more constant may be computed and held.
func (t *Target) reserve(bytes int) bool {
	if bytes > t.FoldBytes {
		return false
	}
	t.FoldBytes -= bytes
	return true
}
