package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// alongFeatures returns a vector with one value, or one for each feature, ready to broadcast against x.
// The features are on axis 1, unless x is a vector.
func (im *importer) alongFeatures(name string, values, x *ir.Value) *ir.Value {
	if values.Size(0) == one {
		return values
	}
	axis := min(1, x.Rank()-1)
	im.Require("the number of features, by the attribute "+name+",", x.Size(axis), ir.IsEqual, values.Size(0))
	return im.alignAt(values, axis, x.Rank())
}

func scaler(n *node) *ir.Value {
	x := n.atLeastRanked(0, 1)
	if x.DType != dtype.F64 {
		x = n.Cast(x, dtype.F32)
	}
	if offset := n.attrFloats("offset"); offset != nil {
		x = n.Sub(x, n.alongFeatures("offset", n.floatVector(x.DType, offset), x))
	}
	if scale := n.attrFloats("scale"); scale != nil {
		x = n.Mul(x, n.alongFeatures("scale", n.floatVector(x.DType, scale), x))
	}
	return n.Cast(x, dtype.F32)
}

func imputer(n *node) *ir.Value {
	x := n.atLeastRanked(0, 1)
	var imputed, missing *ir.Value
	name := "imputed_value_floats"
	if x.DType.IsFloat() {
		n.irrelevant("replaced_value_int64")
		imputed = n.floatVector(x.DType, n.attrFloats(name))
		if replaced := n.attrFloat("replaced_value_float", 0); math.IsNaN(replaced) {
			missing = n.Binary(elem.NotEqual, x, x)
		} else {
			missing = n.is(x, elem.Equal, replaced)
		}
	} else {
		n.irrelevant("replaced_value_float")
		name = "imputed_value_int64s"
		values, replaced := n.attrInt64s(name), int64(0)
		if a := n.attribute("replaced_value_int64", onnxpb.IntKind); a != nil {
			replaced = a.Int
		}
		imputed = n.Cast(n.Const(array.Of(values, len(values))), x.DType)
		missing = n.Binary(elem.Equal, n.Cast(x, dtype.I64), n.Scalar(elem.ScalarOf(replaced)))
	}
	if imputed.Size(0) == zero {
		ir.Failf("the attribute %q is missing", name)
	}
	return n.Select(missing, n.alongFeatures(name, imputed, x), x)
}

// normalizer leaves alone a row whose norm is 0. MAX divides by the largest value, not the largest magnitude.
func normalizer(n *node) *ir.Value {
	x := n.features()
	var norm *ir.Value
	switch n.choice("norm", "MAX", "L1", "L2") {
	case "MAX":
		norm = n.ReduceKeeping(elem.ReduceMax, x, 1)
	case "L1":
		norm = n.ReduceKeeping(elem.ReduceSum, n.Unary(elem.Abs, x), 1)
	default:
		norm = n.Unary(elem.Sqrt, n.ReduceKeeping(elem.ReduceSum, n.Mul(x, x), 1))
	}
	return n.Reshape(n.Div(x, n.Select(n.is(norm, elem.Equal, 0), n.Like(x, 1), norm)), n.in(0).Shape)
}

func binarizer(n *node) *ir.Value {
	x := n.in(0)
	return n.Cast(n.is(n.floating(n.wide(x)), elem.Greater, n.attrFloat("threshold", 0)), x.DType)
}

// arrayFeatureExtractor picks from the last axis, and makes a matrix of a vector.
func arrayFeatureExtractor(n *node) *ir.Value {
	x := n.atLeastRanked(0, 1)
	if x.Rank() == 1 {
		x = n.rowsOf(x)
	}
	return n.Gather(x, n.flat(n.in(1)), -1)
}

// featureVectorizer joins the features of its inputs, each cut or filled with zeros to its stated number.
func featureVectorizer(n *node) *ir.Value {
	parts := n.all()
	for i, count := range n.listOf("inputdimensions", len(parts)) {
		x := n.Cast(n.atLeastRanked(i, 1), dtype.F32)
		if x.Rank() > 2 {
			x = n.Flatten(x, 1, x.Rank())
		}
		if x = n.rowsOf(x); count < 0 {
			ir.Failf("inputdimensions must not be negative")
		}
		padded := n.Pad(x, shape.Of(0, 0), shape.Of(0, shape.Fixed(count).Sub(x.Size(1))), n.Like(x, 0))
		parts[i] = n.Conform(padded, shape.Of(x.Size(0), count))
	}
	return n.Concat(1, parts...)
}
