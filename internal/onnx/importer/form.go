package importer

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
)

// A form says how a value passes through a branch or a loop, which take only tensors.
type form struct {
	kind formKind
	// length is the number of items that a sequence has whenever it passes, or packedLength.
	length int
	items  itemType
}

type formKind uint8

const (
	tensorForm formKind = iota
	sequenceForm
	nothingForm
)

const packedLength = -1

func (im *importer) formsOf(values []value) []form {
	forms := make([]form, len(values))
	for i, v := range values {
		switch v := v.(type) {
		case list:
			forms[i] = form{sequenceForm, len(v.items), im.itemTypeOf(v)}
		case packed:
			forms[i] = form{sequenceForm, packedLength, v.itemType}
		case nothing:
			forms[i].kind = nothingForm
		}
	}
	return forms
}

// widen returns forms that fit the values of both lists, and reports whether they are more general than the first.
func widen(forms, others []form) (joined []form, changed bool) {
	if len(forms) != len(others) {
		ir.Failf("a subgraph gives %d values where %d are needed", len(others), len(forms))
	}
	for i, f := range forms {
		if f.kind != others[i].kind {
			dataDecidesf("value %d is a tensor, a sequence or an empty optional, depending on data", i)
		}
		wide := form{f.kind, f.length, f.items.join(others[i].items)}
		if f.length != others[i].length {
			wide.length = packedLength
		}
		joined = append(joined, wide)
		changed = changed || wide.length != f.length || wide.length == packedLength && !wide.items.equal(f.items)
	}
	return joined, changed
}

// takeApart returns the tensors that stand for values of the given forms.
func (im *importer) takeApart(values []value, forms []form) (parts []*ir.Value) {
	for i, f := range forms {
		switch {
		case f.kind == tensorForm:
			parts = append(parts, asTensor(values[i], "a value of a branch or a loop"))
		case f.length == packedLength:
			p := im.pack(values[i], f.items)
			parts = append(parts, p.data, p.dims)
		case f.kind == sequenceForm:
			parts = append(parts, values[i].(list).items...)
		}
	}
	return parts
}

// putTogether is the reverse of takeApart. It also returns the tensors that are left over.
func putTogether(parts []*ir.Value, forms []form) (values []value, rest []*ir.Value) {
	for _, f := range forms {
		switch {
		case f.kind == tensorForm:
			values, parts = append(values, parts[0]), parts[1:]
		case f.kind == nothingForm:
			values = append(values, nothing{})
		case f.length == packedLength:
			values, parts = append(values, packed{f.items, parts[0], parts[1]}), parts[2:]
		default:
			values, parts = append(values, list{f.items.dtype, slices.Clone(parts[:f.length])}), parts[f.length:]
		}
	}
	return values, parts
}
