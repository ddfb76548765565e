//go:build amd64 || arm64

package simd

import (
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels/simd/internal/winograd"
)

func (a *assembly) transformInput(t *WinogradTile, gains []float32) WinogradPeaks {
	args := t.check(WinogradPatch)
	args.gains = within(elem.Bytes(gains), 0, t.Channels)
	for i := range args.witnesses {
		args.witnesses[i] = 4 * t.witness(i)
	}
	a.fitting(t.Channels).winogradInput(args)
	return args.peaks
}

func (a *assembly) transformOutput(t *WinogradTile, finish *Finish) {
	args := t.check(WinogradOutput)
	args.bias, args.residual = within(finish.Bias, 0, t.Channels), nil
	if finish.Residual != nil {
		args.residual = t.within(finish.Residual)
	}
	args.lo, args.hi = finish.bounds()
	a.fitting(t.Channels).winogradOutput(args)
}

// check fills in the arguments that both transforms have.
func (t *WinogradTile) check(side int) *winogradArgs {
	if min(t.Top, t.Left) < 0 || t.Bottom <= t.Top || t.Right <= t.Left || max(t.Bottom, t.Right) > side ||
		near(t.Channels) <= 0 || t.Channels%WinogradChannels != 0 {
		panic("simd: a bad size in a tile")
	}
	const firstColumn = 0b000001_000001_000001_000001_000001_000001
	args, rows := &t.args, uint64(1)<<(WinogradPatch*t.Bottom)-1<<(WinogradPatch*t.Top)
	args.image = t.within(elem.Bytes(t.Image))
	args.points = within(elem.Bytes(t.Points), 0, times(WinogradPoints-1, t.PointStride)+t.Channels)
	args.offset, args.rowBytes, args.pixelBytes = 4*t.Offset, 4*t.RowStride, 4*t.PixelStride
	args.pointBytes, args.channelBytes = 4*t.PointStride, 4*t.Channels
	args.present = rows & (firstColumn * (1<<t.Right - 1<<t.Left))
	return args
}

func (t *WinogradTile) within(image []byte) unsafe.Pointer {
	last := near(t.Offset) + times(t.Bottom-1, t.RowStride) + times(t.Right-1, t.PixelStride)
	return within(image, t.pixel(t.Top, t.Left), last+t.Channels)
}

func (a *assembly) transformFilter(dst, filters []float32, column, n, pointStride int) {
	if near(n) <= 0 || n%WinogradChannels != 0 {
		panic("simd: a bad size in a filter")
	}
	_, _ = filters[times(9, n)-1], dst[times(WinogradPatch-1, pointStride)+n-1]
	if n&(a.unit-1) != 0 {
		a = a.narrower
	}
	switch column {
	case 0:
		a.filterRow(&dst[0], &filters[0], 4*n, 4*pointStride, n, 0)
	case WinogradPatch - 1:
		a.filterRow(&dst[0], &filters[2*n], 4*n, 4*pointStride, n, 0)
	default:
		a.filterMix(&dst[0], &filters[0], 4*n, 4*pointStride, n, winograd.Filter[column][1])
	}
}
