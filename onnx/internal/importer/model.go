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
	"slices"

	"github.com/kn/kn/internal/guard"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/internal/onnxpb"
	"github.com/kn/kn/internal/variant"
	"github.com/kn/kn/onnx/internal/files"
	"github.com/kn/kn/shape"
)

// NewestOpset is the last version of the default domain whose meaning is known.
const NewestOpset = 28

// A Model is a decoded file whose operators are all supported. The graphs built from one share its weights.
type Model struct {
	proto     *onnxpb.Model
	opset     int
	limits    guard.Limits
	weights   *weights
	functions map[functionName]*onnxpb.Function
}

// decode reads a file, whatever its opset and its operators.
func decode(file *files.File, bounds guard.Limits) (*Model, error) {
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
func Load(file *files.File, bounds guard.Limits, outputs []string) (*Model, error) {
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
	settler
	model    *Model
	opset    int // of the nodes that are being imported
	scope    *scope
	calls    []*onnxpb.Function // those whose bodies are being imported
	depth    int                // of the graph or the function whose nodes are being imported
	imported int                // nodes, counted each time
}

func (m *Model) newImporter(example variant.Example) *importer {
	example.Sizes = maps.Collect(maps.All(example.Sizes))
	return &importer{
		Builder: &ir.Builder{MayBeOne: true}, folder: newFolder(), binder: newBinder(), settler: settler{example: example},
		model: m, opset: m.opset,
	}
}

func (im *importer) importGraph() {
	g := im.model.proto.Graph
	if len(g.Outputs) == 0 {
		ir.Failf("the graph has no outputs")
	}
	im.scope = im.newScope(nil, g)
	im.declareInputs(g)
	im.noteInputs()
	listed := map[string]bool{}
	for i, v := range im.importNodes(g.Nodes, namesOf(g.Outputs)) {
		if name := g.Outputs[i].Name; !listed[name] {
			listed[name] = true
			if _, ok := v.(*ir.Value); !ok {
				unsupportedf("output %q is %v, and only tensors can be returned", name, v)
			}
			im.Output(name, v.(*ir.Value))
		}
	}
}

func namesOf(infos []onnxpb.ValueInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names
}

// declareInputs adds the inputs that are not also weights.
func (im *importer) declareInputs(g *onnxpb.Graph) {
	taken := map[string]bool{}
	var inputs []onnxpb.ValueInfo
	for _, in := range g.Inputs {
		if !im.scope.has(in.Name) {
			inputs = append(inputs, in)
			for _, dim := range tensorType(in).Dims {
				taken[dim.Name] = true
			}
		}
	}
	for _, in := range inputs {
		im.Source = ir.NewSource(fmt.Sprintf("input %q", in.Name))
		within(im.Source, func() {
			ir.Must(0, im.model.limits.CheckRank(len(in.Type.Dims)))
			im.scope.define(in.Name, im.Input(in.Name, inputType(in, taken)))
		})
	}
}

func tensorType(in onnxpb.ValueInfo) *onnxpb.Type {
	switch {
	case in.Type == nil:
		ir.Failf("input %q has no type", in.Name)
	case in.Type.Category != onnxpb.TensorValue:
		unsupportedf("input %q is a %v, and only tensors can be fed", in.Name, in.Type.Category)
	case !in.Type.HasRank:
		unsupportedf("input %q does not state its rank", in.Name)
	}
	return in.Type
}

// placeholders are what exporters write for a size without a name. Two of them say nothing about each other.
var placeholders = []string{"", "?", "*", "-1", "None"}

// inputType gives each size without a name a symbol that is not yet taken.
func inputType(in onnxpb.ValueInfo, taken map[string]bool) ir.Type {
	t := ir.Type{DType: ir.Must(in.Type.DataType.DType())}
	for axis, dim := range in.Type.Dims {
		size := shape.Symbol(dim.Name)
		if dim.Size >= 0 {
			size = shape.Fixed(toInt(dim.Size))
		} else if slices.Contains(placeholders, dim.Name) {
			name := fmt.Sprintf("%s.%d", in.Name, axis)
			for taken[name] {
				name += "'"
			}
			size, taken[name] = shape.Symbol(name), true
		}
		t.Shape = append(t.Shape, size)
	}
	return t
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
