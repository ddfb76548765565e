package jinja

import (
	"math"
	"unicode/utf8"
)

// A value is nil (None), a bool, an integer, a float64, a Text, a *sequence, a *dict, a namespace, a *loop, a
// *function or an undefined. Only a namespace can be changed.
type value = any

// An integer is a whole number under 2^53 in size. All numbers are then exact as float64, and share their arithmetic.
type integer float64

func whole(f float64) integer {
	if !(math.Abs(f) < 1<<53) {
		panic(lacking("an integer of more than 53 bits"))
	}
	return integer(int64(f)) // which is never -0
}

// An undefined is what a missing variable, attribute or item gives. It is empty, and most else is an error.
type undefined struct{ name string }

type namespace struct{ *dict }

// A sequence is any of Python's, or an iterator.
type sequence struct {
	kind  sequenceKind
	items []value
	spent bool // for an iterator
}

type sequenceKind string

const (
	listKind     sequenceKind = ""
	tupleKind    sequenceKind = "tuple"
	rangeKind    sequenceKind = "range"
	viewKind     sequenceKind = "view of a dict"
	iteratorKind sequenceKind = "result of a filter that must go through |list first"
)

func (s *sequence) isListOrTuple() bool { return s.kind == listKind || s.kind == tupleKind }
func (s *sequence) isIndexed() bool     { return s.isListOrTuple() || s.kind == rangeKind }

// A dict keeps its keys in the order in which they came.
type dict struct {
	keys, values []value
	index        map[any]int
}

func (r *run) newDict() *dict {
	r.allocate(2, entrySize)
	return &dict{}
}

// hash returns the same Go value for keys that are equal.
func (r *run) hash(key value) any {
	if f, ok := number(key); ok {
		return f
	}
	switch key := key.(type) {
	case nil:
		return nil
	case undefined:
		return undefined{}
	case Text:
		r.scan(len(key.s))
		return key.s
	}
	panic(lacking("%s as a key", describe(key)))
}

func (d *dict) put(hash any, key, v value) {
	if at, ok := d.index[hash]; ok {
		d.values[at] = v
		return
	}
	if d.index == nil {
		d.index = map[any]int{}
	}
	d.index[hash] = len(d.keys)
	d.keys, d.values = append(d.keys, key), append(d.values, v)
}

func (r *run) store(d *dict, key, v value) {
	before := len(d.keys)
	d.put(r.hash(key), key, v)
	r.allocate(len(d.keys)-before, entrySize)
}

func (r *run) load(d *dict, key value) (value, bool) {
	if at, ok := d.index[r.hash(key)]; ok {
		return d.values[at], true
	}
	return nil, false
}

func (r *run) pairs(d *dict) []value {
	r.allocate(len(d.keys), 2*valueSize)
	pairs := make([]value, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = &sequence{kind: tupleKind, items: []value{key, d.values[i]}}
	}
	return pairs
}

func is[T any](v value) bool {
	_, ok := v.(T)
	return ok
}

func describe(v value) string {
	switch v := v.(type) {
	case nil:
		return "none"
	case bool:
		return "a boolean"
	case integer:
		return "an integer"
	case float64:
		return "a float"
	case Text:
		return "a string"
	case *sequence:
		if v.kind == listKind {
			return "a list"
		}
		return "a " + string(v.kind)
	case *dict:
		return "a dict"
	case namespace:
		return "a namespace"
	case *loop:
		return "a loop"
	case *function:
		return "a function"
	}
	return "an undefined value"
}

// defined returns v, unless it is undefined.
func defined(v value) value {
	if u, ok := v.(undefined); ok {
		panic(fail("%.100s is undefined", u.name))
	}
	return v
}

func truth(v value) bool {
	if f, ok := number(v); ok {
		return f != 0
	}
	switch v := v.(type) {
	case nil, undefined:
		return false
	case Text:
		return v.s != ""
	case *sequence:
		return len(v.items) > 0 || v.kind == iteratorKind
	case *dict:
		return len(v.keys) > 0
	}
	return true
}

func number(v value) (float64, bool) {
	switch v := v.(type) {
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case integer:
		return float64(v), true
	case float64:
		return v, true
	}
	return 0, false
}

func isWhole(v value) bool { return is[integer](v) || is[bool](v) }

// asInt returns an index or a count. It is clamped far beyond any length, so that a sum of two cannot overflow.
func asInt(v value) int {
	if !isWhole(defined(v)) {
		panic(fail("expected an integer, not %s", describe(v)))
	}
	f, _ := number(v)
	return int(min(max(f, -(1<<30-1)), 1<<30-1))
}

func asText(v value) Text {
	t, ok := defined(v).(Text)
	if !ok {
		panic(fail("expected a string, not %s", describe(v)))
	}
	return t
}

// notMarkup refuses markup, most of whose operations escape their other operands.
func (t Text) notMarkup() Text {
	if t.markup {
		panic(lacking("this use of a string that went through |safe"))
	}
	return t
}

// items returns what a loop over v visits. The caller must not change it.
func (r *run) items(v value) []value {
	switch v := v.(type) {
	case undefined:
		return nil
	case *dict:
		return v.keys
	case *sequence:
		if v.kind == iteratorKind {
			if v.spent { // what is left of it would depend on how lazy Python is
				panic(lacking("a second use of %s", describe(v)))
			}
			v.spent = true
		}
		return v.items
	case Text:
		r.allocate(r.length(v), valueSize)
		var items []value
		for _, c := range r.characters(v) {
			items = append(items, c)
		}
		return items
	}
	panic(fail("cannot loop over %s", describe(v)))
}

func (r *run) length(v value) int {
	switch v := v.(type) {
	case undefined:
		return 0
	case Text:
		r.scan(len(v.s))
		return utf8.RuneCountInString(v.s)
	case *dict:
		return len(v.keys)
	case *loop:
		return v.length(r)
	case *sequence:
		if v.kind != iteratorKind {
			return len(v.items)
		}
	}
	panic(fail("%s has no length", describe(v)))
}
