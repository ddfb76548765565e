package kn

import (
	"io/fs"

	"github.com/kn/kn/onnx"
)

// Open reads an ONNX file and compiles it. Package onnx says how weights and external data are found, and has the
// error for unsupported operators.
func Open(path string, options ...Option) (*Model, error) {
	g, err := onnx.Import(path)
	if err != nil {
		return nil, err
	}
	return Compile(g, options...)
}

// OpenFS is like [Open], but reads from a file system such as an embed.FS.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	g, err := onnx.ImportFS(fsys, name)
	if err != nil {
		return nil, err
	}
	return Compile(g, options...)
}
