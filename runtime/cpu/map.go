package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A mapping applies a tile program to tensors seen as rows and columns.
type mapping struct {
	*tileProgram
	simd       *simd.Set
	tensors    []tensor // the program's operands, then the result
	rows       nest
	cols       int
	colStrides []int
	tileCols   int
	outWidth   int
}

func operandTypes(views []kernels.View) []dtype.Type {
	types := make([]dtype.Type, len(views))
	for i, v := range views {
		types[i] = v.DType
	}
	return types
}

// compileMap compiles a program that has no head, so that all its operands are given.
func (p *program) compileMap(operands []kernels.View, steps []ir.Instruction) *tileProgram {
	given := map[int]int{}
	for i := range operands {
		given[i] = i
	}
	return p.compileTiles(newChain(operandTypes(operands), steps), given)
}

func (p *program) prepareMap(s *kernels.Step) kernel {
	tiles := p.compileMap(s.Operands, s.Program)
	views := append(array.Pick(s.Operands, tiles.operands), s.Out)
	return func(b *binder) { b.addMap(tiles, b.resolveAll(views)) }
}

// copyProgram is the tile program that has nothing to do.
var copyProgram = &tileProgram{operands: []int{0}}

func (b *binder) addCopy(dst, src tensor) {
	if dst.Len() > 0 {
		b.addMap(copyProgram, []tensor{src, dst})
	}
}

func (b *binder) addFill(dst tensor, value elem.Scalar) {
	one := constantOf(value)
	b.addCopy(dst, tensor{one.Broadcast(dst.Dims), one.memory})
}

func constantOf(value elem.Scalar) tensor {
	one := array.FromScalar(value)
	return tensor{one, memory{home: kernels.Constant, constant: one.Data}}
}

// addMap adds a task that walks the result, the last of the tensors, in the order of its memory.
func (b *binder) addMap(p *tileProgram, tensors []tensor) {
	out := tensors[len(tensors)-1]
	m := b.newMapping(p, tensors, newNest(memoryOrder(out, array.Axes(len(out.Dims))), tensors...))
	m.cols, m.colStrides = m.rows.removeInner()
	const shortRun = 4
	if len(p.instructions) == 0 && m.cols <= shortRun && b.copyInTwoSteps(out, tensors[0]) {
		return
	}
	// Each turn of the outer loops costs as much as some hundred elements.
	if outer, rows := len(m.rows.dims)-2, m.rows.inner(); outer >= 0 && rows <= shortRun && m.rows.dims[outer] > rows && m.cols <= 128 {
		m.rows.moveInward(outer)
	}
	// An operand that is transposed is read in squares, so that whole cache lines of it are used.
	const squareCols = 32
	rowUnit := 1
	for i, stride := range m.colStrides {
		if loop := slices.Index(m.rows.strides[i], 1); stride > 1 && loop >= 0 && m.rows.dims[loop] > 1 {
			m.rows.moveInward(loop)
			m.tileCols, rowUnit = squareCols, tileElements/squareCols
			break
		}
	}
	cost := float64(out.Len()) * float64(len(tensors)+len(p.instructions)) / 4
	chunks := b.chunksFor(cost)
	rows := splitBy(m.rows.count(), rowUnit, m.rows.count()+rowUnit, chunks)
	cols := splitBy(m.cols, tileElements, m.cols+tileElements, ceilDiv(chunks, rows.parts))
	b.add(rows.parts*cols.parts, func(w *worker, chunk int) {
		firstRow, endRow := rows.part(chunk / cols.parts)
		firstCol, endCol := cols.part(chunk % cols.parts)
		m.run(w, firstRow, endRow, firstCol, endCol)
	})
}

// copyInTwoSteps serves a copy that repeats elements in short runs, and then repeats lines of those, as doubling an image
// does. It makes each line once, and reports whether the copy is of that kind.
func (b *binder) copyInTwoSteps(dst, src tensor) bool {
	last, once := len(src.Dims)-1, src
	if last < 0 || src.Strides[last] != 0 || !dst.IsDense() {
		return false
	}
	for axis, stride := range src.Strides[:last] {
		if stride == 0 && array.Count(src.Dims[axis+1:]) >= lineFloats {
			once.Array = once.Slice(axis, 0, 1, 1)
		}
	}
	if once.Len() == src.Len() {
		return false
	}
	lines := b.temporary(src.DType, once.Dims, last)
	b.addCopy(lines, once)
	b.addCopy(dst, tensor{lines.Broadcast(dst.Dims), lines.memory})
	return true
}

func (b *binder) newMapping(p *tileProgram, tensors []tensor, rows nest) *mapping {
	b.needs.tileSlots, b.needs.registers = max(b.needs.tileSlots, p.slots), max(b.needs.registers, len(p.widths), len(tensors))
	return &mapping{tileProgram: p, simd: b.simd, tensors: tensors, rows: rows, tileCols: p.elements(), outWidth: tensors[len(tensors)-1].DType.Size()}
}

// tileState is a thread's memory for running tile programs.
type tileState struct {
	slots     []byte
	registers [][]byte
	grids     []elem.Grid // each tensor from its current row on
	loaded    []tileSpot  // what each operand's slot holds, so that a broadcast one is not copied for every tile
}

type tileSpot struct{ offset, rows, cols int }

func (s *tileState) reserve(needs memoryNeeds) (err error) {
	if len(s.registers) < needs.registers {
		s.registers, s.grids = make([][]byte, needs.registers), make([]elem.Grid, needs.registers)
		s.loaded = make([]tileSpot, needs.registers)
	}
	if bytes := needs.tileSlots * slotStride; len(s.slots) < bytes {
		s.slots, err = array.Allocate(bytes)
	}
	return err
}

// slotStride is no multiple of 4 KiB, or all slots would compete for the same cache sets.
const slotStride = tileBytes + 5*array.CacheLine

func (s *tileState) slot(i, bytes int) []byte { return s.slots[i*slotStride:][:bytes] }

// run computes a block of the result.
func (m *mapping) run(w *worker, row, endRow, firstCol, endCol int) {
	const longRow = 96 // from here on it is cheaper to work on a row where it lies than to gather several
	clear(w.tiles.loaded[:len(m.tensors)])
	cols, maxRows := min(endCol-firstCol, m.tileCols), 1
	switch {
	case len(m.instructions) == 0:
		const most, squareRows = 4 * lookEvery, 32
		cols = min(endCol-firstCol, most/min(endRow-row, squareRows))
		maxRows = most / cols
	case endCol-firstCol > cols && m.needsNoTiles():
		cols = min(endCol-firstCol, lookEvery)
	case cols < longRow || m.isGapless(cols):
		maxRows = m.elements() / cols
	}
	for i := range m.tensors {
		g := &w.tiles.grids[i]
		g.Data, g.Row, g.Col = w.bytes(&m.tensors[i].memory), m.rows.step(i), m.colStrides[i]
	}
	for row < endRow {
		run := m.rows.runFrom(row, endRow)
		for i := range m.tensors {
			w.tiles.grids[i].Offset = m.rows.at(i, row)
		}
		for done := 0; done < run; done += maxRows {
			for col := firstCol; col < endCol; col += cols {
				if !m.tile(w, done, col, min(maxRows, run-done), min(cols, endCol-col)) {
					return
				}
			}
		}
		row += run
	}
}

// needsNoTiles reports whether one loop goes straight from the operands to the result.
func (m *mapping) needsNoTiles() bool {
	return len(m.instructions) == 1 && len(m.literals) == 0 && slices.Min(m.colStrides) == 1 && slices.Max(m.colStrides) == 1
}

// isGapless reports whether several rows can be taken together with no copy, other than of rows that are all alike.
func (m *mapping) isGapless(cols int) bool {
	for i := range m.tensors {
		if step := m.rows.step(i); step != 0 && (step != cols || m.colStrides[i] != 1) {
			return false
		}
	}
	return true
}

// gridAt returns a grid that starts at an element of another.
func gridAt(g *elem.Grid, row, col int) elem.Grid {
	return elem.Grid{Data: g.Data, Offset: g.Offset + row*g.Row + col*g.Col, Row: g.Row, Col: g.Col}
}

// inPlace returns the memory of a tile, if that is all in one piece.
func inPlace(g *elem.Grid, width, row, col, rows, cols int) []byte {
	if (g.Col == 1 || cols == 1) && (g.Row == cols || rows == 1) {
		return g.Data[(g.Offset+row*g.Row+col*g.Col)*width:][:rows*cols*width]
	}
	return nil
}

// tile computes one tile, and reports whether it could.
func (m *mapping) tile(w *worker, row, col, rows, cols int) bool {
	last, n, registers := len(m.operands), rows*cols, w.tiles.registers
	w.spend(n * max(1, len(m.instructions)))
	out, outWidth := &w.tiles.grids[last], m.outWidth
	if len(m.instructions) == 0 {
		m.simd.CopyGrid(outWidth, gridAt(out, row, col), gridAt(&w.tiles.grids[0], row, col), rows, cols)
		return true
	}
	for i := range m.operands {
		g, width := &w.tiles.grids[i], m.widths[i]
		if registers[i] = inPlace(g, width, row, col, rows, cols); registers[i] == nil {
			registers[i] = w.tiles.slot(i, n*width)
			if spot := (tileSpot{g.Offset + row*g.Row + col*g.Col, rows, cols}); w.tiles.loaded[i] != spot {
				m.simd.CopyGrid(width, elem.Grid{Data: registers[i], Row: cols, Col: 1}, gridAt(g, row, col), rows, cols)
				w.tiles.loaded[i] = spot
			}
		}
	}
	for _, literal := range m.literals {
		registers[literal.register] = literal.tile[:n*m.widths[literal.register]]
	}
	direct := inPlace(out, outWidth, row, col, rows, cols)
	var result []byte
	for i := range m.instructions {
		in := &m.instructions[i]
		var b, c []byte
		if len(in.args) > 1 {
			if b = registers[in.args[1]]; len(in.args) > 2 {
				c = registers[in.args[2]]
			}
		}
		if in.divisor != 0 {
			if err := elem.CheckDivisor(in.divisor, b); err != nil {
				w.fail(backend.Fault(err))
				return false
			}
		}
		if result = direct; result == nil || i < len(m.instructions)-1 {
			result = w.tiles.slot(in.slot, n*m.widths[in.result])
		}
		in.loop(result, registers[in.args[0]], b, c)
		registers[in.result] = result
	}
	if direct == nil {
		m.simd.CopyGrid(outWidth, gridAt(out, row, col), elem.Grid{Data: result, Row: cols, Col: 1}, rows, cols)
	}
	return true
}
