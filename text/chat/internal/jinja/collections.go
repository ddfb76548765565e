package jinja

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func applyCollectionFilter(v value, c *call) value {
	switch c.name {
	case "join":
		a := c.bind("d", Text{}, "attribute", nil)
		return c.join(c.str(a[0]), c.transform(c.items(v), c.getter(a[1], nil)))
	case "map":
		return c.mapFilter(v)
	case "select", "reject", "selectattr", "rejectattr":
		return c.selectFilter(v)
	case "sum":
		a := c.bind("attribute", nil, "start", integer(0))
		total := a[1]
		for _, item := range c.transform(c.items(v), c.getter(a[0], nil)) {
			if !isWhole(item) && !is[*sequence](item) { // Python sums floats with more care than + has
				panic(lacking("a sum with %s", describe(item)))
			}
			total = c.operate("+", total, item)
		}
		return total
	case "sort":
		a := c.bind("reverse", false, "case_sensitive", false, "attribute", nil)
		key := c.sortKey(a[1], a[2]) // in a list, as Jinja has it: equal keys then need no order
		return List(c.sort(c.items(v), truth(a[0]), func(item value) value { return List([]value{key(item)}) }))
	case "dictsort":
		a := c.bind("case_sensitive", false, "by", Plain("key"), "reverse", false)
		by := slices.Index([]string{"key", "value"}, asText(a[1]).s)
		if by < 0 {
			panic(fail("dictsort sorts by key or by value"))
		}
		return List(c.sort(c.pairs(asDict(v)), truth(a[2]), c.sortKey(a[0], integer(by))))
	case "min", "max":
		a := c.bind("case_sensitive", false, "attribute", nil)
		return firstOf(c.sort(c.items(v), c.name == "max", c.sortKey(a[0], a[1])))
	case "unique":
		a := c.bind("case_sensitive", false, "attribute", nil)
		key, seen := c.sortKey(a[0], a[1]), c.newDict()
		for _, item := range c.items(v) {
			c.step(1)
			k := key(item)
			if _, ok := c.load(seen, k); !ok {
				c.store(seen, k, item)
			}
		}
		return iterator(seen.values)
	}
	panic(lacking("the filter %.100s", c.name))
}

func iterator(items []value) value { return &sequence{kind: iteratorKind, items: items} }

func asDict(v value) *dict {
	d, ok := defined(v).(*dict)
	if !ok {
		panic(fail("expected a dict, not %s", describe(v)))
	}
	return d
}

func firstOf(items []value) value {
	if len(items) == 0 {
		return undefined{"an item of an empty list"}
	}
	return items[0]
}

func (r *run) last(v value) value {
	if t, ok := v.(Text); ok {
		return r.item(t, integer(-1))
	}
	n := r.length(v)
	return firstOf(r.items(v)[max(n-1, 0):])
}

func (r *run) reverse(v value) value {
	if is[Text](v) {
		return r.slice(v, nil, nil, integer(-1))
	}
	items := r.sliceItems(r.items(v), nil, nil, -1)
	if s, ok := v.(*sequence); ok && s.kind == iteratorKind {
		return List(items)
	}
	return iterator(items)
}

func (r *run) transform(items []value, change func(value) value) []value {
	r.allocate(len(items), valueSize)
	changed := make([]value, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

// getter follows a path such as "function.name" from an item. A fallback that is not none replaces what is undefined.
func (r *run) getter(path, fallback value) func(value) value {
	var keys []value
	if t, ok := path.(Text); ok {
		if strings.Contains(t.s, ",") {
			panic(lacking("several attributes at once"))
		}
		keys = r.split(t, ".", -1)
		for i, key := range keys {
			if index, err := strconv.ParseUint(asText(key).s, 10, 32); err == nil {
				keys[i] = integer(index)
			}
		}
	} else if path != nil {
		keys = []value{path}
	}
	return func(item value) value {
		for _, key := range keys {
			r.step(1)
			if item = r.item(item, key); fallback != nil && is[undefined](item) {
				item = fallback
			}
		}
		return item
	}
}

func (r *run) sortKey(caseSensitive, path value) func(value) value {
	get := r.getter(path, nil)
	return func(item value) value {
		key := get(item)
		if t, ok := key.(Text); ok && !truth(caseSensitive) {
			return r.recase(t, allLower)
		}
		return key
	}
}

// sort is stable, in either direction.
func (r *run) sort(items []value, descending bool, key func(value) value) []value {
	keyed := r.transform(items, func(item value) value { return [2]value{key(item), item} })
	slices.SortStableFunc(keyed, func(a, b value) int {
		if descending {
			a, b = b, a
		}
		return cmp.Compare(r.order(a.([2]value)[0], b.([2]value)[0]), 0)
	})
	return r.transform(keyed, func(pair value) value { return pair.([2]value)[1] })
}

func (c *call) mapFilter(v value) value {
	if !truth(v) { // even none
		return iterator(nil)
	}
	if len(c.positional) == 0 {
		a := c.bind("attribute", required{}, "default", nil)
		return iterator(c.transform(c.items(v), c.getter(a[0], a[1])))
	}
	filter := c.shift()
	return iterator(c.transform(c.items(v), func(item value) value { return applyFilter(item, filter) }))
}

func (c *call) selectFilter(v value) value {
	if !truth(v) {
		return iterator(nil)
	}
	wanted, get, passes := strings.HasPrefix(c.name, "select"), c.getter(nil, nil), truth
	if strings.HasSuffix(c.name, "attr") {
		if len(c.positional) == 0 {
			panic(fail("%s needs the name of an attribute", c.name))
		}
		get, c = c.getter(c.positional[0], nil), &call{c.run, c.name, c.positional[1:], c.keywords}
	}
	if len(c.positional) > 0 {
		test := c.shift()
		passes = func(item value) bool { return applyTest(item, test) }
	}
	var chosen []value
	for _, item := range c.items(v) {
		if c.step(1); passes(get(item)) == wanted {
			c.allocate(1, referenceSize)
			chosen = append(chosen, item)
		}
	}
	return iterator(chosen)
}
