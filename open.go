package kn

import (
	"io/fs"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/exec/variant"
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
	return open(settingsFrom(options), func(o ...onnx.Option) (*graph.Graph, error) { return onnx.Import(path, o...) })
}

// OpenFS is like [Open], but reads from a file system such as an embed.FS.
func OpenFS(fsys fs.FS, name string, options ...Option) (*Model, error) {
	return open(settingsFrom(options), func(o ...onnx.Option) (*graph.Graph, error) {
		return onnx.ImportFS(fsys, name, o...)
	})
}

func open(s settings, load func(...onnx.Option) (*graph.Graph, error)) (*Model, error) {
	var kin variant.Kin
	g, importErr := load(onnx.WithLimits(s.limits), onnx.WithOutputs(s.outputs...), variant.WithKin[onnx.Option](&kin))
	if importErr == nil {
		return compile(g, kin, s)
	}
	if kin.Family == nil {
		return nil, importErr
	}
	resolved, err := s.forCompiling()
	if err != nil {
		return nil, err
	}
	family, err := exec.OpenFamily(kin.Family, resolved)
	if err != nil {
		return nil, err
	}
	return &Model{
		executable: family, inputs: describe(kin.Family.Declared.Inputs),
		optional: describeStated(kin.Family.Optional), outputs: describeStated(kin.Family.Outputs),
	}, nil
}
