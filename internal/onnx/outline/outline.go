// Package outline gives tools more of an ONNX file than package onnx promises: what the file says, and which value of
// the graph each of its nodes became.
package outline

import (
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// Read decodes a file, even one that kn cannot run. Package onnx sets it, since nothing else may see the importer.
var Read func(path string, limits quota.Limits) (*File, error)

// A File is a decoded model.
type File struct {
	*onnxpb.Model
	// Missing lists the operators that kn lacks, sorted.
	Missing []string
	// Optional are the inputs that have defaults.
	Optional []ir.Input
	// Import builds as much of the graph as it can. The example gives no size and no value, or every size and small input.
	Import func(variant.Example) *Import
}

// An Import is what became of a file.
type Import struct {
	// Graph is nil unless the whole model was imported.
	Graph  *ir.Graph
	Guards []variant.Guard
	// Presumed are further guards, on sizes, that were taken to hold unless the example said otherwise.
	Presumed []variant.Guard
	// NeedsExample says that the graph depends on the inputs, and that the example lacked them.
	NeedsExample bool
	// Problems are the errors, apart from [File.Missing], of the inputs and of the nodes whose operands were imported.
	Problems []error

	Inputs []ir.Port
	// Values holds, by name, the tensors of the outermost graph that were imported.
	Values map[string]*ir.Value
	// Nodes are the nodes of the outermost graph that the outputs depend on, each after those that it reads.
	Nodes []*onnxpb.Node
}
