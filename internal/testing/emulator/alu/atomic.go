package alu

import "github.com/kn/kn/internal/testing/emulator/syntax"

// Atomic returns what atom and red store, given the old value and their operands, or nil for an unknown form.
func Atomic(name string, t syntax.Type, inGlobalMemory bool, m *Modifiers) func(old, b, c uint64) uint64 {
	if t.IsFloat() {
		if name != "add" || m.Has("noftz") != (t.Width == 16) {
			return nil
		}
		add, _ := floatLane("add", formatOf(t), &Modifiers{})
		if t.Width == 32 && inGlobalMemory {
			add = single.flushResult(single.flushOperands(add))
		}
		return add.onEachHalf(t)
	}
	operations := numericAtomics(t)
	if t.Class == syntax.Bits {
		operations = bitwiseAtomics(t)
	}
	if t.Width == 16 && name != "cas" {
		return nil
	}
	return operations[name]
}

func bitwiseAtomics(t syntax.Type) map[string]scalar {
	return map[string]scalar{
		"and":  func(old, b, _ uint64) uint64 { return old & b },
		"or":   func(old, b, _ uint64) uint64 { return old | b },
		"xor":  func(old, b, _ uint64) uint64 { return old ^ b },
		"exch": func(_, b, _ uint64) uint64 { return b },
		"cas":  func(old, b, c uint64) uint64 { return pick(old == Extend(b, t), c, old) },
	}
}

func numericAtomics(t syntax.Type) map[string]scalar {
	below := func(a, b uint64) bool {
		if t.Class == syntax.Signed {
			return int64(Extend(a, t)) < int64(Extend(b, t))
		}
		return Extend(a, t) < Extend(b, t)
	}
	return map[string]scalar{
		"add": func(old, b, _ uint64) uint64 { return old + b },
		"min": func(old, b, _ uint64) uint64 { return pick(below(old, b), old, b) },
		"max": func(old, b, _ uint64) uint64 { return pick(below(old, b), b, old) },
		"inc": func(old, b, _ uint64) uint64 { return pick(below(old, b), old+1, 0) },
		"dec": func(old, b, _ uint64) uint64 { return pick(old == 0 || below(b, old), b, old-1) },
	}
}

func pick(first bool, a, b uint64) uint64 {
	if first {
		return a
	}
	return b
}
