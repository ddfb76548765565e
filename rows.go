package kn

import (
	"slices"

	"github.com/kn/kn/internal/core/rows"
	"github.com/kn/kn/internal/exec/variant"
)

// RowsAreIndependent reports whether separate requests can be joined into one run. It is true if kn has proved from the
// graph that the first axis of every input and output is one batch, and that each row of an output depends only on that
// row of the inputs, apart from rounding. A model that quantises by the range of a whole tensor is one that does not.
// The proof does not cover a run that feeds one of [Model.OptionalInputs].
func (m *Model) RowsAreIndependent() bool { return m != nil && m.hasIndependentRows }

func hasIndependentRows(usual variant.Variant) bool {
	if usual.Graph == nil || usual.Asks != "" || !usual.IsMet(nil) {
		return false
	}
	batch, proved := rows.AreIndependent(usual.Graph)
	// A guard on sizes tells 0 and 1 from the rest, and a row alone must get the same graph as several.
	for _, guard := range usual.Guards {
		for _, count := range []int{1, 2} {
			example := variant.Example{Sizes: map[string]int{}}
			for _, name := range guard.Sizes {
				if example.Sizes[name] = usualSize; slices.Contains(batch, name) {
					example.Sizes[name] = count
				}
			}
			proved = proved && len(guard.Inputs) == 0 && guard.Holds(example)
		}
	}
	return proved
}

// usualSize is large enough to pass through any network's strides.
const usualSize = 1024
