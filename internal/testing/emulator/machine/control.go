package machine

import "github.com/kn/kn/internal/testing/emulator/alu"

func (d *decoder) branch() action {
	d.modifiers.Take("uni")
	label := d.next().Name
	target, ok := d.source.Labels[label]
	if !ok {
		d.fail("unknown label %q", label)
	}
	d.step.flow, d.step.target = branch, target
	return nil
}

func (d *decoder) exit() action {
	d.modifiers.Take("uni")
	d.step.flow = exit
	return nil
}

func (d *decoder) trap() action {
	return func(_ *warp, mask uint32) { fail(firstLane(mask), "trap") }
}

// fence does nothing, since the emulator's memory is sequentially consistent.
func (d *decoder) fence() action {
	if d.modifiers.Has("proxy") {
		d.require(d.modifiers.Has("async"))
		d.space()
	} else {
		d.modifiers.Take("sc", "acq_rel")
		d.require(d.modifiers.Take("cta", "gl", "gpu", "sys") != "")
	}
	return func(*warp, uint32) {}
}

func (d *decoder) barrier() action {
	if d.modifiers.Has("warp") {
		d.takeMembers()
		return func(w *warp, _ uint32) { w.block.shared.syncWarp() }
	}
	d.modifiers.Take("cta")
	d.modifiers.Take("aligned")
	d.require(d.modifiers.Has("sync"))
	d.step.flow, d.step.target = barrier, d.immediate()
	if d.step.target > 15 || len(d.operands) > 0 {
		d.fail("only barriers 0 to 15, for the whole block, are supported")
	}
	return nil
}

// takeMembers makes the step a .sync collective, whose member mask is the next operand.
func (d *decoder) takeMembers() int {
	d.require(d.modifiers.Has("sync"))
	d.step.flow, d.step.members = collective, d.value(d.next(), b32)
	return d.step.members
}

func (d *decoder) activeMask() action {
	d.require(d.modifiers.Has("b32"))
	result := d.result(d.next(), b32)
	return func(w *warp, mask uint32) {
		broadcast(&w.scratch, uint64(mask))
		w.keep(result, mask)
	}
}

func (d *decoder) shuffle() action {
	mode := d.modifiers.Take("up", "down", "bfly", "idx")
	d.require(mode != "" && d.modifiers.Has("b32"))
	first, second := d.both()
	result, inRange := d.result(first, b32), d.predicateResult(second)
	a, b, c := d.value(d.next(), b32), d.value(d.next(), b32), d.value(d.next(), b32)
	members := d.takeMembers()
	return func(w *warp, mask uint32) {
		var valid uint32
		for lane := range w.scratch {
			source, ok := shuffleSource(mode, lane, int(w.rows[b][lane]&31), int(w.rows[c][lane]&0x1f1f))
			if ok {
				valid |= 1 << lane
			} else {
				source = lane
			}
			w.scratch[lane] = poison
			if mask&uint32(w.rows[members][lane])>>source&1 != 0 {
				w.scratch[lane] = w.rows[a][source]
			}
		}
		w.keep(result, mask)
		w.setPredicate(inRange, mask, valid)
	}
}

// shuffleSource returns the lane that a shuffle reads, and whether that lies within the segment's bound.
func shuffleSource(mode string, lane, b, c int) (int, bool) {
	segment := c >> 8
	bound := lane&segment | c&31&^segment
	source := lane&segment | b&^segment
	switch mode {
	case "up":
		return lane - b, lane-b >= bound
	case "down":
		source = lane + b
	case "bfly":
		source = lane ^ b
	}
	return source, source <= bound
}

func (d *decoder) vote() action {
	d.require(d.modifiers.Has("ballot") && d.modifiers.Has("b32"))
	result, p, members := d.result(d.next(), b32), d.predicate(d.next()), d.takeMembers()
	return perLane(result, func(w *warp, lane int) uint64 { return uint64(w.test(p)&w.live) & w.rows[members][lane] })
}

func (d *decoder) voteOnPredicate() action {
	mode := d.modifiers.Take("all", "any", "uni")
	d.require(mode != "")
	result, p, members := d.predicateResult(d.next()), d.predicate(d.next()), d.takeMembers()
	return func(w *warp, mask uint32) {
		var outcome uint32
		for lane, named := range &w.rows[members] {
			voters := uint32(named) & w.live
			ayes := w.test(p) & voters
			if ayes == voters || mode == "any" && ayes != 0 || mode == "uni" && ayes == 0 {
				outcome |= 1 << lane
			}
		}
		w.setPredicate(result, mask, outcome)
	}
}

func (d *decoder) reduce() action {
	op := alu.Decode(d.modifiers.Take("add", "min", "max", "and", "or", "xor"), &d.modifiers)
	d.require(op.Result.Width == 32 && !op.Result.IsFloat())
	result, a, members := d.result(d.next(), b32), d.value(d.next(), b32), d.takeMembers()
	return func(w *warp, mask uint32) {
		totals := w.rows[a]
		for rest := mask; rest != 0; rest &= rest - 1 {
			source := firstLane(rest)
			broadcast(&w.scratch, w.rows[a][source])
			op.Run(&w.scratch, &w.scratch, &totals, &totals)
			for lane, named := range &w.rows[members] {
				if lane != source && named>>source&1 != 0 {
					totals[lane] = w.scratch[lane]
				}
			}
		}
		w.scratch = totals
		w.keep(result, mask)
	}
}
