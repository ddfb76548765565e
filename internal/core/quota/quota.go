// Package quota holds amounts to a limits.Set, and words the refusals.
package quota

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/kn/kn/limits"
)

const (
	// MaxRank is the highest that the limit on rank can be. It is NumPy's, and some loops keep arrays of this length.
	MaxRank = 64
	// maxNesting keeps every recursion over subgraphs far from the end of the stack.
	maxNesting = 1000
	// MaxElements leaves room to multiply a count by an element's width, and to add several such products.
	MaxElements = math.MaxInt >> 6
)

// Limits are valid limits. The zero value stands for the defaults.
type Limits struct {
	set limits.Set // with every default filled in, or else all zero
}

// New returns an error if a limit is out of its range.
func New(set limits.Set) (Limits, error) {
	for _, field := range []struct {
		name         string
		value, worst int64
	}{
		{"FileBytes", set.FileBytes, math.MaxInt64}, {"MemoryBytes", set.MemoryBytes, math.MaxInt64},
		{"Rank", int64(set.Rank), MaxRank}, {"Nesting", int64(set.Nesting), maxNesting},
		{"Nodes", int64(set.Nodes), math.MaxInt64},
	} {
		if field.value < 0 {
			return Limits{}, fmt.Errorf("the limit %s is %d, but cannot be negative", field.name, field.value)
		} else if field.value > field.worst {
			return Limits{}, fmt.Errorf("the limit %s is %d, but cannot be over %d", field.name, field.value, field.worst)
		}
	}
	return Limits{withDefaults(set)}, nil
}

func withDefaults(set limits.Set) limits.Set {
	defaults := limits.Defaults()
	return limits.Set{
		FileBytes:   cmp.Or(set.FileBytes, defaults.FileBytes),
		MemoryBytes: min(cmp.Or(set.MemoryBytes, math.MaxInt64), defaults.MemoryBytes, MaxElements),
		Rank:        cmp.Or(set.Rank, defaults.Rank),
		Nesting:     cmp.Or(set.Nesting, defaults.Nesting),
		Nodes:       cmp.Or(set.Nodes, defaults.Nodes),
	}
}

var standard = sync.OnceValue(func() limits.Set { return withDefaults(limits.Set{}) })

// Set returns the limits that are in force.
func (l Limits) Set() limits.Set {
	if l.set == (limits.Set{}) {
		return standard()
	}
	return l.set
}

// An Excess is the refusal of an amount. It is a [limits.ErrExceeded].
type Excess struct {
	What string
	// Field names the limit in a limits.Set.
	Field         string
	Amount, Limit int64
}

func (e *Excess) Error() string {
	return fmt.Sprintf("%s is %v: %d is over the limit of %d on %s", e.What, limits.ErrExceeded, e.Amount, e.Limit, e.Field)
}

func (e *Excess) Unwrap() error { return limits.ErrExceeded }

// check takes a negative amount for one that overflowed.
func check(what, field string, amount, limit int64) error {
	if amount < 0 {
		amount = math.MaxInt64
	}
	if amount > limit {
		return &Excess{what, field, amount, limit}
	}
	return nil
}

// CheckFile refuses a file of the given size.
func (l Limits) CheckFile(name string, bytes int64) error {
	return check(name, "FileBytes", bytes, l.Set().FileBytes)
}

// CheckMemory refuses the bytes that something, such as "the run", needs. It must be asked before they are allocated:
// Go ends the process when it cannot get memory.
func (l Limits) CheckMemory(what string, bytes int64) error {
	return check(what, "MemoryBytes", bytes, l.Set().MemoryBytes)
}

// CheckRank refuses a tensor with the given number of axes.
func (l Limits) CheckRank(rank int) error {
	return check("the rank", "Rank", int64(rank), int64(l.Set().Rank))
}

// CheckNesting refuses a depth of things, such as subgraphs, within each other.
func (l Limits) CheckNesting(depth int) error {
	return check("the depth of nesting", "Nesting", int64(depth), int64(l.Set().Nesting))
}

// CheckNodes refuses a model with the given number of nodes.
func (l Limits) CheckNodes(count int) error {
	return check("the number of nodes", "Nodes", int64(count), int64(l.Set().Nodes))
}
