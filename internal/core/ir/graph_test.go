package ir

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// sample returns the nodes: input, neg, a dead exp, mul, silu.
func sample() *Graph {
	var b Builder
	x := b.Input("x", Type{dtype.F32, shape.Of("n")})
	negated := b.Unary(elem.Neg, x)
	b.Unary(elem.Exp, negated)
	b.Output("y", b.Apply(Silu, b.Mul(negated, negated)))
	return b.Graph()
}

func TestVerifyFindsEachFlaw(t *testing.T) {
	if err := sample().Verify(); err != nil {
		t.Fatal(err)
	}
	for phrase, damage := range map[string]func(g *Graph){
		"not defined before it": func(g *Graph) { g.Nodes[1], g.Nodes[3] = g.Nodes[3], g.Nodes[1] },
		"the rule gives":        func(g *Graph) { g.Nodes[4].Results[0].DType = dtype.F64 },
		"not defined on f32":    func(g *Graph) { g.Nodes[1].Op = Unary{elem.Not} },
		"wrong node or ID":      func(g *Graph) { g.Nodes[2].Results[0].ID = 1 },
		"input nodes":           func(g *Graph) { g.Inputs = nil },
		`output "y"`:            func(g *Graph) { g.Outputs = sample().Outputs },
	} {
		g := sample()
		damage(g)
		if err := g.Verify(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func TestRewriteDropsDeadNodesAndInlines(t *testing.T) {
	names := func(g *Graph) (list []string) {
		for _, n := range g.Nodes {
			list = append(list, Name(n.Op))
		}
		return list
	}
	g := sample()
	got := fmt.Sprint(names(Rewrite(g, nil)), names(Inline(g, KeepNone)), names(g))
	if want := "[input neg mul silu] [input neg mul sigmoid mul] [input neg exp mul silu]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	uses := g.Uses()
	if uses.SoleReader(g.Nodes[1].Results[0]) != g.Nodes[3] || uses.SoleReader(g.Outputs[0].Value) != nil {
		t.Error("a dead node must not count as a reader, and an output must")
	}
}

func TestChecksAreProvedRefutedOrKept(t *testing.T) {
	n, m := shape.Symbol("n"), shape.Symbol("m")
	for _, c := range []struct {
		Condition
		pending int
		refuted bool
	}{
		{Condition{n.Add(one), IsAtLeast, n}, 0, false}, {Condition{one, IsOneOrEqual, m}, 0, false},
		{Condition{n, IsEqual, m}, 1, false}, {Condition{n, IsOneOrEqual, n.Add(one)}, 1, false},
		{Condition{n, IsEqual, n.Add(one)}, 0, true}, {Condition{n, IsAtLeast, n.Add(one)}, 0, true},
		{Condition{shape.Fixed(2), IsOneOrEqual, shape.Fixed(3)}, 0, true},
	} {
		var checks Checks
		err := Try(func() {
			checks.Require("it", c.A, c.Relation, c.B)
			checks.Require("it again", c.A, c.Relation, c.B)
		})
		if len(checks.pending) != c.pending || (err != nil) != c.refuted {
			t.Errorf("%v: %d pending, %v", c.Condition, len(checks.pending), err)
		}
	}
}

func TestSourcesListEachNameOnce(t *testing.T) {
	s := NewSource("a")
	for range 100 {
		s = s.Join(NewSource("b")).Join(s).Join(nil)
	}
	if got := s.Names(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %v", got)
	}
}

func TestTryLetsOtherPanicsThrough(t *testing.T) {
	defer func() {
		if r := recover(); r != "a bug" {
			t.Errorf("recovered %v", r)
		}
	}()
	t.Errorf("Try returned %v", Try(func() { panic("a bug") }))
}
