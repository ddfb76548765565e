package simd

import (
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
)

// CodeCols is the columns in a panel of packed codes, and in one of the float32 product.
const CodeCols = 16

// A PanelRow has a number for each column of a panel.
type PanelRow = [CodeCols]float32

const panelRowBytes = 4 * CodeCols

// Blocks is a stretch in depth of a panel of weights, each of which is (number - zero) * scale. A byte holds codes of
// one column, so each row of bytes stands for a row of weights for each of those.
type Blocks struct {
	Codes         [][CodeCols]byte // the same number of rows for each block
	Scales, Zeros []PanelRow       // for each block; or one row of zeros for all
}

type decodeKernels struct{ unpack, rowTimes func(*decodeArgs) }

// A Decoder reads the weights in blocks of one coding.
type Decoder struct {
	coding elem.Coding
	decodeKernels
}

// Decoding is the memory that a Decoder works with.
type Decoding struct{ args decodeArgs }

// Decoder returns the one for a coding.
func (s *Set) Decoder(c elem.Coding) Decoder { return Decoder{c, s.decoders[c]} }

// Unpack stores the weights.
func (d *Decoder) Unpack(work *Decoding, dst []PanelRow, from *Blocks) {
	perByte := d.coding.PerByte()
	if dst = dst[:len(from.Codes)*perByte]; d.unpack != nil {
		work.args.out = &dst[0][0]
		from.describe(&work.args, 0)
		d.unpack(&work.args)
		return
	}
	table, depth := d.coding.Table(), len(dst)/len(from.Scales)
	for i := range dst {
		out, numbers := &dst[i], table[i%perByte:]
		zeros, scales := &from.Zeros[min(i/depth, len(from.Zeros)-1)], &from.Scales[i/depth]
		for col, code := range &from.Codes[i/perByte] {
			out[col] = (numbers[int(code)*perByte] - zeros[col]) * scales[col]
		}
	}
}

// MultipliesRows reports whether AddRowTimes can be used.
func (d *Decoder) MultipliesRows() bool { return d.rowTimes != nil }

// AddRowTimes adds the products of a row with like stretches of two panels to their sums. It takes the steps that the
// float32 product would on the unpacked weights, and so gives the same bits.
func (d *Decoder) AddRowTimes(work *Decoding, sums *[2]PanelRow, row []float32, panels *[2]Blocks) {
	left, right := &panels[0], &panels[1]
	if len(left.Codes) != len(right.Codes) || len(left.Scales) != len(right.Scales) || len(left.Zeros) != len(right.Zeros) ||
		len(row) < len(left.Codes)*d.coding.PerByte() {
		panic(outside)
	}
	work.args.out, work.args.row = &sums[0][0], &row[0]
	left.describe(&work.args, 0)
	right.describe(&work.args, 1)
	d.rowTimes(&work.args)
}

func (b *Blocks) describe(args *decodeArgs, panel int) {
	args.blocks, args.bytesInBlock = len(b.Scales), int(uint32(len(b.Codes))/uint32(len(b.Scales)))
	if args.bytesInBlock == 0 {
		panic(outside)
	}
	args.codes[panel], args.scales[panel] = unsafe.Pointer(&b.Codes[0]), unsafe.Pointer(&b.Scales[0])
	if args.zeros[panel], args.zeroStep = unsafe.Pointer(&b.Zeros[0]), 0; len(b.Zeros) > 1 {
		_, args.zeroStep = b.Zeros[args.blocks-1], panelRowBytes
	}
}
