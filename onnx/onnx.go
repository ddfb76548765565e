// Package onnx turns an ONNX file into a graph. To run a model, kn.Open is shorter.
//
// Large weights stay in their files, and are read when the graph is compiled. The files must not change until then;
// if they do, compiling fails. No file is left open. External data must lie in the model's folder or below it or,
// where the model is a symbolic link, in the folder that it leads to. In a snapshot of Hugging Face's cache, it may also
// link to that cache's blobs.
//
// An input that has a default value in the file is a constant of the graph, unless [WithWeightsAsInputs] names it.
// A model from kn.Open takes it as an optional input.
package onnx

import (
	"errors"
	"io/fs"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/tensor"
)

// UnsupportedError is the error, for [errors.As], of a model with operators that kn lacks. Like the error for any other
// part of ONNX that kn lacks, it is also [errors.ErrUnsupported].
type UnsupportedError struct {
	// Operators names all of them, sorted, those in subgraphs too: "Det", or "com.example.Fancy" for another domain.
	Operators []string
}

func (e *UnsupportedError) Error() string { return importer.MissingOperators(e.Operators).Error() }

// Unwrap returns [errors.ErrUnsupported].
func (e *UnsupportedError) Unwrap() error { return errors.ErrUnsupported }

// Import reads the model in the named file.
func Import(path string, options ...Option) (*graph.Graph, error) {
	return importFile(path, options, files.OnDisk)
}

// ImportFS reads a model, and any external data, from a file system such as an embed.FS.
func ImportFS(fsys fs.FS, name string, options ...Option) (*graph.Graph, error) {
	return importFile(name, options, files.InFS(fsys))
}

func importFile(name string, options []Option, find files.Finder) (_ *graph.Graph, err error) {
	defer bug.Catch(&err)
	s, err := settingsFrom(options)
	if err != nil {
		return nil, err
	}
	file, err := find(name, s.limits)
	if err != nil {
		return nil, err
	}
	model, err := importer.Load(file, s.limits, s.outputs)
	if missing, ok := errors.AsType[importer.MissingOperators](err); ok {
		err = &UnsupportedError{missing}
	}
	if err != nil {
		return nil, file.Blame(err)
	}
	var weights map[string]array.Array
	if s.weights != nil {
		if weights, err = model.DetachWeights(s.weightNames); err != nil {
			return nil, file.Blame(err)
		}
	}
	built, err := model.Build(s.Example)
	if err != nil {
		return nil, file.Blame(err)
	}
	for input, a := range weights {
		s.weights[input] = (*tensor.Tensor)(array.Wrap(a, nil))
	}
	return (*graph.Graph)(ir.NewDraft(built)), nil
}
