// Package variant describes a model whose graph depends on its inputs: on the values of small ones, such as a list
// of axes, on sizes that decide a rank or have a special meaning, or on which defaults are overridden. Each graph is
// built from an example, and serves while its guards hold.
package variant

import (
	"fmt"
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// MaxElements is the most elements in an input that a graph may depend on.
const MaxElements = 1024

// An Example gives the contents of inputs and the values of their symbols, by name.
type Example struct {
	Values map[string]array.Array
	Sizes  map[string]int
	// Overridden names the optional inputs that are fed. The others are constants.
	Overridden map[string]bool
}

// A Family is all the graphs of one model. They have the same required inputs, and outputs of the same names.
type Family struct {
	// Declared has the required inputs, and no outputs.
	Declared *ir.Graph
	// Optional are the inputs that have defaults. A graph takes those that are overridden after the required ones.
	Optional []ir.Input
	// Outputs have the types that the file states, which may be incomplete.
	Outputs []ir.Input
	// Retain frees Build from the paths of the files, and is called at most once, while no graph is being built or
	// compiled. It tells inMemory the bytes of the weights. It then reads those, or else keeps their files open until
	// release is called.
	Retain func(inMemory func(bytes int) (bool, error)) (release func(), err error)
	// Build returns the graph for an example of all inputs. It is safe for concurrent use.
	Build func(Example) (*ir.Graph, []Guard, error)
}

// Kin is what an import that succeeds can tell beside its graph.
type Kin struct {
	// Family is nil if the graph serves every run. Most runs of the others never need a second graph, so this one
	// should cost no more than it would alone.
	Family *Family
	// Guards are those of the graph.
	Guards []Guard
}

// WithKin returns an onnx.Option that fills kin. It is here, and takes that type as O, so that users cannot see it.
func WithKin[O ~func(*S), S any, P interface {
	*S
	WantKin(*Kin)
}](kin *Kin) O {
	return func(settings *S) { P(settings).WantKin(kin) }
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
