package jinja

// maxRange is the sandbox's own limit.
const maxRange = 100_000

var globals = map[string]*function{}

func init() {
	for _, f := range []*function{
		{"range", makeRange},
		{"dict", func(c *call) value { return c.makeDict() }},
		{"namespace", func(c *call) value { return namespace{c.makeDict()} }},
		{"strftime_now", strftimeNow},
		{"raise_exception", func(c *call) value { panic(failure{&Raised{c.str(c.only("message")).s}}) }},
		unimplemented("cycler"), unimplemented("joiner"), unimplemented("lipsum"),
	} {
		globals[f.name] = f
	}
}

func makeRange(c *call) value {
	a := c.bind("start", required{}, "stop", absent{}, "step", integer(1))
	if isAbsent(a[1]) {
		a[0], a[1] = integer(0), a[0]
	}
	var bounds [3]float64
	for i, v := range a {
		asInt(v)
		bounds[i], _ = number(v)
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if step == 0 {
		panic(fail("a range's step is zero"))
	}
	if (stop-start)/step > maxRange {
		panic(exceeded("a range of more than %d numbers", maxRange))
	}
	numbers := &sequence{kind: rangeKind}
	for n := start; (stop-n)*step > 0; n += step {
		c.allocate(1, 2*referenceSize)
		numbers.items = append(numbers.items, integer(n))
	}
	return numbers
}

// makeDict takes a dict or pairs, and then keywords.
func (c *call) makeDict() *dict {
	d := c.newDict()
	if len(c.positional) > 1 {
		panic(fail("%s takes one argument with no name at most", c.name))
	}
	for _, source := range c.positional {
		if other, ok := defined(source).(*dict); ok {
			source = List(c.pairs(other))
		}
		for _, item := range c.items(source) {
			pair := c.items(item)
			if len(pair) != 2 {
				panic(fail("%s takes pairs", c.name))
			}
			c.store(d, pair[0], pair[1])
		}
	}
	for _, k := range c.keywords {
		c.store(d, Plain(k.name), k.value)
	}
	return d
}
