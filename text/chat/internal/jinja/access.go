package jinja

import (
	"slices"
	"strings"
)

// attribute is object.name, which prefers an attribute to an item.
func (r *run) attribute(object value, name string) value {
	if v, ok := r.ownAttribute(defined(object), name); ok {
		return v
	}
	if v, ok := r.ownItem(object, Plain(name)); ok {
		return v
	}
	return undefined{name}
}

// item is object[key], which prefers an item to an attribute.
func (r *run) item(object, key value) value {
	if v, ok := r.ownItem(defined(object), key); ok {
		return v
	}
	name, ok := key.(Text)
	if !ok {
		return undefined{"an item of " + describe(object)}
	}
	r.scan(len(name.s))
	if v, ok := r.ownAttribute(object, name.s); ok {
		return v
	}
	return undefined{name.s}
}

func (r *run) ownItem(object, key value) (value, bool) {
	if d, ok := object.(*dict); ok {
		return r.load(d, key)
	}
	if !isWhole(key) {
		return nil, false
	}
	index := asInt(key)
	switch object := object.(type) {
	case *sequence:
		if n := len(object.items); object.isIndexed() && -n <= index && index < n {
			return object.items[(index+n)%n], true
		}
	case Text:
		if n := r.length(object); -n <= index && index < n {
			index = (index + n) % n
			return r.substring(object.notMarkup(), index, index+1), true
		}
	}
	return nil, false
}

func (r *run) ownAttribute(object value, name string) (value, bool) {
	if strings.HasPrefix(name, "_") && (strings.HasPrefix(name, "__") || is[namespace](object)) {
		return undefined{name}, is[namespace](object) // the sandbox hides these
	}
	switch object := object.(type) {
	case nil:
		return nil, false
	case namespace:
		return r.load(object.dict, Plain(name))
	case *loop:
		return object.attribute(r, name)
	case Text:
		return method(r, textMethods, object.notMarkup(), name)
	case *dict:
		return method(r, dictMethods, object, name)
	case *sequence:
		if object.isListOrTuple() {
			return method(r, sequenceMethods, object, name)
		}
	case bool, integer, float64:
		if !slices.Contains(numberAttributes, name) {
			return nil, false
		}
	}
	panic(lacking("the attribute %.100s of %s", name, describe(object)))
}

var numberAttributes = strings.Fields(`as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex
	imag is_integer numerator real to_bytes`)

// substring counts in characters, within the text's length.
func (r *run) substring(t Text, start, end int) Text {
	r.scan(len(t.s))
	from, to, n := len(t.s), len(t.s), 0
	for at := range t.s {
		if n == start {
			from = at
		}
		if n == end {
			to = at
			break
		}
		n++
	}
	return t.cut(min(from, to), to)
}

// slice is object[from:to:by].
func (r *run) slice(object, from, to, by value) value {
	step := 1
	if by != nil {
		step = asInt(by)
	}
	if step == 0 {
		panic(fail("a slice's step is zero"))
	}
	switch object := defined(object).(type) {
	case Text:
		if step == 1 {
			start, end := sliceBounds(r.length(object), from, to, step)
			return r.substring(object.notMarkup(), start, end)
		}
		return r.join(Text{}, r.sliceItems(r.items(object.notMarkup()), from, to, step))
	case *sequence:
		if object.isIndexed() {
			return &sequence{kind: object.kind, items: r.sliceItems(object.items, from, to, step)}
		}
	}
	panic(fail("cannot slice %s", describe(object)))
}

func (r *run) sliceItems(items []value, from, to value, step int) (part []value) {
	start, end := sliceBounds(len(items), from, to, step)
	if step == 1 {
		return items[start:max(start, end)]
	}
	for i := start; step > 0 && i < end || step < 0 && i > end; i += step {
		r.allocate(1, referenceSize)
		part = append(part, items[i])
	}
	return part
}

func sliceBounds(length int, from, to value, step int) (start, end int) {
	lowest, highest := 0, length
	start, end = lowest, highest
	if step < 0 {
		lowest, highest = -1, length-1
		start, end = highest, lowest
	}
	clamp := func(bound value, fallback int) int {
		if bound == nil {
			return fallback
		}
		if i := asInt(bound); i < 0 {
			return max(i+length, lowest)
		}
		return min(asInt(bound), highest)
	}
	return clamp(from, start), clamp(to, end)
}
