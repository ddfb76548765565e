package ptx

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
)

// A staging is the layout of a factor's tile in shared memory. Strides count elements, and one of them is 1.
type staging struct {
	dtype                   dtype.Type
	lineStride, depthStride int
	bytes                   int
}

// stage lays out a tile. The plain core wants lines side by side; the tensor cores take a factor as it lies.
// The padding keeps rows aligned to 16 bytes, and spreads what a warp touches at once over the banks.
func stage(t tiling, lines int, alongDepth bool) staging {
	width := t.staged.Size()
	if t.tensorCores && alongDepth {
		pitch := t.depth + asm.VectorBytes/width
		return staging{t.staged, pitch, 1, lines * pitch * width}
	}
	pitch := lines + 4
	if t.tensorCores {
		pitch = lines + 8
	}
	return staging{t.staged, 1, pitch, t.depth * pitch * width}
}

// A staged is a tile in shared memory, or the part of one from some element on.
type staged struct {
	staging
	asm.Address
}

func (s staged) from(line, depth asm.Value) staged {
	s.Address = s.Index(line.MulAdd(s.lineStride, depth.Mul(s.depthStride)), s.dtype.Size())
	return s
}

func (s staged) at(line, depth int) asm.Address {
	return s.Plus((line*s.lineStride + depth*s.depthStride) * s.dtype.Size())
}

// A feed is a thread's share in bringing the tiles of a factor from global memory to shared memory.
type feed struct {
	factor
	tiling      tiling
	layout      staging
	line, depth asm.Value // where in a tile the thread's first slot is
	slots       []slot
}

// A slot is some neighbouring elements that a thread moves.
type slot struct {
	line, depth int // from the first slot
	place       place
}

// feed shares out a tile so that neighbouring threads read neighbouring memory. Lines beyond the factor's last repeat
// it, which saves testing them; their sums are dropped.
func (k *kernel) feed(f factor, t tiling, lines int, batch, firstLine asm.Value) *feed {
	f.lanes = min(f.lanes, lines*t.depth/blockThreads)
	m := &feed{factor: f, tiling: t, layout: stage(t, lines, f.alongDepth)}
	placeOf := func(line asm.Value, lanes int) place {
		return f.line(k, batch, firstLine.Add(line).Min(k.size(f.lines).Sub(lanes)))
	}
	if f.alongDepth {
		m.line, m.depth = k.Thread().Mul(f.lanes).DivMod(t.depth)
		for line := 0; line < lines; line += blockThreads * f.lanes / t.depth {
			m.slots = append(m.slots, slot{line, 0, placeOf(m.line.Add(line), 1)})
		}
		return m
	}
	m.depth, m.line = k.Thread().Mul(f.lanes).DivMod(lines)
	place := placeOf(m.line, f.lanes)
	for depth := 0; depth < t.depth; depth += blockThreads * f.lanes / lines {
		m.slots = append(m.slots, slot{0, depth, place})
	}
	return m
}

// read fetches the thread's slots of the tile that starts at a depth. From end on they are zeros.
func (m *feed) read(k *kernel, start, end asm.Value) [][]asm.Value {
	words := make([][]asm.Value, len(m.slots))
	var at place
	var wanted asm.Value
	for i, s := range m.slots {
		if i == 0 || !m.alongDepth {
			depth := start.Add(m.depth).Add(s.depth)
			at, wanted = m.factor.depth(k, depth), depth.Lt(end)
		}
		words[i] = m.fetch(k, wanted, s.place, at, m.lanes)
	}
	return words
}

// write converts what read fetched, and stages it.
func (m *feed) write(k *kernel, tile staged, words [][]asm.Value) {
	tile = tile.from(m.line, m.depth)
	asItLies := m.alongDepth == (tile.depthStride == 1)
	toTF32 := m.tiling.tensorCores && tile.dtype == dtype.F32
	for i, s := range m.slots {
		if asItLies && m.DType == tile.dtype && !toTF32 {
			tile.at(s.line, s.depth).StoreBytes(m.lanes*m.DType.Size(), words[i]...)
			continue
		}
		values := castAll(tile.dtype, m.DType, calc.Unpack(words[i], m.DType, m.lanes))
		if toTF32 {
			values = each(values, func(x asm.Value) asm.Value { return k.Op(asm.U32, "cvt.rna.tf32.f32", x).As(asm.F32) })
		}
		if asItLies {
			calc.Store(tile.at(s.line, s.depth), tile.dtype, values...)
			continue
		}
		for lane, x := range values {
			calc.Store(tile.at(s.line, s.depth+lane), tile.dtype, x)
		}
	}
}

// pipeline stages the tiles from one depth to another, and calls use on each with the depth at which it starts.
// Shared memory holds two sets of tiles, from the given byte on: the next is read into registers before the present
// one is used, and staged after, so that a step needs one barrier and the arithmetic hides the wait for memory.
// It ends with a barrier, and so leaves shared memory free.
func (k *kernel) pipeline(feeds []*feed, firstByte int, start, end asm.Value, use func(depth asm.Value, tiles []staged)) {
	setBytes := 0
	for _, f := range feeds {
		setBytes += f.layout.bytes
	}
	shared := k.Shared(firstByte + 2*setBytes).Plus(firstByte)
	tilesAt := func(offset asm.Value) (tiles []staged) {
		at := shared.Index(offset, 1)
		for _, f := range feeds {
			tiles, at = append(tiles, staged{f.layout, at}), at.Plus(f.layout.bytes)
		}
		return tiles
	}
	set := k.Var(k.Int(setBytes))
	advance := func(depth asm.Value, meanwhile func()) {
		words := make([][][]asm.Value, len(feeds))
		for i, f := range feeds {
			words[i] = f.read(k, depth, end)
		}
		meanwhile()
		set.Set(set.Xor(setBytes))
		for i, tile := range tilesAt(set) {
			feeds[i].write(k, tile, words[i])
		}
		k.Barrier()
	}
	advance(start, func() {})
	step := feeds[0].tiling.depth
	k.For(start, end, step, func(depth asm.Value) {
		advance(depth.Add(step), func() { use(depth, tilesAt(set)) })
	})
}
