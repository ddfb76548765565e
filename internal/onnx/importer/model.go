// Package importer lowers the operators of an ONNX model to the engine's graph.
//
// table.go lists the operators. Each is a function that reads a [node] and builds its results, failing with
// ir.Failf. Where one needs the contents of an input at import, it asks through the functions in known.go.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// NewestOpset is the last version of the default domain whose meaning is known.
const NewestOpset = 28

// A Model is a decoded file whose operators are all supported. The graphs built from one share its weights.
type Model struct {
	proto     *onnxpb.Model
	opset     int
	limits    quota.Limits
	weights   *weights
	functions map[functionName]*onnxpb.Function
}

// decode reads a file, whatever its opset and its operators.
func decode(file *files.File, bounds quota.Limits) (*Model, error) {
	m := &Model{limits: bounds, weights: newWeights(file, bounds)}
	err := file.Read(func(r io.ReaderAt) (err error) {
		m.proto, err = onnxpb.ReadModel(r, file.Size(), bounds)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(m.proto.Opsets) == 0 {
		return nil, errors.New("not a valid ONNX model: it names no opset, so it may be truncated")
	}
	m.functions = indexFunctions(m.proto.Functions)
	return m, nil
}

// Load decodes a file whose operators are all supported. If any outputs are named, they replace the model's own.
func Load(file *files.File, bounds quota.Limits, outputs []string) (*Model, error) {
	m, err := decode(file, bounds)
	if err != nil {
		return nil, err
	}
	if m.opset, err = defaultOpset(m.proto.Opsets); err != nil {
		return nil, err
	}
	if len(outputs) > 0 {
		if err := ir.Try(func() { cutAt(m.proto.Graph, outputs) }); err != nil {
			return nil, err
		}
	}
	if err := m.checkOperators(); err != nil {
		return nil, err
	}
	return m, ir.Try(m.checkExpansion)
}

// defaultOpset returns the version of the default domain, or 0. Other domains matter only where a node uses them.
func defaultOpset(opsets []onnxpb.Opset) (int, error) {
	var version int64
	for _, o := range opsets {
		if o.Domain == "" {
			version = max(version, o.Version)
		}
	}
	if version > NewestOpset {
		return 0, fmt.Errorf("%w: the model uses opset %d, and the newest that kn knows is %d",
			errors.ErrUnsupported, version, NewestOpset)
	}
	return int(version), nil
}

// An importer holds the state of one [Model.Build].
type importer struct {
	*ir.Builder
	*folder
	binder
	drawer
	settler
	prober
	model  *Model
	opset  int // of the nodes that are being imported
	scope  *scope
	calls  []*onnxpb.Function // those whose bodies are being imported
	depth  int                // of the graph or the function whose nodes are being imported
	placed placement          // the last that was worked out, which the layers of a decoder share
	// quantizedMatrices says how some results of DequantizeLinear were made.
	quantizedMatrices map[*ir.Value]quantizedMatrix
	imported          int // nodes, counted each time
}

func (m *Model) newImporter(example variant.Example) *importer {
	example.Sizes = maps.Collect(maps.All(example.Sizes))
	return &importer{
		Builder: &ir.Builder{MayBeOne: true}, folder: newFolder(), binder: newBinder(), prober: newProber(),
		settler: settler{example: example, assumed: map[ir.Condition]bool{}}, model: m, opset: m.opset,
		quantizedMatrices: map[*ir.Value]quantizedMatrix{},
	}
}

func (im *importer) importGraph() {
	g := im.model.proto.Graph
	if len(g.Outputs) == 0 {
		ir.Failf("the graph has no outputs")
	}
	im.scope = im.newScope(nil, g)
	im.declareInputs(g)
	im.declareOverrides()
	im.noteInputs()
	im.openContainers()
	outputs := im.model.listedOutputs()
	for i, v := range im.importNodes(g.Nodes, namesOf(outputs)) {
		if c, ok := v.(coded); ok {
			v = c.numbers
		}
		if c, ok := containerOf(outputs[i]); ok {
			im.outputContainer(c, v)
		} else if tensor, ok := v.(*ir.Value); ok {
			im.Output(outputs[i].Name, tensor)
		} else {
			unsupportedf("output %q is %v, but the file does not state it as such", outputs[i].Name, v)
		}
	}
}

// listedOutputs returns each output once.
func (m *Model) listedOutputs() (outputs []onnxpb.ValueInfo) {
	listed := map[string]bool{}
	for _, out := range m.proto.Graph.Outputs {
		if !listed[out.Name] {
			outputs, listed[out.Name] = append(outputs, out), true
		}
	}
	return outputs
}

func namesOf(infos []onnxpb.ValueInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names
}

// importNodes adds to the current scope the nodes that the named values depend on, and returns those values.
func (im *importer) importNodes(nodes []*onnxpb.Node, outputs []string) []value {
	// Functions, and loops that are built again, can make a small file stand for any number of nodes.
	im.imported += len(nodes)
	ir.Must(0, cmp.Or(im.model.limits.CheckNodes(im.imported), im.model.limits.CheckNesting(im.depth)))
	im.depth++
	defer func() { im.depth-- }()
	for _, proto := range schedule(nodes, outputs, im.scope) {
		im.importNode(proto)
	}
	results := make([]value, len(outputs))
	for i, name := range outputs {
		results[i] = im.lookUp(name)
	}
	return results
}

// within runs f, and puts the source before the text of its failure.
func within(source *ir.Source, f func()) { ir.Must(0, source.Wrap(ir.Try(f))) }
