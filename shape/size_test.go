package shape_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kn/kn/internal/testing/property"
	"github.com/kn/kn/shape"
)

var (
	a, b, c = shape.Symbol("a"), shape.Symbol("b"), shape.Symbol("c")
	fixed   = shape.Fixed
)

// A formula is a size together with the plain arithmetic that it stands for.
type formula struct {
	size shape.Size
	text string
	eval func(symbols map[string]int) (n int, defined bool)
}

func (f formula) GoString() string { return fmt.Sprintf("%s = %v", f.text, f.size) }

func floorDiv(x, y int) int { return int(math.Floor(float64(x) / float64(y))) }

type operation struct {
	name  string
	size  func(x, y shape.Size) shape.Size
	plain func(x, y int) (int, bool)
}

var operations = []operation{
	{"add", shape.Size.Add, func(x, y int) (int, bool) { return x + y, true }},
	{"div", shape.Size.Div, func(x, y int) (int, bool) { return floorDiv(x, y), y != 0 }},
	{"min", shape.Size.Min, func(x, y int) (int, bool) { return min(x, y), true }},
	{"sub", shape.Size.Sub, func(x, y int) (int, bool) { return x - y, true }},
	{"max", shape.Size.Max, func(x, y int) (int, bool) { return max(x, y), true }},
	{"mul", shape.Size.Mul, func(x, y int) (int, bool) { return x * y, true }},
	{"mod", shape.Size.Mod, func(x, y int) (int, bool) { return x - floorDiv(x, y)*y, y != 0 }},
	{"scale", func(x, y shape.Size) shape.Size { return x.Scale(0.7).Add(y.Scale(-1.5)) },
		func(x, y int) (int, bool) {
			return int(math.Floor(float64(float32(x)*0.7)) + math.Floor(float64(float32(y)*-1.5))), true
		}},
	{"broadcast", shape.Size.Broadcast, func(x, y int) (int, bool) {
		if x == 1 {
			return y, y >= 0
		}
		return x, x >= 0 && (y == 1 || y == x)
	}},
}

func drawFormula(t *rapid.T, depth int) formula {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case depth > 0 && kind > 0:
		op := rapid.SampledFrom(operations).Draw(t, "op")
		x, y := drawFormula(t, depth-1), drawFormula(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))
		return formula{op.size(x.size, y.size), fmt.Sprintf("%s(%s,%s)", op.name, x.text, y.text),
			func(s map[string]int) (int, bool) {
				m, mDefined := x.eval(s)
				n, nDefined := y.eval(s)
				result, defined := op.plain(m, n)
				return result, mDefined && nDefined && defined
			}}
	case kind%2 == 0:
		name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "symbol")
		return formula{shape.Symbol(name), name, func(s map[string]int) (int, bool) { return s[name], true }}
	}
	n := rapid.SampledFrom([]int{2, 1, 3, -1, 4, 0, -2, 6}).Draw(t, "number")
	return formula{fixed(n), fmt.Sprint(n), func(map[string]int) (int, bool) { return n, true }}
}

func formulas(depth int) *rapid.Generator[formula] {
	return rapid.Custom(func(t *rapid.T) formula { return drawFormula(t, depth) })
}

func eachAssignment(visit func(symbols map[string]int)) {
	values := []int{0, 1, 2, 3, 4, 5, 7, 12}
	for _, x := range values {
		for _, y := range values {
			visit(map[string]int{"a": x, "b": y})
		}
	}
}

func (f formula) check(t *rapid.T) {
	eachAssignment(func(symbols map[string]int) {
		if want, defined := f.eval(symbols); defined {
			if got, err := f.size.Eval(symbols); got != want || err != nil {
				t.Fatalf("%#v at %v: got %d, %v; want %d", f, symbols, got, err, want)
			}
		}
	})
}

// many runs a cheap property several times for each of rapid's checks.
func many(t *testing.T, holds func(*rapid.T)) {
	property.Check(t, func(t *rapid.T) {
		for range 10 {
			holds(t)
		}
	})
}

func TestSizesEvaluateAsPlainIntegers(t *testing.T) {
	many(t, func(t *rapid.T) { formulas(4).Draw(t, "size").check(t) })
}

func TestAtLeastIsSound(t *testing.T) {
	many(t, func(t *rapid.T) {
		x, y := formulas(3).Draw(t, "x"), formulas(2).Draw(t, "y")
		for offset := -2; offset <= 2; offset++ {
			above, below := x.size.AtLeast(y.size.Add(fixed(offset))), y.size.Add(fixed(offset)).AtLeast(x.size)
			eachAssignment(func(symbols map[string]int) {
				m, mDefined := x.eval(symbols)
				n, nDefined := y.eval(symbols)
				if mDefined && nDefined && (above && m < n+offset || below && m > n+offset) {
					t.Fatalf("at %v, x is %d and y%+d is %d; claimed: x at least %t, at most %t", symbols, m, offset,
						n+offset, above, below)
				}
			})
		}
	})
}

func TestSubstituteIsComposition(t *testing.T) {
	many(t, func(t *rapid.T) {
		f, forA, forB := formulas(3).Draw(t, "size"), formulas(1).Draw(t, "a"), formulas(1).Draw(t, "b")
		substituted := f.size.Substitute(map[string]shape.Size{"a": forA.size, "b": forB.size})
		formula{substituted, "substituted", func(s map[string]int) (int, bool) {
			x, xDefined := forA.eval(s)
			y, yDefined := forB.eval(s)
			n, defined := f.eval(map[string]int{"a": x, "b": y})
			return n, defined && xDefined && yDefined && x >= 0 && y >= 0
		}}.check(t)
	})
}

func TestRingLawsGiveOneForm(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		x, y, z := formulas(2).Draw(t, "x").size, formulas(2).Draw(t, "y").size, formulas(1).Draw(t, "z").size
		for law, holds := range map[string]bool{
			"x+y = y+x": x.Add(y) == y.Add(x), "xy = yx": x.Mul(y) == y.Mul(x), "x+y-y = x": x.Add(y).Sub(y) == x,
			"(xy)z = x(yz)":  x.Mul(y).Mul(z) == x.Mul(y.Mul(z)),
			"(x+y)z = xz+yz": x.Add(y).Mul(z) == x.Mul(z).Add(y.Mul(z)),
			"xy/y = x":       y == fixed(0) || x.Mul(y).Div(y) == x,
		} {
			if !holds {
				t.Fatalf("%s does not hold", law)
			}
		}
	})
}

func TestSimplification(t *testing.T) {
	one, two := fixed(1), fixed(2)
	halved := func(s shape.Size) shape.Size { return s.Add(one).Div(two) }
	for i, pair := range [][2]shape.Size{
		{a.Add(two).Div(two), a.Div(two).Add(one)},
		{a.Mul(fixed(6)).Add(one).Div(fixed(4)), a.Mul(fixed(3)).Div(two)},
		{halved(halved(a)), a.Add(fixed(3)).Div(fixed(4))},
		{a.Mul(b).Div(a.Mul(c)), b.Div(c)},
		{a.Mul(a).Sub(one).Div(a.Add(one)), a.Sub(one)},
		{a.Mul(two).Add(one).Mod(two), one},
		{fixed(-7).Div(two), fixed(-4)}, {fixed(7).Mod(fixed(-2)), fixed(-1)},
		{a.Min(a.Add(b)), a}, {a.Max(fixed(0)), a}, {a.Min(fixed(math.MaxInt)), a}, {a.Div(two).Min(a), a.Div(two)},
		{a.Min(b), b.Min(a)}, {a.Min(b).Max(a), a}, {a.Min(b).Min(a), a.Min(b)},
		{a.Broadcast(one), a}, {a.Broadcast(fixed(5)), fixed(5)}, {a.Broadcast(b), b.Broadcast(a)},
		{a.Broadcast(b).Broadcast(a), a.Broadcast(b)}, {a.Broadcast(a.Min(fixed(512))), a},
		{a.Sub(b).Substitute(map[string]shape.Size{"a": b, "b": a}), b.Sub(a)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("case %d: got %v, want %v", i, pair[0], pair[1])
		}
	}
}

func TestEvalErrors(t *testing.T) {
	const half = math.MaxInt/2 + 1
	square := a.Mul(a)
	for _, c := range []struct {
		size   shape.Size
		phrase string
	}{
		{c, `"c" has no value`}, {a.Div(b), "division by zero"}, {a.Div(fixed(0)), "division by zero"},
		{shape.Symbol("negative"), "negative or too large"}, {shape.Of(1.5)[0], "float64 is not an int"},
		{square.Mul(square), "overflows"}, {square.Mul(square).Sub(a), "overflows"},
		{a.Sub(square.Mul(square)), "overflows"},
		{square.Mul(square).Div(fixed(1 << 20)), "overflows"}, {fixed(half).Mul(fixed(4)).Div(fixed(8)), "overflows"},
		{fixed(half).Add(fixed(half)).Sub(fixed(half)), "overflows"},
	} {
		_, err := c.size.Eval(map[string]int{"a": 1 << 20, "b": 0, "negative": -1})
		if err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%v: got %v, want %q", c.size, err, c.phrase)
		}
	}
}

// Each step uses the last size twice, so any walk that forgets what it has seen would never end.
func TestDeepSizesStayCheap(t *testing.T) {
	s, want := a, 1000
	for i := range 80 {
		s = s.Min(b.Add(fixed(i))).Add(s.Div(c))
		want = min(want, 5+i) + want/3
	}
	got, err := s.Substitute(map[string]shape.Size{"a": a.Add(fixed(1))}).Eval(map[string]int{"a": 999, "b": 5, "c": 3})
	if got != want || err != nil || !slices.Equal(s.Symbols(), []string{"a", "b", "c"}) ||
		!strings.Contains(s.String(), "...") {
		t.Errorf("got %d, %v with the symbols %v; want %d", got, err, s.Symbols(), want)
	}
}

func TestShape(t *testing.T) {
	s := shape.Of("a", 3, b.Mul(fixed(2)))
	if _, isFixed := s.Ints(); isFixed || s.Count() != a.Mul(b).Mul(fixed(6)) || s.Equal(s[:2]) ||
		shape.Of().Count() != fixed(1) {
		t.Errorf("%v has the count %v", s, s.Count())
	}
	for axis, want := range map[int]int{0: 0, 2: 2, -1: 2, -3: 0, 3: -1, -4: -1, math.MinInt: -1} {
		if got, err := s.Axis(axis); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("Axis(%d) = %d, %v", axis, got, err)
		}
	}
	for size, want := range map[shape.Size]bool{a: true, a.Add(fixed(1)): false, a.Min(b): false, {}: false} {
		if _, got := size.Name(); got != want {
			t.Errorf("%v is a lone symbol: %t", size, got)
		}
	}
}

func Example() {
	s := shape.Of("batch", "time", 64)
	frames := s[1].Sub(shape.Fixed(400)).Div(shape.Fixed(160)).Add(shape.Fixed(1))
	n, err := frames.Eval(map[string]int{"time": 16000})
	fmt.Println(s, s.Count(), n, err)
	// Output: [batch,time,64] 64*batch*time 98 <nil>
}

func TestLongSumsKeepTheirValue(t *testing.T) {
	const count = 1000
	sum, symbols, renamed := fixed(0), map[string]int{"other": 2}, map[string]shape.Size{}
	for i := range count {
		name := fmt.Sprint("n", i)
		sum, symbols[name], renamed[name] = sum.Add(shape.Symbol(name)), i, shape.Symbol("other")
	}
	for want, size := range map[int]shape.Size{
		count * (count - 1) / 2: sum, count*(count-1)/4 - 1: sum.Div(fixed(2)).Sub(fixed(1)), 2 * count: sum.Substitute(renamed),
	} {
		if got, err := size.Eval(symbols); got != want || err != nil {
			t.Errorf("got %d and the error %v, want %d", got, err, want)
		}
	}
	if len(sum.Symbols()) != count || !sum.AtLeast(fixed(0)) || len(sum.String()) > 2000 {
		t.Errorf("the sum has lost symbols or its sign, or has not been folded up: %v", sum)
	}
}

func TestScaleRoundsTheProductToFloat32(t *testing.T) {
	for _, c := range []struct {
		n      int
		factor float32
		want   int
		text   string
	}{
		{90, 1.3, 116, "scale(a,1.3)"}, {10, 0.7, 7, "scale(a,0.7)"}, {640, 0.7, 448, "scale(a,0.7)"},
		{0, 0.7, 0, "scale(a,0.7)"}, {7, 0.25, 1, "div(a,4)"}, {1<<24 + 1, 3, 3<<24 + 3, "3*a"},
	} {
		size := a.Scale(c.factor)
		got, err := size.Eval(map[string]int{"a": c.n})
		if got != c.want || err != nil || size.String() != c.text || fixed(c.n).Scale(c.factor) != fixed(c.want) {
			t.Errorf("%+v: %v is %d, %v", c, size, got, err)
		}
	}
	for _, factor := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e30} {
		if n, err := a.Scale(float32(factor)).Eval(map[string]int{"a": 3}); err == nil {
			t.Errorf("3 scaled by %v is %d", factor, n)
		}
	}
}
