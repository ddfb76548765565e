package jinja

// comparisonTests has the operator that each of these tests stands for.
var comparisonTests = map[string]string{
	"==": "==", "eq": "==", "equalto": "==", "!=": "!=", "ne": "!=", "in": "in",
	"<": "<", "lt": "<", "lessthan": "<", "<=": "<=", "le": "<=",
	">": ">", "gt": ">", "greaterthan": ">", ">=": ">=", "ge": ">=",
}

// applyTest is "v is name(arguments)".
func applyTest(v value, c *call) bool {
	if operator, ok := comparisonTests[c.name]; ok {
		return c.compare(operator, v, c.only("other"))
	}
	leaves := func(remainder integer, divisor value) bool { return c.equal(c.operate("%", v, divisor), remainder) }
	switch c.name {
	case "divisibleby":
		return leaves(0, c.only("num"))
	case "sameas":
		other := c.only("other")
		if other != nil && !is[bool](other) {
			panic(lacking("sameas for %s", describe(other)))
		}
		return v == other
	}
	c.bind()
	switch c.name {
	case "defined":
		return !is[undefined](v)
	case "undefined":
		return is[undefined](v)
	case "none":
		return v == nil
	case "true":
		return v == true
	case "false":
		return v == false
	case "boolean":
		return is[bool](v)
	case "integer":
		return is[integer](v)
	case "float":
		return is[float64](v)
	case "number":
		return isWhole(v) || is[float64](v)
	case "string":
		return is[Text](v)
	case "mapping":
		return is[*dict](v)
	case "iterable":
		return is[Text](v) || is[*dict](v) || is[undefined](v) || is[*sequence](v) || is[*loop](v)
	case "sequence":
		s, ok := v.(*sequence)
		return is[Text](v) || is[*dict](v) || is[undefined](v) || ok && s.isIndexed()
	case "callable":
		return is[*function](v) || is[undefined](v) || is[*loop](v)
	case "even":
		return leaves(0, integer(2))
	case "odd":
		return leaves(1, integer(2))
	}
	panic(lacking("the test %.100s", c.name))
}
