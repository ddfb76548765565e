package ptx

import (
	"fmt"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/kernels/ptx/asm"
	"github.com/kn/kn/kernels/ptx/calc"
)

// In a plain core, each thread has a square of this side in each band of rows and of columns.
const (
	square        = 4
	threadsAcross = band / square
)

// plainCore multiplies with ordinary instructions. The threads that share a row are half a warp.
// Its patches are in the order of their rows.
func (k *kernel) plainCore(t tiling) core {
	sumType := calc.Held(t.staged)
	down, across := k.Thread().DivMod(threadsAcross)
	c := core{row: down.Mul(square), column: across.Mul(square), warpRow: down.And(-2).Mul(square)}
	for i := range t.rows / threadsAcross {
		for column := 0; column < t.columns; column += band {
			c.patches = append(c.patches, patch{i/square*band + i%square, column, k.vars(square, k.Const(sumType, 0))})
		}
	}
	c.multiply = func(a, b staged) {
		a, b = a.from(c.row, k.Int(0)), b.from(c.column, k.Int(0))
		for depth := range t.depth {
			read := func(tile staged, lines int) (squares [][]asm.Value) {
				for line := 0; line < lines; line += band {
					squares = append(squares, tile.at(line, depth).LoadVector(sumType, square))
				}
				return squares
			}
			left, right := read(a, t.rows), read(b, t.columns)
			for _, p := range c.patches {
				for i, sum := range p.sums {
					sum.Accumulate(left[p.row/band][p.row%band], right[p.column/band][i])
				}
			}
		}
	}
	return c
}

// tensorCore multiplies with mma.sync, whose sums are 16 rows by 8 columns. The eight warps are two down and four
// across, and each has 32 rows of every band. A lane holds two columns in each of two rows, 8 apart.
func (k *kernel) tensorCore(t tiling) core {
	warp, lane := k.Thread().DivMod(asm.WarpSize)
	warpDown, warpAcross := warp.DivMod(4)
	group, inGroup := lane.DivMod(4)
	warpColumns := t.columns / 4
	firstRow, firstColumn := warpDown.Mul(32), warpAcross.Mul(warpColumns)
	c := core{row: firstRow.Add(group), column: inGroup.MulAdd(2, firstColumn), warpRow: firstRow}

	var rows []int
	sums := map[[2]int]asm.Vector{}
	for i := range t.rows / 32 {
		row := i/2*band + i%2*16
		rows = append(rows, row)
		for column := 0; column < warpColumns; column += 8 {
			four := k.vars(4, k.Const(asm.F32, 0))
			sums[[2]int{row, column}] = four
			c.patches = append(c.patches, patch{row, column, four[:2]}, patch{row + 8, column, four[2:]})
		}
	}

	step, operands := 16, t.staged.String()
	if t.staged == dtype.F32 {
		step, operands = 8, "tf32"
	}
	opcode := fmt.Sprintf("mma.sync.aligned.m16n8k%d.row.col.f32.%s.%[2]s.f32", step, operands)
	c.multiply = func(a, b staged) {
		left, right := k.fragments(a, firstRow, lane, 1, 2), k.fragments(b, firstColumn, lane, 2, 1)
		for depth := 0; depth < t.depth; depth += step {
			var eights []asm.Vector
			for column := 0; column < warpColumns; column += 16 {
				f := right(column, depth)
				eights = append(eights, f[:2], f[2:])
			}
			for _, row := range rows {
				f := left(row, depth)
				for i, eight := range eights {
					sum := sums[[2]int{row, 8 * i}]
					k.Emit(opcode, sum, f, eight, sum)
				}
			}
		}
	}
	return c
}

// fragments returns a reader of 16 lines of a tile, as deep as one mma. Each of its four registers has 8 lines and half
// the depth; lineBit and depthBit are the bits of a register's position that say which. With 1 and 2 they are the left
// operand of one mma, and with 2 and 1 the right operands of two.
func (k *kernel) fragments(tile staged, firstLine, lane asm.Value, lineBit, depthBit int) func(line, depth int) asm.Vector {
	if tile.dtype == dtype.F32 {
		group, inGroup := lane.DivMod(4)
		tile = tile.from(firstLine.Add(group), inGroup)
		return func(line, depth int) (f asm.Vector) {
			for i := range 4 {
				f = append(f, tile.at(line+i/lineBit%2*8, depth+i/depthBit%2*4).Load(asm.U32))
			}
			return f
		}
	}
	// For ldmatrix, each group of 8 lanes gives the addresses of the rows, as they lie, of one 8 by 8 matrix.
	matrix, matrixRow := lane.DivMod(8)
	line, depth, transpose := matrix.And(lineBit).MulAdd(8/lineBit, firstLine), matrix.And(depthBit).Mul(8/depthBit), ""
	if tile.depthStride == 1 {
		line = line.Add(matrixRow)
	} else {
		depth, transpose = depth.Add(matrixRow), ".trans"
	}
	tile = tile.from(line, depth)
	return func(line, depth int) asm.Vector {
		f := asm.Vector{k.Reg(asm.U32), k.Reg(asm.U32), k.Reg(asm.U32), k.Reg(asm.U32)}
		k.Emit("ldmatrix.sync.aligned.m8n8.x4"+transpose+".shared.b16", f, tile.at(line, depth))
		return f
	}
}
