package importer

import (
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// classLabels are the names of a classifier's classes. At most one of the lists has any.
type classLabels struct {
	ints    []int64
	strings []string
}

func (c classLabels) count() int { return len(c.ints) + len(c.strings) }

// classLabels reads classlabels_strings and the attribute for integers, whose name differs between operators.
func (n *node) classLabels(intsName string) classLabels {
	c := classLabels{n.attrInt64s(intsName), n.attrStrings("classlabels_strings")}
	if len(c.ints) > 0 && len(c.strings) > 0 {
		ir.Failf("it has both %s and classlabels_strings", intsName)
	}
	return c
}

// requiredLabels is classLabels for an operator that cannot do without them.
func (n *node) requiredLabels(intsName string) classLabels {
	c := n.classLabels(intsName)
	if c.count() == 0 {
		ir.Failf("it has neither %s nor classlabels_strings", intsName)
	}
	return c
}

// label returns the labels at some i64 positions in a list: of strings if there are any, and otherwise of integers.
func (n *node) label(index *ir.Value, ints []int64, strings []string) value {
	if len(strings) > 0 {
		return n.stringsAt(index, strings)
	}
	return n.Gather(n.Const(array.Of(ints, len(ints))), index, 0)
}

// classified returns the two results of a classifier, given the position of each row's class.
func (n *node) classified(index *ir.Value, labels classLabels, scores *ir.Value) []value {
	return []value{n.label(index, labels.ints, labels.strings), scores}
}

// zipMap gives the matrix of rows by classes, where ONNX has a map for each row.
func zipMap(n *node) *ir.Value {
	scores := n.rowsOf(n.in(0))
	return n.withColumns(scores, "the number of scores in a row", n.requiredLabels("classlabels_int64s").count())
}

// rowsOf returns a matrix with a row for each sample. A vector is one sample.
func (im *importer) rowsOf(x *ir.Value) *ir.Value {
	switch x.Rank() {
	case 1:
		return im.Unsqueeze(x, 0)
	case 2:
		return x
	}
	ir.Failf("the input must have rank 1 or 2")
	return nil
}

// withColumns returns x, whose last axis must have the given size.
func (im *importer) withColumns(x *ir.Value, what string, count int) *ir.Value {
	im.Require(what, x.Size(-1), ir.IsEqual, shape.Fixed(count))
	return im.Conform(x, x.WithSize(x.Rank()-1, shape.Fixed(count)).Shape)
}

// attrArray returns the elements of an attribute that must be a tensor.
func (n *node) attrArray(name string) array.Array {
	return ir.Must(n.model.weights.of(n.required(name, onnxpb.TensorKind).Tensor).Load())
}

// requireLength fails unless a list in an attribute has the length that others imply.
func requireLength(name string, length, want int) {
	if length != want {
		ir.Failf("the attribute %q has %d values, but must have %d", name, length, want)
	}
}
