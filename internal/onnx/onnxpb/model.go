package onnxpb

import "slices"

// Model is a ModelProto.
type Model struct {
	IRVersion int64
	Opsets    []Opset
	Graph     *Graph
	Functions []*Function
	Metadata
}

// Metadata is what does not affect a model's results. It has the fields of kn.Metadata.
type Metadata struct {
	Producer, ProducerVersion string
	Domain                    string
	Version                   int64
	Description               string
	Properties                map[string]string
}

// Opset is the version of a domain's operators. The default domain is always "", however the file spells it.
type Opset struct {
	Domain  string
	Version int64
}

// Graph is a GraphProto. It leaves out the annotations of inner values, which are often stale.
type Graph struct {
	Name               string
	Nodes              []*Node
	Initializers       []*Tensor
	SparseInitializers []*SparseTensor
	Inputs, Outputs    []ValueInfo
}

// WeightNames returns the names of the initializers, sparse ones too.
func (g *Graph) WeightNames() (names []string) {
	for _, t := range g.Initializers {
		names = append(names, t.Name)
	}
	for _, t := range g.SparseInitializers {
		names = append(names, t.Values.Name)
	}
	return names
}

// FedInputs returns the inputs that are not also weights.
func (g *Graph) FedInputs() []ValueInfo {
	isWeight := map[string]bool{}
	for _, name := range g.WeightNames() {
		isWeight[name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Inputs), func(in ValueInfo) bool { return isWeight[in.Name] })
}

// SparseTensor is a SparseTensorProto. Its name is that of Values.
type SparseTensor struct {
	Values, Indices *Tensor
	Dims            []int64
}

// Function is a FunctionProto.
type Function struct {
	Name, Domain, Overload string
	Inputs, Outputs        []string
	Attributes             []string     // those without a default
	Defaults               []*Attribute // those with one
	Nodes                  []*Node
	Opsets                 []Opset
}

// Node is a NodeProto. An input or output with an empty name is left out.
type Node struct {
	Name, Op, Domain, Overload string
	Inputs, Outputs            []string
	Attributes                 []*Attribute
}

// AttributeKind is ONNX's number for the type of an attribute.
type AttributeKind int64

// The kinds of attribute that operators use.
const (
	FloatKind   AttributeKind = 1
	IntKind     AttributeKind = 2
	StringKind  AttributeKind = 3
	TensorKind  AttributeKind = 4
	GraphKind   AttributeKind = 5
	FloatsKind  AttributeKind = 6
	IntsKind    AttributeKind = 7
	StringsKind AttributeKind = 8
	SparseKind  AttributeKind = 11
	TypeKind    AttributeKind = 13
)

var kindNames = map[AttributeKind]string{
	FloatKind: "a float", IntKind: "an int", StringKind: "a string", TensorKind: "a tensor", GraphKind: "a graph",
	FloatsKind: "a list of floats", IntsKind: "a list of ints", StringsKind: "a list of strings",
	SparseKind: "a sparse tensor", TypeKind: "a type",
}

func (k AttributeKind) String() string {
	if name, ok := kindNames[k]; ok {
		return name
	}
	return "of an unknown kind"
}

// Attribute is an AttributeProto. Kind says which of the values it has.
type Attribute struct {
	Name string
	Kind AttributeKind
	// Reference, within a function, names the function's attribute that gives this one its value.
	Reference string

	Float   float32
	Int     int64
	String  string
	Tensor  *Tensor
	Graph   *Graph
	Floats  []float32
	Ints    []int64
	Strings []string
	Sparse  *SparseTensor
	Type    *Type
}

// ValueInfo is a ValueInfoProto. Type is nil if the file does not state one.
type ValueInfo struct {
	Name string
	Type *Type
}

// Category says what sort of value a [Type] describes. The numbers are those of the fields of TypeProto.
type Category int

// The categories.
const (
	TensorValue   Category = 1
	SequenceValue Category = 4
	MapValue      Category = 5
	SparseValue   Category = 8
	OptionalValue Category = 9
)

func (c Category) String() string {
	names := map[Category]string{
		TensorValue: "tensor", SequenceValue: "sequence", MapValue: "map", SparseValue: "sparse tensor",
		OptionalValue: "optional",
	}
	if name, ok := names[c]; ok {
		return name
	}
	return "value of unknown type"
}

// Type is a TypeProto.
type Type struct {
	Category Category
	DataType DataType // of a tensor
	HasRank  bool
	Dims     []Dim
	Element  *Type // of a sequence or an optional
}

// Dim is the stated size of an axis: a number, or a name, or neither. Size is negative unless it is a number.
type Dim struct {
	Size int64
	Name string
}
