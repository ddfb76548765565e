package jinja

import (
	"slices"
	"strings"
)

// methods has every public method of one of Python's types, so that "is defined" is right about all of them.
type methods[T any] struct {
	implemented map[string]func(*call, T) value
	missing     []string
	changing    []string // the sandbox makes these undefined
}

func method[T any](r *run, m methods[T], receiver T, name string) (value, bool) {
	if body, ok := m.implemented[name]; ok {
		r.step(1)
		return &function{name, func(c *call) value { return body(c, receiver) }}, true
	}
	if slices.Contains(m.missing, name) {
		return unimplemented(name), true
	}
	if slices.Contains(m.changing, name) {
		return undefined{"a template may not change a list or a dict, so " + name}, true
	}
	return nil, false
}

var (
	dictMethods     methods[*dict]
	sequenceMethods methods[*sequence]
	textMethods     methods[Text]
)

// The tables are filled here because their functions lead back to them.
func init() {
	dictMethods.missing = []string{"fromkeys"}
	dictMethods.changing = strings.Fields("clear pop popitem setdefault update")
	dictMethods.implemented = map[string]func(*call, *dict) value{
		"copy":   func(c *call, d *dict) value { c.bind(); return d },
		"items":  func(c *call, d *dict) value { c.bind(); return &sequence{kind: viewKind, items: c.pairs(d)} },
		"keys":   func(c *call, d *dict) value { c.bind(); return &sequence{kind: viewKind, items: d.keys} },
		"values": func(c *call, d *dict) value { c.bind(); return &sequence{kind: viewKind, items: d.values} },
		"get": func(c *call, d *dict) value {
			a := c.bind("key", required{}, "default", nil)
			if v, ok := c.load(d, a[0]); ok {
				return v
			}
			return a[1]
		},
	}

	sequenceMethods.missing = []string{"copy", "count"}
	sequenceMethods.changing = strings.Fields("append clear extend insert pop remove reverse sort")
	sequenceMethods.implemented = map[string]func(*call, *sequence) value{
		"index": func(c *call, s *sequence) value {
			wanted := c.only("value")
			at := slices.IndexFunc(s.items, func(item value) bool { return c.equal(item, wanted) })
			if at < 0 {
				panic(fail("index does not find its value in the list"))
			}
			return integer(at)
		},
	}

	textMethods.missing = strings.Fields(`casefold center encode expandtabs format_map index isalnum isalpha isascii
		isdecimal isdigit isidentifier islower isnumeric isprintable istitle isupper ljust maketrans partition rindex rjust
		rpartition swapcase translate zfill`)
	textMethods.implemented = map[string]func(*call, Text) value{
		"strip":      func(c *call, t Text) value { return c.strip(t, c.bind("chars", nil)[0], true, true) },
		"lstrip":     func(c *call, t Text) value { return c.strip(t, c.bind("chars", nil)[0], true, false) },
		"rstrip":     func(c *call, t Text) value { return c.strip(t, c.bind("chars", nil)[0], false, true) },
		"startswith": func(c *call, t Text) value { return c.hasAffix(t, strings.HasPrefix) },
		"endswith":   func(c *call, t Text) value { return c.hasAffix(t, strings.HasSuffix) },
		"upper":      func(c *call, t Text) value { c.bind(); return c.recase(t, allUpper) },
		"lower":      func(c *call, t Text) value { c.bind(); return c.recase(t, allLower) },
		"title":      func(c *call, t Text) value { c.bind(); return c.recase(t, titleAfterUncased) },
		"capitalize": func(c *call, t Text) value { c.bind(); return c.recase(t, titleFirst) },
		"splitlines": func(c *call, t Text) value { return List(c.lines(t, truth(c.bind("keepends", false)[0]))) },
		"split":      func(c *call, t Text) value { return c.splitMethod(t, false) },
		"rsplit":     func(c *call, t Text) value { return c.splitMethod(t, true) },
		"format":     (*call).braceFormat,
		"find":       func(c *call, t Text) value { return c.position(t, c.find(t.s, asText(c.only("sub")).s)) },
		"rfind":      func(c *call, t Text) value { return c.position(t, c.findLast(t.s, asText(c.only("sub")).s)) },
		"count": func(c *call, t Text) value {
			return integer(len(c.split(t, asText(c.only("sub")).s, -1)) - 1)
		},
		"isspace": func(c *call, t Text) value {
			c.bind()
			return t.s != "" && c.strip(t, nil, true, false).s == ""
		},
		"removeprefix": func(c *call, t Text) value {
			c.scan(len(t.s))
			return t.from(len(t.s) - len(strings.TrimPrefix(t.s, asText(c.only("prefix")).s)))
		},
		"removesuffix": func(c *call, t Text) value {
			c.scan(len(t.s))
			return t.cut(0, len(strings.TrimSuffix(t.s, asText(c.only("suffix")).s)))
		},
		"replace": func(c *call, t Text) value {
			a := c.bind("old", required{}, "new", required{}, "count", integer(-1))
			return c.join(asText(a[1]), c.split(t, asText(a[0]).s, asInt(a[2])))
		},
		"join": func(c *call, t Text) value {
			items := c.items(c.only("iterable"))
			for _, item := range items {
				asText(item)
			}
			return c.join(t, items)
		},
	}
}
