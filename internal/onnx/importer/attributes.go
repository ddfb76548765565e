package importer

import (
	"maps"
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// attribute returns an attribute that must be of the given kind, or nil if it is absent.
func (n *node) attribute(name string, kind onnxpb.AttributeKind) *onnxpb.Attribute {
	i := n.findAttribute(name)
	if i < 0 {
		return nil
	}
	a := n.proto.Attributes[i]
	if n.attributesRead[i] = true; a.Kind != kind {
		ir.Failf("the attribute %q must be %v, but is %v", name, kind, a.Kind)
	}
	return a
}

func (n *node) findAttribute(name string) int {
	return slices.IndexFunc(n.proto.Attributes, func(a *onnxpb.Attribute) bool { return a.Name == name })
}

func (n *node) hasAttribute(name string) bool { return n.findAttribute(name) >= 0 }

// required returns an attribute that has no default.
func (n *node) required(name string, kind onnxpb.AttributeKind) *onnxpb.Attribute {
	if !n.hasAttribute(name) {
		ir.Failf("the attribute %q is missing", name)
	}
	return n.attribute(name, kind)
}

// irrelevant accepts attributes that cannot change the results.
func (n *node) irrelevant(names ...string) {
	for _, name := range names {
		if i := n.findAttribute(name); i >= 0 {
			n.attributesRead[i] = true
		}
	}
}

func (n *node) attrInt(name string, otherwise int) int {
	if a := n.attribute(name, onnxpb.IntKind); a != nil {
		return toInt(a.Int)
	}
	return otherwise
}

func (n *node) requiredInt(name string) int { return toInt(n.required(name, onnxpb.IntKind).Int) }

// flag returns an attribute that is 0 by default, and flagOn one that is 1.
func (n *node) flag(name string) bool   { return asFlag(name, n.attrInt(name, 0)) }
func (n *node) flagOn(name string) bool { return asFlag(name, n.attrInt(name, 1)) }

// asFlag refuses other numbers, which ONNX does not define and which engines read in opposite ways.
func asFlag(name string, value int) bool {
	if value != 0 && value != 1 {
		ir.Failf("the attribute %q is %d, but must be 0 or 1", name, value)
	}
	return value == 1
}

// attrFloat takes its default as a float32, so that it is the number that a file would hold.
func (n *node) attrFloat(name string, otherwise float32) float64 {
	if a := n.attribute(name, onnxpb.FloatKind); a != nil {
		return float64(a.Float)
	}
	return float64(otherwise)
}

// attrInts returns nil only if the attribute is absent and so is the default.
func (n *node) attrInts(name string, otherwise ...int) []int {
	if a := n.attribute(name, onnxpb.IntsKind); a != nil {
		return toInts(a.Ints)
	}
	return otherwise
}

func (n *node) requiredInts(name string) []int { return toInts(n.required(name, onnxpb.IntsKind).Ints) }

func (n *node) attrInt64s(name string) []int64 {
	if a := n.attribute(name, onnxpb.IntsKind); a != nil {
		return a.Ints
	}
	return nil
}

func (n *node) attrStrings(name string) []string {
	if a := n.attribute(name, onnxpb.StringsKind); a != nil {
		return a.Strings
	}
	return nil
}

func (n *node) attrString(name, otherwise string) string {
	if a := n.attribute(name, onnxpb.StringKind); a != nil {
		return a.String
	}
	return otherwise
}

func (n *node) attrFloats(name string) (floats []float64) {
	if a := n.attribute(name, onnxpb.FloatsKind); a != nil {
		for _, x := range a.Floats {
			floats = append(floats, float64(x))
		}
	}
	return floats
}

// choice returns a string attribute that must be one of the options, of which the first is the default.
func (n *node) choice(name string, options ...string) string {
	a := n.attribute(name, onnxpb.StringKind)
	if a == nil {
		return options[0]
	}
	if !slices.Contains(options, a.String) {
		ir.Failf("the attribute %q is %q, but must be one of %q", name, a.String, options)
	}
	return a.String
}

// pick returns the meaning of a string attribute.
func pick[T any](n *node, name, otherwise string, meanings map[string]T) T {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(meanings)), func(s string) bool { return s == otherwise })
	return meanings[n.choice(name, append([]string{otherwise}, others...)...)]
}

// attrType returns an attribute that names an element type. A default of 0 makes it required.
func (n *node) attrType(name string, otherwise dtype.Type) dtype.Type {
	if otherwise.Valid() && n.attrInt(name, 0) == 0 {
		return otherwise
	}
	return ir.Must(onnxpb.DataType(n.requiredInt(name)).DType())
}

// toInt saturates, and keeps the result safe to negate.
func toInt(n int64) int { return int(max(min(n, math.MaxInt), -math.MaxInt)) }

func toInts(list []int64) []int {
	ints := make([]int, len(list))
	for i, n := range list {
		ints[i] = toInt(n)
	}
	return ints
}
