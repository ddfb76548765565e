package alu

import "github.com/kn/kn/internal/testing/emulator/syntax"

// Test returns the lanes for which a condition holds, one in each bit.
type Test func(a, b *Row) uint32

// outcomes is a set of the four ways in which two numbers can be related.
type outcomes uint32

const (
	less outcomes = 1 << iota
	equal
	greater
	unordered
)

var (
	equalities        = map[string]outcomes{"eq": equal, "ne": less | greater}
	orderings         = map[string]outcomes{"lt": less, "le": less | equal, "gt": greater, "ge": greater | equal}
	unsignedOrderings = map[string]outcomes{"lo": less, "ls": less | equal, "hi": greater, "hs": greater | equal}
	floatRelations    = map[string]outcomes{
		"equ": equal | unordered, "neu": less | greater | unordered,
		"ltu": less | unordered, "leu": less | equal | unordered,
		"gtu": greater | unordered, "geu": greater | equal | unordered,
		"num": less | equal | greater, "nan": unordered,
	}
)

// Comparison decodes the relation of setp or set, which is the first modifier. It returns nil for an unknown one.
func Comparison(t syntax.Type, m *Modifiers) Test {
	if len(*m) == 0 || t.Width < 16 || t.Pair {
		return nil
	}
	name := m.Take((*m)[0])
	accepted := equalities[name]
	if t.Class != syntax.Bits {
		accepted |= orderings[name]
	}
	if t.Class == syntax.Unsigned {
		accepted |= unsignedOrderings[name]
	}
	if t.IsFloat() {
		accepted |= floatRelations[name]
	}
	if accepted == 0 {
		return nil
	}
	if t.IsFloat() {
		return compareFloats(formatOf(t), accepted, t.Width < 64 && m.Has("ftz"))
	}
	integers := typed(t)
	ifLess, ifEqual, ifGreater := -bit(accepted&less != 0), -bit(accepted&equal != 0), -bit(accepted&greater != 0)
	return func(a, b *Row) uint32 {
		isLess, isEqual := integers.compare(a, b)
		return isLess&ifLess | isEqual&ifEqual | ^(isLess|isEqual)&ifGreater
	}
}

func compareFloats(f format, accepted outcomes, flush bool) Test {
	return func(a, b *Row) (holds uint32) {
		for i := range a {
			left, right := a[i], b[i]
			if flush {
				left, right = f.flush(left), f.flush(right)
			}
			outcome := unordered
			switch x, y := f.value(left), f.value(right); {
			case x < y:
				outcome = less
			case x > y:
				outcome = greater
			case x == y:
				outcome = equal
			}
			holds |= bit(accepted&outcome != 0) << i
		}
		return holds
	}
}

// Classification decodes testp. It returns nil for an unknown property.
func Classification(t syntax.Type, m *Modifiers) Test {
	f := formatOf(t)
	infinity, normal := f.infinity(), uint64(1)<<f.fraction
	// Each property is a range of magnitudes, except that the ISA counts zero as normal.
	ranges := map[string][2]uint64{
		"finite": {0, infinity - 1}, "infinite": {infinity, infinity}, "number": {0, infinity},
		"notanumber": {infinity + 1, f.nan()}, "normal": {normal, infinity - 1}, "subnormal": {1, normal - 1},
	}
	property := m.Take("finite", "infinite", "number", "notanumber", "normal", "subnormal")
	if property == "" || t.Class != syntax.Float || t.Width < 32 {
		return nil
	}
	bounds := ranges[property]
	return func(a, _ *Row) (holds uint32) {
		for i, x := range a {
			x &= f.nan()
			holds |= bit(bounds[0] <= x && x <= bounds[1] || x == 0 && property == "normal") << i
		}
		return holds
	}
}
