package variant

import (
	"bytes"
	"slices"

	"github.com/kn/kn/internal/core/array"
)

// Answers are values that a graph is built on, and that only running the model can tell. Each is dense, and has a key
// that names it in all graphs of a family.
type Answers map[string]array.Array

// AreAmong reports whether each of them is known, with the same value.
func (a Answers) AreAmong(known Answers) bool {
	for key, answer := range a {
		if other, isKnown := known[key]; !isKnown || !same(answer, other) {
			return false
		}
	}
	return true
}

func same(a, b array.Array) bool {
	return slices.Equal(a.Dims, b.Dims) && bytes.Equal(a.Bytes(), b.Bytes())
}

// A Reliance is what a graph takes for granted of the data. The graph itself tests that, and fails where it is wrong.
type Reliance struct {
	Answers Answers
	// Presumes says that the graph also has likely answers, which no probe gave.
	Presumes bool
	// Asks, unless empty, makes the graph a probe. That is the model as far as the first answer that the example lacked,
	// which is its only output, and has this key.
	Asks string
}

// IsMet reports whether the graph is sure to be right for a run that has the known answers.
func (r Reliance) IsMet(known Answers) bool { return !r.Presumes && r.Answers.AreAmong(known) }
