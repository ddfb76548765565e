package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// containerOf reports whether the file states a sequence of tensors, an optional tensor or an optional sequence.
func containerOf(info onnxpb.ValueInfo) (c variant.Container, ok bool) {
	enter := func(category onnxpb.Category) bool {
		is := info.Type != nil && info.Type.Category == category
		if is {
			info.Type = info.Type.Element
		}
		return is
	}
	c.IsOptional = enter(onnxpb.OptionalValue)
	c.IsSequence = enter(onnxpb.SequenceValue)
	if !c.IsOptional && !c.IsSequence || info.Type == nil || info.Type.Category != onnxpb.TensorValue {
		return c, false
	}
	c.Port = outputPort(info)
	return c, c.DType.Valid() && info.Type.DataType.Coding() == 0
}

// Containers returns the inputs and the outputs that are not single tensors.
func (m *Model) Containers() (inputs, outputs []variant.Container) {
	among := func(infos []onnxpb.ValueInfo) (found []variant.Container) {
		for _, info := range infos {
			if c, ok := containerOf(info); ok {
				found = append(found, c)
			}
		}
		return found
	}
	return among(m.proto.Graph.FedInputs()), among(m.listedOutputs())
}

// packedPorts returns the two tensors that a graph has for a container.
func (m *Model) packedPorts(c variant.Container, taken map[string]bool) []variant.Port {
	g, sizes := m.proto.Graph, c.SizesName()
	isSizes := func(info onnxpb.ValueInfo) bool { return info.Name == sizes }
	if slices.ContainsFunc(g.Inputs, isSizes) || slices.ContainsFunc(g.Outputs, isSizes) {
		unsupportedf("kn needs the name %q for the sizes of %q", sizes, c.Name)
	}
	return []variant.Port{
		{Name: c.Name, Type: ir.Type{DType: c.DType, Shape: shape.Shape{variant.OwnSize(c.Name, 0, taken)}}},
		{Name: sizes, Type: ir.Type{
			DType: dtype.I64, Shape: shape.Shape{variant.OwnSize(sizes, 0, taken), variant.OwnSize(sizes, 1, taken)},
		}},
	}
}

// openContainers makes a sequence or an optional of the two inputs that stand for one.
// Whether it is empty, and the rank of its items, decide the variant.
func (im *importer) openContainers() {
	containers, _ := im.model.Containers()
	for _, c := range containers {
		named := func(p ir.Port) bool { return p.Name == c.SizesName() }
		if at := slices.IndexFunc(im.Graph().Inputs, named); at >= 0 {
			elements, sizes := im.Graph().Inputs[at-1].Value, im.Graph().Inputs[at].Value
			im.scope.define(c.Name, im.open(c, elements, sizes))
		}
	}
}

func (im *importer) open(c variant.Container, elements, sizes *ir.Value) value {
	if im.isTrue(im.is(im.Dim(sizes.Shape[0]), elem.Equal, 0), "whether "+c.Name+" is empty") {
		if c.IsOptional {
			return nothing{}
		}
		return list{dtype: c.DType}
	}
	rank := im.intOf(im.Dim(sizes.Shape[1]), "the rank of the items of "+c.Name)
	ir.Must(0, im.model.limits.CheckRank(rank))
	t := itemType{c.DType, slices.Repeat(shape.Shape{differs}, rank), 1}
	p := packed{t, elements, im.Conform(sizes, shape.Shape{sizes.Shape[0], shape.Fixed(rank)})}
	if c.IsSequence {
		return p
	}
	return im.Reshape(elements, im.itemSizes(p, im.flat(im.Narrow(p.dims, 0, zero, one))))
}

// outputContainer adds the two outputs that stand for a sequence or an optional.
func (im *importer) outputContainer(c variant.Container, v value) {
	switch item := v.(type) {
	case nothing:
		v = list{}
	case *ir.Value:
		v = list{item.DType, []*ir.Value{item}}
	default:
		if !c.IsSequence {
			ir.Failf("output %q is %v, but the file states an optional tensor", c.Name, v)
		}
	}
	p, isPacked := v.(packed)
	if !isPacked {
		p = im.packAnyRanks(im.itemTypeOf(v).dtype, v.(list).items, c.DType)
	}
	ports := im.model.packedPorts(c, map[string]bool{})
	im.Output(ports[0].Name, p.data)
	im.Output(ports[1].Name, p.dims)
}

// packAnyRanks is pack for an output, whose items may differ in rank. Without a type of their own they get the stated one.
func (im *importer) packAnyRanks(t dtype.Type, items []*ir.Value, stated dtype.Type) packed {
	if !t.Valid() {
		t = stated
	}
	rank := 0
	for _, item := range items {
		rank = max(rank, item.Rank())
	}
	data, dims := []*ir.Value{im.Const(array.Over(t, nil, 0))}, []*ir.Value{im.Const(array.Over(dtype.I64, nil, 0, rank))}
	for _, item := range items {
		lacking := slices.Repeat([]int64{variant.NoAxis}, rank-item.Rank())
		row := im.Concat(0, im.sizeVector(item.Shape), im.Const(array.Of(lacking, len(lacking))))
		data, dims = append(data, im.flat(item)), append(dims, im.Unsqueeze(row, 0))
	}
	return packed{data: im.Concat(0, data...), dims: im.Concat(0, dims...)}
}
