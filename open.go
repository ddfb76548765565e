package kn

import (
	"errors"
	"io/fs"

	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/onnx"
)

// Open reads an ONNX file and compiles it. Package onnx says how weights and external data are found, and has the
// error for unsupported operators. Once Open returns, the files may be deleted, or others renamed over them.
//
// Some files take axes or ranks from their inputs. Such a model is compiled by its first run, and again by a run
// whose inputs need another graph. It keeps the last few graphs, and they share their weights. To build more,
// it also keeps in memory the weights as the file has them.
// A run that feeds one of [Model.OptionalInputs] gets another graph in the same way.
func Open(path string, options ...Option) (*Model, error) {
	return open(path, files.OnDisk, settingsFrom(options))
}

// OpenFS is like [Open], but reads from a file system such as an embed.FS.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return open(name, files.InFS(fsys), settingsFrom(options))
}

// OpenBytes is like [Open] for the contents of a file without external data. It does not use them after it returns.
func OpenBytes(data []byte, options ...Option) (*Model, error) {
	return open("the model", files.InMemory(data), settingsFrom(options))
}

func open(name string, find files.Finder, s settings) (_ *Model, err error) {
	defer bug.Catch(&err)
	options, err := s.forCompiling()
	if err != nil {
		return nil, err
	}
	file, err := find(name, options.Limits)
	if err != nil {
		return nil, err
	}
	loaded, err := importer.Load(file, options.Limits, s.outputs)
	if missing, ok := errors.AsType[importer.MissingOperators](err); ok {
		err = &onnx.UnsupportedError{Operators: missing}
	}
	if err != nil {
		return nil, file.Blame(err)
	}
	usual, family, err := loaded.Variants()
	if err != nil {
		return nil, file.Blame(err)
	}
	if err := s.cutAll(&usual, family); err != nil {
		return nil, err
	}
	m, err := newModel(usual, family, options)
	if err == nil {
		m.annotate(loaded)
		m.containers.limits = options.Limits
	}
	return m, err
}

// annotate adds what the file says beyond its graph.
func (m *Model) annotate(file *importer.Model) {
	m.metadata = Metadata(file.Metadata())
	m.containers.inputs, m.containers.outputs = file.Containers()
	labels, takesMissing := file.Labels(), file.TakesMissing()
	for i, port := range m.inputs {
		m.inputs[i].TakesMissing = port.DType.IsFloat() && takesMissing[port.Name]
	}
	for i, port := range m.outputs {
		m.outputs[i].Labels = labels[port.Name]
	}
}
