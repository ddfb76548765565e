package exec

import (
	"errors"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// A forecast is the memory of a run, as far as the sizes of its inputs decide it. A run may wait only before it
// starts, so it asks then for all that it can foresee, and not just for its first stage.
type forecast struct {
	// least is needed whichever way the data leads, and most on the dearest way.
	least, most int
	// copied has the bytes of each output that is not computed in place. Only most includes them.
	copied []int
}

// forecast is kept with the binding of the first stage, whose key has every size that it depends on.
func (f *frame) forecast(inputs []array.Array) (*forecast, error) {
	first, err := f.main.stages[0].bind(f)
	if err != nil {
		return nil, err
	}
	if known := first.forecast.Load(); known != nil {
		return known, nil
	}
	c := forecaster{frame: f, known: map[int]bool{}, bytes: make([]int, len(f.values))}
	for _, place := range f.main.stages[0].needs {
		c.known[place] = true
	}
	for i, slot := range f.main.inputs {
		c.bytes[slot] = inputs[i].Len() * inputs[i].DType.Size()
	}
	e, err := c.routine(f.main)
	if errors.Is(err, limits.ErrExceeded) { // other faults may follow from one that the run meets sooner
		return nil, err
	}
	if err := f.ctx.Err(); err != nil { // a size may be missing for that reason alone
		return nil, err
	}
	copied := make([]int, len(f.main.outputs))
	for i, slot := range f.main.outputs {
		if f.uses[slot].output != i || f.owner.Device != nil {
			copied[i], e.most = c.bytes[slot], e.most.then(demand{buffers: c.bytes[slot]})
		}
	}
	made := &forecast{e.least.total(), e.most.total(), copied}
	first.forecast.Store(made)
	return made, nil
}

// A demand is the memory of some stages. Each has buffers of its own, but they take turns with one arena.
type demand struct{ buffers, arena int }

func (d demand) total() int { return d.buffers + d.arena }

func (d demand) then(next demand) demand {
	return demand{min(d.buffers+next.buffers, quota.MaxElements), max(d.arena, next.arena)}
}

type estimate struct{ least, most demand }

func exactly(d demand) estimate { return estimate{d, d} }

func (e estimate) then(next estimate) estimate {
	return estimate{e.least.then(next.least), e.most.then(next.most)}
}

func (e estimate) or(other estimate) estimate {
	return estimate{
		demand{min(e.least.buffers, other.least.buffers), min(e.least.arena, other.least.arena)},
		demand{max(e.most.buffers, other.most.buffers), max(e.most.arena, other.most.arena)},
	}
}

// A forecaster follows a run without its data. What data decides counts as nothing.
type forecaster struct {
	*frame
	known map[int]bool // by place in the size table
	bytes []int        // the least that each slot holds
}

// routine stops at a stage that cannot be bound, as a run would.
func (c forecaster) routine(r *routine) (e estimate, err error) {
	for _, s := range r.stages {
		p, err := s.bindIfKnown(c.frame, c.known)
		if err != nil {
			return e, err
		}
		if p != nil {
			e = e.then(exactly(demand{arena: p.hostBytes}))
			for i, slot := range s.outputs {
				c.bytes[slot], e = p.newBytes[i], e.then(exactly(demand{buffers: p.newBytes[i]}))
			}
		}
		for _, control := range s.controls {
			switch control := control.(type) {
			case *ifControl:
				e = e.then(c.branches(control))
			case *loopControl:
				e = e.then(c.loop(control))
			}
		}
	}
	return e, nil
}

// branches passes over errors, since a branch that is not taken need not suit the sizes.
func (c forecaster) branches(control *ifControl) estimate {
	then, _ := c.routine(control.then)
	otherwise, _ := c.routine(control.otherwise)
	for i, slot := range control.results {
		c.bytes[slot] = min(c.bytes[control.then.outputs[i]], c.bytes[control.otherwise.outputs[i]])
	}
	return then.or(otherwise)
}

func (c forecaster) loop(control *loopControl) estimate {
	const buffersPerCarry = 2
	trips, isCounted := buffersPerCarry, c.known[control.trips] && !control.while
	if isCounted {
		trips = c.sizes[control.trips]
	}
	var counter estimate
	if control.readsIndex {
		counter = exactly(demand{buffers: counterBytes})
	}
	if trips == 0 {
		return counter
	}
	e, _ := c.routine(control.body)
	for _, v := range control.carries {
		if v.axis == replaced {
			e = e.then(exactly(demand{buffers: min(trips, buffersPerCarry) * c.bytes[v.next]}))
		}
	}
	if !isCounted {
		return counter.then(e.or(estimate{})) // there may be no trip
	}
	for _, v := range control.carries {
		c.bytes[v.result] = c.bytes[v.next]
	}
	for _, s := range control.stacks {
		c.bytes[s.result] = min(c.bytes[s.part], quota.MaxElements/trips) * trips
		e = e.then(exactly(demand{buffers: c.bytes[s.result]}))
	}
	return counter.then(e)
}
