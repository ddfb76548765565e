package alu

import (
	"math/bits"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

func bitOp(opcode string, t syntax.Type, m *Modifiers) Op {
	used := ones(t.Width)
	switch opcode {
	case "and":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = a[i] & b[i]
			}
		})
	case "or":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = a[i] | b[i]
			}
		})
	case "xor":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = a[i] ^ b[i]
			}
		})
	case "shl":
		return Op{func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = a[i] << uint32(b[i])
			}
		}, t, []syntax.Type{t, U32}}
	case "shr":
		return integerOp(opcode, t, m)
	case "not":
		return uniform(t, 1, scalar(func(a, _, _ uint64) uint64 { return ^a }).rows())
	case "cnot":
		return uniform(t, 1, scalar(func(a, _, _ uint64) uint64 { return uint64(bit(a&used == 0)) }).rows())
	case "brev":
		return uniform(t, 1, scalar(func(a, _, _ uint64) uint64 { return bits.Reverse64(a) >> (64 - t.Width) }).rows())
	case "popc":
		count := scalar(func(a, _, _ uint64) uint64 { return uint64(bits.OnesCount64(a & used)) })
		return Op{count.rows(), U32, []syntax.Type{t}}
	case "clz":
		count := scalar(func(a, _, _ uint64) uint64 { return uint64(t.Width - bits.Len64(a&used)) })
		return Op{count.rows(), U32, []syntax.Type{t}}
	case "prmt":
		if t.Width == 32 {
			return uniform(t, 3, scalar(permuteBytes).rows())
		}
	case "shf":
		if direction, mode := m.Take("l", "r"), m.Take("clamp", "wrap"); t.Width == 32 && direction != "" && mode != "" {
			return uniform(t, 3, funnelShift(direction == "l", mode == "clamp").rows())
		}
	}
	return Op{}
}

func permuteBytes(a, b, selectors uint64) uint64 {
	source, result := b<<32|a&ones(32), uint64(0)
	for i := range 4 {
		selector := selectors >> (4 * i)
		chosen := source >> (selector & 7 * 8) & 0xff
		if selector&8 != 0 {
			chosen = chosen >> 7 * 0xff
		}
		result |= chosen << (8 * i)
	}
	return result
}

func funnelShift(left, clamp bool) scalar {
	return func(low, high, count uint64) uint64 {
		n := uint32(count) & 31
		if clamp {
			n = min(uint32(count), 32)
		}
		if left {
			n = 32 - n
		}
		return (high<<32 | low&ones(32)) >> n
	}
}

// Logic3 is lop3: the function of three bits with the given truth table.
func Logic3(a, b, c, table uint64) uint64 {
	var result uint64
	for row := range uint64(8) {
		if table>>row&1 != 0 {
			result |= (a ^ (row>>2&1 - 1)) & (b ^ (row>>1&1 - 1)) & (c ^ (row&1 - 1))
		}
	}
	return result
}

// InsertField is bfi: base, with a field replaced by the low bits of field.
func InsertField(field, base, position, length uint64) uint64 {
	mask := ones(int(length&0xff)) << (position & 0xff)
	return base&^mask | field<<(position&0xff)&mask
}
