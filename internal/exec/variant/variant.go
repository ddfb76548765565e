// Package variant describes a model whose graph depends on its inputs: on the values of small ones, such as a list
// of axes, on sizes that decide a rank or have a special meaning, on which defaults are overridden, or on what the
// model computes from its data. Each graph is built from an example, and serves while its guards hold.
package variant

import (
	"fmt"
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// MaxElements is the most elements in an input that a guard reads. What follows from a larger one takes a probe.
const MaxElements = 1024

// An Example gives the contents of inputs and the values of their symbols, by name.
type Example struct {
	Values map[string]array.Array
	Sizes  map[string]int
	// Types, unless nil, has every input of the graph, with the type that it takes in place of what the file states.
	// The optional inputs that it lacks are not fed.
	Types map[string]ir.Type
	// Answers are what probes have found. While it is nil, a graph may presume likely ones.
	Answers Answers
}

// A Family is all the graphs of one model. They have the same required inputs, and outputs of the same names.
type Family struct {
	// Inputs are those that every run needs.
	Inputs []Port
	// Optional are the inputs that have defaults. A graph takes those that are overridden after the required ones.
	Optional []Port
	// Outputs have the types that the file states, which may be incomplete.
	Outputs []Port
	// Retain frees Build from the paths of the files, and is called at most once, while no graph is being built or
	// compiled. It tells inMemory the bytes of the weights. It then reads those, or else keeps their files open until
	// release is called.
	Retain func(inMemory func(bytes int) (bool, error)) (release func(), err error)
	// Build returns the graph for an example of all inputs, or a probe. It is safe for concurrent use.
	Build func(Example) (Variant, error)
}

// A Variant is one graph of a family.
type Variant struct {
	Graph  *ir.Graph
	Guards []Guard
	Reliance
}

// ListNames names a model's inputs for a message. It cuts the optional ones short, as they may be all the weights.
func ListNames(required, optional []string) string {
	const shown = 8
	switch {
	case len(optional) == 0:
		return fmt.Sprintf("%q", required)
	case len(optional) <= shown:
		return fmt.Sprintf("%q, and optionally %q", required, optional)
	}
	return fmt.Sprintf("%q, and optionally %q and %d more", required, optional[:shown], len(optional)-shown)
}

// LackError says that a graph cannot be built without more of an example.
type LackError struct {
	What          string // such as "the axes"
	Values, Sizes []string
}

func (e *LackError) Error() string {
	var lacking []string
	for _, name := range e.Values {
		lacking = append(lacking, fmt.Sprintf("the value of input %q (onnx.WithValue)", name))
	}
	for _, name := range e.Sizes {
		lacking = append(lacking, fmt.Sprintf("the size %q (onnx.WithSize)", name))
	}
	return fmt.Sprintf("%s must be known to build the graph: give %s, or use kn.Open", e.What, strings.Join(lacking, " and "))
}
