package importer

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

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

// optional returns the inputs that have an initializer, apart from those of a type that cannot be fed.
func (m *Model) optional() (inputs []ir.Input) {
	g, defaults, taken := m.proto.Graph, map[string]*onnxpb.Type{}, map[string]bool{}
	like := func(t *onnxpb.Tensor, rank int) {
		defaults[t.Name] = &onnxpb.Type{
			DataType: onnxpb.DataTypeOf(t.DType), Dims: slices.Repeat([]onnxpb.Dim{{Size: -1}}, rank),
		}
	}
	for _, t := range g.Initializers {
		like(t, len(t.Dims))
	}
	for _, t := range g.SparseInitializers {
		like(t.Values, len(t.Dims))
	}
	for _, in := range g.Inputs {
		if in.Type != nil {
			for _, dim := range in.Type.Dims {
				taken[dim.Name] = true
			}
		}
	}
	for _, in := range g.Inputs {
		unstated := defaults[in.Name]
		if unstated == nil {
			continue
		}
		if delete(defaults, in.Name); in.Type == nil || !in.Type.HasRank {
			in.Type = unstated
		}
		var t ir.Type
		if m.limits.CheckRank(len(in.Type.Dims)) == nil && ir.Try(func() { t = inputType(in, taken) }) == nil {
			inputs = append(inputs, ir.Input{Name: in.Name, Type: t})
		}
	}
	return inputs
}

// declareOverrides puts inputs in the place of the defaults that the example overrides.
func (im *importer) declareOverrides() {
	for _, in := range im.model.optional() {
		if im.example.Overridden[in.Name] {
			im.Source = ir.NewSource(fmt.Sprintf("input %q", in.Name))
			im.scope.values[in.Name] = im.Input(in.Name, in.Type)
		}
	}
}
