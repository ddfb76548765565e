package kn

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/shape"
)

// Port describes an input or an output.
type Port struct {
	Name  string
	DType dtype.Type
	Shape shape.Shape
	// AnyRank says that the file states no shape, so that Shape means nothing. Such an input takes a tensor of any rank.
	AnyRank bool
	// IsSequence says that the port is any number of tensors, each under the name that [Port.Item] gives.
	// IsOptional says that it may be absent. With either, the type is what the file states of the tensors.
	IsSequence, IsOptional bool
	// Labels names the columns of an output that comes from a classifier's ZipMap, and is otherwise nil.
	Labels []string
	// TakesMissing says that the model has a use for NaN in this input, as a value that is missing.
	TakesMissing bool
}

// String returns text such as "x: f32[batch,3]".
func (p Port) String() string { return p.Name + ": " + p.typeText() }

// Item returns the name in [Tensors] of item i of a sequence, such as "x[0]". For any other port it is the port's name.
func (p Port) Item(i int) string {
	if !p.IsSequence {
		return p.Name
	}
	return fmt.Sprintf("%s[%d]", p.Name, i)
}

func (p Port) typeText() string {
	text := fmt.Sprintf("%v%v", p.DType, p.Shape)
	if p.AnyRank {
		text = fmt.Sprintf("%v[...]", p.DType)
	}
	if p.IsSequence {
		text = "sequence of " + text
	}
	if p.IsOptional {
		text = "optional " + text
	}
	return text
}

func describe(ports []variant.Port) []Port {
	described := make([]Port, len(ports))
	for i, p := range ports {
		described[i] = Port{Name: p.Name, DType: p.DType, Shape: p.Shape, AnyRank: p.AnyRank}
	}
	return described
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].Shape, ports[i].Labels = slices.Clone(ports[i].Shape), slices.Clone(ports[i].Labels)
	}
	return ports
}

// Inputs describes the inputs that have no default, in the graph's order. A run needs each, apart from an empty sequence
// or optional.
func (m *Model) Inputs() []Port {
	if m == nil {
		return nil
	}
	return asCallerSees(m.inputs, m.containers.inputs)
}

// OptionalInputs describes the inputs that have a default in an ONNX file, in the file's order. Old exporters list
// every weight so. A default is a constant until a run feeds it by name: each set of such names is compiled once.
func (m *Model) OptionalInputs() []Port {
	if m == nil {
		return nil
	}
	return clonePorts(m.optional)
}

// Outputs describes the outputs, in the graph's order. A size that depends on data is a symbol of its own.
// If the graph depends on the inputs (see [Open]), the types are those that the file states, if it does.
// Sizes may differ in a run that feeds an optional input, or that computes a 0 or -1 for a Reshape.
func (m *Model) Outputs() []Port {
	if m == nil {
		return nil
	}
	return asCallerSees(m.outputs, m.containers.outputs)
}

// OutputShapes returns the sizes that each output would have for these inputs, without running the model
// further than to where data decides a rank or a setting. Any other size that depends on the contents of the inputs
// is -1. Sequences and optionals are left out.
func (m *Model) OutputShapes(inputs Tensors) (map[string][]int, error) {
	if err := m.hold(); err != nil {
		return nil, err
	}
	defer m.inUse.RUnlock()
	args := m.arguments.Get()
	defer m.recycle(args)
	if err := m.arrange(args, inputs, nil); err != nil {
		return nil, err
	}
	dims, err := m.family.Measure(args.overridden, args.inputs)
	if err != nil {
		return nil, err
	}
	shapes := make(map[string][]int, len(dims))
	for i, port := range m.outputs {
		shapes[port.Name] = slices.Clone(dims[i])
	}
	for _, c := range m.containers.outputs {
		delete(shapes, c.Name)
		delete(shapes, c.SizesName())
	}
	return shapes, nil
}

// Kernels describes each kernel that a run launches, in order. The text is for people, and may change.
// If the graph depends on the inputs, they are those of the last run.
func (m *Model) Kernels() []string {
	if m.hold() != nil {
		return nil
	}
	defer m.inUse.RUnlock()
	return m.family.Kernels()
}
