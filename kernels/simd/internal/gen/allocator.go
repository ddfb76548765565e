package main

import "slices"

// An allocator hands out registers.
type allocator struct {
	f         *file
	free      []string
	exhausted bool
}

// emit writes the block with the registers below limit, and reports whether they were enough.
func (b *block) emit(f *file, limit int) bool {
	a := allocator{f: f}
	for r := limit - 1; r >= 0; r-- {
		a.free = append(a.free, f.target.register(r))
	}
	for _, s := range b.steps {
		for _, arg := range s.args {
			arg.lastUse = s
		}
	}
	for _, s := range b.steps {
		if s.overwrite != nil {
			s.overwrite(&a, s)
		} else {
			a.plain(s)
		}
	}
	return !a.exhausted
}

// mustEmit is emit for a block that has no smaller form to fall back on.
func (b *block) mustEmit(f *file, limit int) {
	if !b.emit(f, limit) {
		panic("out of vector registers")
	}
}

// place returns the register of a value, or the address of a constant.
func (f *file) place(v vec) string {
	switch {
	case v.isConstant:
		return f.constant(v.bits)
	case v.fromTop > 0:
		return f.target.register(f.target.registerCount - v.fromTop)
	default:
		return v.register
	}
}

func (a *allocator) take() string {
	if len(a.free) == 0 {
		a.exhausted = true
		return a.f.target.register(0)
	}
	r := a.free[len(a.free)-1]
	a.free = a.free[:len(a.free)-1]
	return r
}

func (a *allocator) release(registers ...string) {
	for _, r := range registers {
		if !slices.Contains(a.free, r) {
			a.free = append(a.free, r)
		}
	}
}

// copyOf returns a new register that holds v.
func (a *allocator) copyOf(v vec) string {
	r := a.take()
	a.f.target.assign(a.f, r, v)
	return r
}

func dies(v vec, s *step) bool { return !v.isConstant && !v.pinned && v.lastUse == s }

// read returns a register that holds an operand of s, and whether it is free once s has read it.
func (a *allocator) read(v vec, s *step) (register string, done bool) {
	if !v.isConstant {
		return a.f.place(v), dies(v, s)
	}
	if register, ok := a.f.resident[v.bits]; ok {
		return register, false
	}
	if !slices.Contains(a.f.reloaded, v.bits) {
		a.f.reloaded = append(a.f.reloaded, v.bits)
	}
	return a.copyOf(v), true
}

func (a *allocator) plain(s *step) {
	places := make([]string, len(s.args))
	var done []string
	for i, arg := range s.args {
		var isDone bool
		if arg.isConstant && i == s.inMemory {
			places[i] = a.f.place(arg)
		} else if places[i], isDone = a.read(arg, s); isDone {
			done = append(done, places[i])
		}
	}
	a.release(done...)
	result := ""
	if s.result != nil {
		result = a.take()
		s.result.register = result
	}
	s.write(a.f, result, places)
}
