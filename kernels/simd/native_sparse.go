//go:build amd64 || arm64

package simd

import "unsafe"

func (a *assembly) sparseProduct(p *SparseProduct) bool {
	const (
		lookAhead = 16      // nonzeros; the rows of x are far apart, and the wait for them is most of the time
		mostTerms = 1 << 18 // in one call, since assembly cannot be pre-empted
	)
	if p.Width < 1 || p.Height < 0 {
		panic("simd: a bad size in a sparse product")
	}
	args := &p.args
	*args = sparseArgs{x: within(p.X, 0, times(p.Height, p.Width)), height: p.Height, width: p.Width}
	within(p.Out, 0, times(len(p.Pointers)-1, p.Width))
	nonzeros, outs, longest := floats(p.Nonzeros)[:len(p.Columns)], floats(p.Out), max(1, mostTerms/p.Width)
	for i := range len(p.Pointers) - 1 {
		start, end, ok := p.row(i)
		if !ok {
			return false
		}
		out := outs[i*p.Width:][:p.Width]
		if start == end {
			clear(out)
		}
		args.out, args.accumulate = unsafe.Pointer(&out[0]), false
		for ; start < end; start += args.count {
			args.count = min(end-start, longest)
			p.spend(args.count)
			args.columns, args.nonzeros = &p.Columns[start], &nonzeros[start]
			args.ahead = &p.Columns[min(start+lookAhead, len(p.Columns)-args.count)]
			if a.sumScaledRows(args); args.refused {
				return false
			}
			args.accumulate = true
		}
	}
	return true
}
