package importer_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/onnx/importer"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

// A script is a list of choices, one to a byte. Changing a model by a script keeps it a well-formed file, so that a
// fuzzer reaches the operators and the kernels, where changing its bytes would mostly reach the decoder.
type script struct{ rest []byte }

// below returns a number in [0, n), which is 0 once the script has ended.
func (s *script) below(n int) (choice int) {
	if len(s.rest) > 0 && n > 0 {
		choice, s.rest = int(s.rest[0])%n, s.rest[1:]
	}
	return choice
}

func pick[T any](s *script, list []T) (item T) {
	if len(list) > 0 {
		item = list[s.below(len(list))]
	}
	return item
}

var (
	hardNumbers = []int64{
		0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 17, 65, 300, -1, -1, -2, -3, -17, 1 << 16, 1 << 24, math.MaxInt32, math.MinInt32,
		1 << 32, 1 << 46, 1 << 61, -1 << 61, math.MaxInt64, math.MinInt64,
	}
	hardFloats    = []float64{0.5, -0.25, 1e-30, 1.5, 3e38, math.Inf(1), math.Inf(-1), math.NaN()}
	smallSizes    = []int{0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 70}
	operatorNames = slices.Sorted(maps.Keys(importer.Opsets()))
	// addedAttributes are those that the seeds often leave at their defaults.
	addedAttributes = map[onnxpb.AttributeKind][]string{
		onnxpb.IntKind: {"axis", "group", "keepdims", "ceil_mode", "batch_dims", "num_outputs", "layout", "antialias",
			"transA", "transB", "block_size", "allowzero", "count_include_pad", "to", "hidden_size", "sampling_ratio"},
		onnxpb.IntsKind: {"axes", "pads", "strides", "dilations", "kernel_shape", "output_padding", "output_shape", "perm"},
	}
	words = []string{"SAME_UPPER", "SAME_LOWER", "VALID", "reflect", "edge", "wrap", "linear", "cubic", "nearest", "max",
		"add", "bidirectional", "reverse", "align_corners", "asymmetric", "tf_crop_and_resize", "...ii,i...->i", ""}
)

// largestEdited bounds the elements of a tensor that a script makes.
const largestEdited = 1 << 14

// damage makes one change to the graph, or to one within it.
func (s *script) damage(m *onnxpb.Model) {
	g := pick(s, graphsOf(m.Graph))
	n := cmp.Or(pick(s, g.Nodes), &onnxpb.Node{})
	names := append(valuesOf(g), "")
	switch s.below(16) {
	case 0:
		n.Inputs = changed(s, n.Inputs, pick(s, names))
	case 1:
		n.Outputs = append(n.Outputs, fmt.Sprint("spare", len(names)))[:s.below(len(n.Outputs)+2)]
	case 2:
		n.Op = pick(s, operatorNames)
	case 3:
		m.Opsets = []onnxpb.Opset{{Version: int64(1 + s.below(importer.NewestOpset))}}
	case 4:
		s.addNode(g, names)
	case 5:
		kind := pick(s, []onnxpb.AttributeKind{onnxpb.IntKind, onnxpb.IntsKind})
		a := &onnxpb.Attribute{Name: pick(s, addedAttributes[kind]), Kind: kind, Ints: slices.Repeat([]int64{1}, s.below(7))}
		s.changeAttribute(a)
		n.Attributes = changed(s, n.Attributes, a)
	case 6, 7, 8:
		s.changeAttribute(cmp.Or(pick(s, n.Attributes), &onnxpb.Attribute{}))
	case 9, 10: // the same change to every tensor, which often leaves the model valid
		from, to := pick(s, cmp.Or(pick(s, g.Initializers), &onnxpb.Tensor{}).Dims), pick(s, smallSizes)
		for _, t := range g.Initializers {
			refill(t, t.DType, replaced(t.Dims, from, to), nil)
		}
	case 11:
		from, to := cmp.Or(pick(s, g.Initializers), &onnxpb.Tensor{}).DType, pick(s, dtype.All())
		for _, t := range g.Initializers {
			if t.DType == from {
				refill(t, to, t.Dims, nil)
			}
		}
	case 12:
		s.inflate(g)
	default:
		s.changeTensor(cmp.Or(pick(s, g.Initializers), &onnxpb.Tensor{}))
	}
}

func graphsOf(g *onnxpb.Graph) []*onnxpb.Graph {
	graphs := []*onnxpb.Graph{g}
	for _, n := range g.Nodes {
		for _, a := range n.Attributes {
			if a.Graph != nil {
				graphs = append(graphs, graphsOf(a.Graph)...)
			}
		}
	}
	return graphs
}

// valuesOf lists the last results first, so that a choice of 0 continues a chain.
func valuesOf(g *onnxpb.Graph) (names []string) {
	for _, n := range slices.Backward(g.Nodes) {
		names = append(names, n.Outputs...)
	}
	for _, t := range g.Initializers {
		names = append(names, t.Name)
	}
	for _, in := range g.Inputs {
		names = append(names, in.Name)
	}
	return names
}

// changed returns a copy of list with one item replaced, added or taken out.
func changed[T any](s *script, list []T, item T) []T {
	list = slices.Clone(list)
	switch i, how := s.below(len(list)), s.below(6); {
	case how == 0 || len(list) == 0:
		return append(list, item)
	case how == 1:
		return slices.Delete(list, i, i+1)
	default:
		list[i] = item
		return list
	}
}

func replaced[T comparable](list []T, from, to T) []T {
	list = slices.Clone(list)
	for i := range list {
		if list[i] == from {
			list[i] = to
		}
	}
	return list
}

func (s *script) changeAttribute(a *onnxpb.Attribute) {
	switch a.Kind {
	case onnxpb.IntKind:
		a.Int = pick(s, hardNumbers)
	case onnxpb.IntsKind:
		a.Ints = changed(s, a.Ints, pick(s, hardNumbers))
	case onnxpb.FloatKind:
		a.Float = float32(s.float())
	case onnxpb.FloatsKind:
		a.Floats = changed(s, a.Floats, float32(s.float()))
	case onnxpb.StringKind:
		if a.Name == "equation" {
			a.String = string(changed(s, []byte(a.String), pick(s, []byte("ijk.,->"))))
		} else {
			a.String = pick(s, words)
		}
	case onnxpb.TensorKind:
		s.changeTensor(cmp.Or(a.Tensor, &onnxpb.Tensor{}))
	}
}

func (s *script) float() float64 {
	if s.below(2) == 0 {
		return pick(s, hardFloats)
	}
	return float64(pick(s, hardNumbers))
}

func (s *script) changeTensor(t *onnxpb.Tensor) {
	switch s.below(6) {
	case 0:
		refill(t, pick(s, dtype.All()), t.Dims, nil)
	case 1, 2:
		refill(t, t.DType, changed(s, t.Dims, pick(s, smallSizes)), nil)
	default:
		value, _ := array.Of([]int64{pick(s, hardNumbers)}).Cast(t.DType)
		if t.DType.IsFloat() {
			value, _ = array.Of([]float64{s.float()}).Cast(t.DType)
		}
		everywhere, at := s.below(3) == 0, s.below(t.Held.Len())
		refill(t, t.DType, t.Dims, func(i int, element []byte) {
			if everywhere || i == at {
				copy(element, value.Bytes())
			}
		})
	}
}

// refill gives a tensor that is held a new type and sizes, repeating its elements as needed.
func refill(t *onnxpb.Tensor, to dtype.Type, dims []int, change func(i int, element []byte)) {
	size, err := array.ByteSize(to, dims)
	if err != nil || size > largestEdited*to.Size() || !t.Held.DType.Valid() {
		return
	}
	old, err := t.Held.Cast(to)
	if err != nil { // from strings or to them
		return
	}
	a, _ := array.New(to, dims...)
	if a.Strings = old.Strings; to == dtype.String {
		change = nil // an element is a place in that list
	}
	for at := 0; old.Len() > 0 && at < size; {
		at += copy(a.Data[at:], old.Bytes())
	}
	for i := 0; change != nil && i < a.Len(); i++ {
		change(i, a.Data[i*to.Size():][:to.Size()])
	}
	*t = *onnxpb.Hold(t.Name, a)
}

// addNode makes a new output, which gives the optimizer something to fuse.
func (s *script) addNode(g *onnxpb.Graph, names []string) {
	n := &onnxpb.Node{Op: pick(s, operatorNames), Outputs: []string{fmt.Sprint("added", len(names))}}
	for range 1 + s.below(4)/2 + s.below(8)/7 {
		n.Inputs = append(n.Inputs, pick(s, names[:min(len(names), 1+3*s.below(3))]))
	}
	g.Nodes, g.Outputs = append(g.Nodes, n), changed(s, g.Outputs, onnxpb.ValueInfo{Name: n.Outputs[0]})
}

// inflate replaces the tensors that have some size by ones that are huge there, and yet take no room in the file.
func (s *script) inflate(g *onnxpb.Graph) {
	from, to := pick(s, cmp.Or(pick(s, g.Initializers), &onnxpb.Tensor{}).Dims), pick(s, hardNumbers)
	for _, t := range slices.Clone(g.Initializers) {
		if !slices.Contains(t.Dims, from) || !t.Held.DType.Valid() {
			continue
		}
		name, sizes := t.Name, make([]int64, len(t.Dims))
		for axis, n := range t.Dims {
			sizes[axis] = int64(n)
		}
		t.Name = name + " before"
		refill(t, t.DType, replaced(t.Dims, from, 1), nil)
		target := onnxpb.Hold(name+" sizes", array.Of(replaced(sizes, int64(from), to), len(sizes)))
		g.Initializers = append(g.Initializers, target)
		g.Nodes = slices.Insert(g.Nodes, 0,
			&onnxpb.Node{Op: "Expand", Inputs: []string{t.Name, target.Name}, Outputs: []string{name}})
	}
}

// feed turns some weights into inputs, with fixed or symbolic sizes, and returns their values.
func (s *script) feed(g *onnxpb.Graph) kn.Tensors {
	inputs, which, symbolic := kn.Tensors{}, s.below(4), s.below(3)
	g.Initializers = slices.DeleteFunc(g.Initializers, func(t *onnxpb.Tensor) bool {
		if !t.Held.DType.Valid() || ![]bool{true, t.DType.IsFloat(), len(inputs) == 0, false}[which] {
			return false
		}
		stated := &onnxpb.Type{Category: onnxpb.TensorValue, DataType: onnxpb.DataTypeOf(t.DType), HasRank: true}
		for axis, n := range t.Dims {
			if symbolic == 2 || symbolic == 1 && axis == 0 && len(t.Dims) > 1 {
				n = -1
			}
			stated.Dims = append(stated.Dims, onnxpb.Dim{Size: int64(n)})
		}
		g.Inputs = append(g.Inputs, onnxpb.ValueInfo{Name: t.Name, Type: stated})
		inputs[t.Name] = (*tensor.Tensor)(array.Wrap(t.Held, nil))
		return true
	})
	return inputs
}
