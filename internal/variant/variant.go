// Package variant describes a model whose graph depends on its inputs: on the values of small ones, such as a list
// of axes, or on sizes that decide a rank. Each graph is built from an example, and serves while its guards hold.
package variant

import (
	"fmt"
	"strings"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/ir"
)

// MaxElements is the most elements in an input that a graph may depend on.
const MaxElements = 1024

// An Example gives the contents of inputs and the values of their symbols, by name.
type Example struct {
	Values map[string]array.Array
	Sizes  map[string]int
}

// A Family is all the graphs of one model. They have the same inputs, and outputs of the same names.
type Family struct {
	// Declared has the inputs, and no outputs.
	Declared *ir.Graph
	// Outputs have the types that the file states, which may be incomplete.
	Outputs []ir.Input
	// Build returns the graph for an example of all inputs. It is safe for concurrent use.
	Build func(Example) (*ir.Graph, []Guard, error)
}

// LackError says that a graph cannot be built without more of an example.
type LackError struct {
	What          string // such as "the axes"
	Values, Sizes []string
	// Family lets a caller that will have the inputs later build the graph then.
	Family *Family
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
