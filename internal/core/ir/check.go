package ir

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kn/kn/shape"
)

// A Relation is what a [Check] demands of two sizes.
type Relation uint8

// The relations.
const (
	IsEqual Relation = iota
	IsAtLeast
	IsOneOrEqual
)

// A Condition is a relation between sizes A and B.
type Condition struct {
	A        shape.Size
	Relation Relation
	B        shape.Size
}

// A Check is a condition that could not be proved, and is tested when sizes are bound.
type Check struct {
	Condition
	What   string // names the size A, such as "the inner size"
	Source *Source
}

// Holds reports whether the condition is met when its sizes have the values a and b.
func (c Condition) Holds(a, b int) bool {
	return a == b || c.Relation == IsAtLeast && a > b || c.Relation == IsOneOrEqual && a == 1
}

// Violation describes the failure of c, given text for its two sizes.
func (c Check) Violation(a, b any) error {
	demand := [...]string{IsEqual: "", IsAtLeast: "at least ", IsOneOrEqual: "1 or "}[c.Relation]
	return fmt.Errorf("%s is %v, but must be %s%v", c.What, a, demand, b)
}

func (c Condition) proved() bool {
	return c.A == c.B || c.Relation == IsAtLeast && c.A.AtLeast(c.B) || c.Relation == IsOneOrEqual && c.A == one
}

func (c Condition) refuted() bool {
	differ := func(a, b shape.Size) bool { return a.AtLeast(b.Add(one)) || b.AtLeast(a.Add(one)) }
	switch c.Relation {
	case IsAtLeast:
		return c.B.AtLeast(c.A.Add(one))
	case IsOneOrEqual:
		return differ(c.A, c.B) && differ(c.A, one)
	default:
		return differ(c.A, c.B)
	}
}

var zero, one = shape.Fixed(0), shape.Fixed(1)

// Checks gathers the conditions of a graph.
type Checks struct {
	// Source is given to each new check, and by a Builder to each new node.
	Source *Source

	pending []Check
	settled map[Condition]bool // proved, or already pending
}

// checksSoFar returns the conditions of g, to be added to.
func (g *Graph) checksSoFar() Checks {
	c := Checks{pending: slices.Clip(g.Checks), settled: maps.Clone(g.settled)}
	if c.settled == nil {
		c.settled = map[Condition]bool{}
	}
	for _, check := range g.Checks {
		c.settled[check.Condition] = true
	}
	return c
}

// Require fails now if the condition can never hold, and otherwise makes sure that it is tested.
func (c *Checks) Require(what string, a shape.Size, relation Relation, b shape.Size) {
	if a != b {
		c.add(Check{Condition{a, relation, b}, what, c.Source})
	}
}

func (c *Checks) add(check Check) {
	if c.settled[check.Condition] {
		return
	}
	if !check.proved() {
		if check.refuted() {
			Failf("%w", check.Violation(check.A, check.B))
		}
		c.pending = append(c.pending, check)
	}
	if c.settled == nil {
		c.settled = map[Condition]bool{}
	}
	c.settled[check.Condition] = true
}

// Unify requires that a and b are equal, and returns the one that says more.
func (c *Checks) Unify(what string, a, b shape.Size) shape.Size {
	c.Require(what, b, IsEqual, a)
	if _, fixed := b.Int(); fixed {
		return b
	}
	return a
}
