package importer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// declareInputs adds the inputs that are not also weights.
func (im *importer) declareInputs(g *onnxpb.Graph) {
	taken := sizeNames(g)
	for _, in := range slices.DeleteFunc(slices.Clone(g.Inputs), func(in onnxpb.ValueInfo) bool { return im.scope.has(in.Name) }) {
		var values []*ir.Value
		for _, p := range im.model.inputPorts(in, taken) {
			values = append(values, im.declare(p))
		}
		within(im.Source, func() {
			if len(values) > 1 {
				return // openContainers defines it, once the inputs can be asked about
			} else if c := in.Type.DataType.Coding(); c != 0 {
				im.scope.define(in.Name, im.encode(values[0], c, false, "up"))
			} else {
				im.scope.define(in.Name, values[0])
			}
		})
	}
}

func (im *importer) declare(p variant.Port) (x *ir.Value) {
	if t, isDecided := im.example.Types[p.Name]; isDecided {
		p.Type = t
	} else if given, isGiven := im.example.Values[p.Name]; p.AnyRank && isGiven {
		p.Shape = shape.FromInts(given.Dims)
	} else if p.AnyRank {
		ir.Failf("%w", &variant.LackError{What: "a rank that the file does not state", Values: []string{p.Name}})
	}
	im.Source = ir.NewSource(fmt.Sprintf("input %q", p.Name))
	within(im.Source, func() { x = im.Input(p.Name, p.Type) })
	return x
}

// required returns the inputs that every run needs. The error is the first of those that it leaves out.
func (m *Model) required() (ports []variant.Port, err error) {
	taken := sizeNames(m.proto.Graph)
	for _, in := range m.proto.Graph.FedInputs() {
		err = cmp.Or(err, ir.Try(func() { ports = append(ports, m.inputPorts(in, taken)...) }))
	}
	return ports, err
}

// sizeNames returns the names that the inputs give to sizes.
func sizeNames(g *onnxpb.Graph) map[string]bool {
	taken := map[string]bool{}
	for _, in := range g.Inputs {
		if in.Type != nil {
			for _, dim := range in.Type.Dims {
				taken[dim.Name] = true
			}
		}
	}
	return taken
}

// inputPorts returns one port for a tensor, and two for a container.
func (m *Model) inputPorts(in onnxpb.ValueInfo, taken map[string]bool) (ports []variant.Port) {
	switch c, isContainer := containerOf(in); {
	case isContainer:
		return m.packedPorts(c, taken)
	case in.Type == nil:
		ir.Failf("input %q has no type", in.Name)
	case in.Type.Category != onnxpb.TensorValue:
		unsupportedf("input %q is a %v, and only tensors, or sequences and optionals of them, can be fed", in.Name, in.Type.Category)
	}
	within(ir.NewSource(fmt.Sprintf("input %q", in.Name)), func() {
		ir.Must(0, m.limits.CheckRank(len(in.Type.Dims)))
		ports = []variant.Port{statedPort(in, taken)}
	})
	return ports
}

// placeholders are what exporters write for a size without a name. Two of them say nothing about each other.
var placeholders = []string{"", "?", "*", "-1", "None"}

// statedPort gives each size without a name a symbol that is not yet taken.
func statedPort(in onnxpb.ValueInfo, taken map[string]bool) variant.Port {
	t := ir.Type{DType: ir.Must(in.Type.DataType.Carrier())}
	for axis, dim := range in.Type.Dims {
		size := shape.Symbol(dim.Name)
		if dim.Size >= 0 {
			size = shape.Fixed(toInt(dim.Size))
		} else if slices.Contains(placeholders, dim.Name) {
			size = variant.OwnSize(in.Name, axis, taken)
		}
		t.Shape = append(t.Shape, size)
	}
	return variant.Port{Name: in.Name, Type: t, AnyRank: !in.Type.HasRank}
}

// optional returns the inputs that have an initializer, apart from those of a type that cannot be fed.
func (m *Model) optional() (inputs []variant.Port) {
	g, defaults, taken := m.proto.Graph, map[string]*onnxpb.Type{}, sizeNames(m.proto.Graph)
	like := func(t *onnxpb.Tensor, rank int) {
		defaults[t.Name] = &onnxpb.Type{
			DataType: onnxpb.DataTypeOf(t.DType), HasRank: true, Dims: slices.Repeat([]onnxpb.Dim{{Size: -1}}, rank),
		}
	}
	for _, t := range g.Initializers {
		if t.Coding == 0 {
			like(t, len(t.Dims))
		}
	}
	for _, t := range g.SparseInitializers {
		like(t.Values, len(t.Dims))
	}
	for _, in := range g.Inputs {
		unstated := defaults[in.Name]
		if unstated == nil {
			continue
		}
		if delete(defaults, in.Name); in.Type == nil || !in.Type.HasRank {
			in.Type = unstated
		}
		var p variant.Port
		if m.limits.CheckRank(len(in.Type.Dims)) == nil && ir.Try(func() { p = statedPort(in, taken) }) == nil {
			inputs = append(inputs, p)
		}
	}
	return inputs
}

// declareOverrides puts inputs in the place of the defaults that the example overrides.
func (im *importer) declareOverrides() {
	for _, in := range im.model.optional() {
		if t, isFed := im.example.Types[in.Name]; isFed {
			im.Source = ir.NewSource(fmt.Sprintf("input %q", in.Name))
			im.scope.values[in.Name] = im.Input(in.Name, t)
		}
	}
}
