package importer

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// positionsAmong returns the i64 position of each element of x among some keys, or their number if it is none of them.
// A NaN is equal to a NaN. Of equal keys, the first counts.
func positionsAmong[T int64 | float64](im *importer, x *ir.Value, keys []T) *ir.Value {
	if len(keys) == 0 {
		return im.Broadcast(im.Dim(zero), x.Shape)
	}
	order := array.Axes(len(keys))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) }) // NaN comes first
	order = slices.CompactFunc(order, func(a, b int) bool { return cmp.Compare(keys[a], keys[b]) == 0 })
	sorted := im.Const(array.Of(array.Pick(keys, order), len(order)))
	x = im.Cast(x, sorted.DType)
	// Bisection finds the last key that is not above x, or else the first.
	at := im.Broadcast(im.Dim(zero), x.Shape)
	for step := 1 << bits.Len(uint(len(order)-1)) / 2; step > 0; step /= 2 {
		probe := im.Binary(elem.Min, im.plus(at, float64(step)), im.Dim(shape.Fixed(len(order)-1)))
		at = im.Select(im.Binary(elem.LessEqual, im.Gather(sorted, probe, 0), x), probe, at)
	}
	key := im.Gather(sorted, at, 0)
	found := im.Binary(elem.Equal, key, x)
	if x.DType.IsFloat() {
		found = im.Binary(elem.Or, found, im.Binary(elem.And, im.Binary(elem.NotEqual, key, key), im.Binary(elem.NotEqual, x, x)))
	}
	return im.Select(found, im.Gather(im.intVector(order), at, 0), im.Dim(shape.Fixed(len(keys))))
}

// categoryPositions returns the position of each element of input 0 among OneHotEncoder's categories, and their number,
// which is also the position of an element that is none of them.
func (n *node) categoryPositions() (positions *ir.Value, count int) {
	if categories := n.attrStrings("cats_strings"); len(categories) > 0 {
		return n.positionsIn(n.text(0), categories), len(categories)
	}
	categories := n.attrInt64s("cats_int64s")
	return positionsAmong(n.importer, n.in(0), categories), len(categories)
}

func oneHotEncoder(n *node) *ir.Value {
	positions, count := n.categoryPositions()
	if count == 0 {
		ir.Failf("it has no categories")
	}
	if !n.flagOn("zeros") { // an unknown category then fails the run, as an index that is out of range
		source := n.Source
		n.Source = ir.NewSource(source.String() + " (zeros=0, so every value must be one of its categories)")
		positions = n.Positions(positions, shape.Fixed(count))
		n.Source = source
	}
	return n.Cast(n.Binary(elem.Equal, n.Unsqueeze(positions, positions.Rank()), n.Iota(shape.Fixed(count))), dtype.F32)
}

// soleAttribute returns the one of LabelEncoder's attributes for its "keys" or its "values" that it has.
func (n *node) soleAttribute(what string) string {
	names := []string{what + "_strings", what + "_int64s", what + "_floats", what + "_tensor"}
	given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !n.hasAttribute(name) })
	if len(given) != 1 {
		ir.Failf("it must have exactly one of the attributes %q", names)
	}
	return given[0]
}

// encoderList returns LabelEncoder's "keys" or "values".
func (n *node) encoderList(what string) array.Array {
	switch name := n.soleAttribute(what); name {
	case what + "_int64s":
		ints := n.attrInt64s(name)
		return array.Of(ints, len(ints))
	case what + "_floats":
		floats := n.attribute(name, onnxpb.FloatsKind).Floats
		return array.Of(floats, len(floats))
	case what + "_tensor":
		return n.attrArray(name)
	default:
		return array.OfStrings(n.attrStrings(name), len(n.attrStrings(name)))
	}
}

// keyPositions is categoryPositions for LabelEncoder's keys.
func (n *node) keyPositions() (positions *ir.Value, count int) {
	keys, x := n.encoderList("keys"), n.in(0)
	if keys.DType == dtype.String {
		return n.positionsIn(n.text(0), ir.Must(keys.AllStrings())), keys.Len()
	}
	if keys.DType.IsFloat() != x.DType.IsFloat() {
		ir.Failf("the keys are %v, and the input is %v", keys.DType, x.DType)
	}
	if keys.DType.IsFloat() {
		return positionsAmong(n.importer, x, ir.Must(array.Values[float64](keys))), keys.Len()
	}
	return positionsAmong(n.importer, x, ir.Must(array.Values[int64](keys))), keys.Len()
}

func labelEncoder(n *node) []value {
	if _, opset := n.model.operatorOf(n.proto, n.opset); opset == 1 {
		classes := n.attrStrings("classes_strings")
		numbers := make([]int64, len(classes))
		for i := range numbers {
			numbers[i] = int64(i)
		}
		return n.mapCategories(classes, numbers)
	}
	positions, count := n.keyPositions()
	n.irrelevant("default_string", "default_int64", "default_float") // but for the one of the values' type
	values := n.encoderList("values")
	requireLength(n.soleAttribute("values"), values.Len(), count)
	if values.DType == dtype.String {
		otherwise := n.attrString("default_string", unusedString)
		if n.hasAttribute("default_tensor") {
			given := n.attrArray("default_tensor")
			if given.DType != dtype.String || given.Len() != 1 {
				ir.Failf("the default_tensor must hold one string")
			}
			otherwise = given.StringAt(0)
		}
		return []value{n.stringsAt(positions, append(ir.Must(values.AllStrings()), otherwise))}
	}
	otherwise := n.Scalar(elem.ScalarOf(int64(-1)))
	if n.hasAttribute("default_tensor") {
		otherwise = n.Sole("default_tensor", n.Const(n.attrArray("default_tensor")))
	} else if values.DType.IsFloat() {
		otherwise = n.Number(dtype.F32, n.attrFloat("default_float", float32(math.Copysign(0, -1))))
	} else if a := n.attribute("default_int64", onnxpb.IntKind); a != nil {
		otherwise = n.Scalar(elem.ScalarOf(a.Int))
	}
	table := n.Concat(0, n.flat(n.Const(values)), n.Unsqueeze(n.Cast(otherwise, values.DType), 0))
	return []value{n.Gather(table, positions, 0)}
}

// unusedString is what an encoder gives for a number that it does not know, unless it has a default.
const unusedString = "_Unused"

func categoryMapper(n *node) []value {
	return n.mapCategories(n.attrStrings("cats_strings"), n.attrInt64s("cats_int64s"))
}

// mapCategories turns strings into integers, or integers into strings, whichever the input has.
func (n *node) mapCategories(names []string, numbers []int64) []value {
	requireLength("cats_int64s", len(numbers), len(names))
	otherName, otherNumber := n.attrString("default_string", unusedString), n.attrInt("default_int64", -1)
	if x := n.in(0); x.DType != dtype.String {
		return []value{n.stringsAt(positionsAmong(n.importer, x, numbers), append(slices.Clip(names), otherName))}
	}
	return []value{n.label(n.positionsIn(n.in(0), names), append(slices.Clip(numbers), int64(otherNumber)), nil)}
}
