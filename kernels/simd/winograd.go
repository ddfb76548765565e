package simd

import (
	"math"

	"github.com/kn/kn/kernels/simd/internal/winograd"
)

// Winograd's F(4x4, 3x3) makes a 4x4 tile of a 3x3 convolution from 36 products for each pair of channels, not 144.
// The 6x6 patch of input and the filter are each transformed to 36 points, numbered 6*column + row.
const (
	WinogradPatch  = 6
	WinogradOutput = 4
	WinogradPoints = WinogradPatch * WinogradPatch
	// WinogradChannels divides the channels of every call.
	WinogradChannels = 8
)

// A WinogradTile is a square of pixels in a channels-last image, and its points.
type WinogradTile struct {
	Image []float32
	// Offset is that of the top left pixel, which need not exist. The strides are positive.
	Offset, RowStride, PixelStride int
	// The rows and columns of the square that exist, at least one of each. Input beyond them is zero.
	Top, Bottom, Left, Right int
	Channels                 int

	Points      []float32 // [point][channel]
	PointStride int

	args winogradArgs
}

// WinogradPeaks has the largest magnitudes in some channels: of four pixels, one of which is in every window of a
// patch that holds any pixel, and then of the whole patch. They are bits, by which a NaN is the highest.
type WinogradPeaks [winograd.Witnesses + 1]uint32

// Include takes in the peaks of further channels.
func (p *WinogradPeaks) Include(more WinogradPeaks) {
	for i, peak := range more {
		p[i] = max(p[i], peak)
	}
}

// Range returns a magnitude that every window reaches, and the largest in the patch, which is NaN if it holds one.
func (p *WinogradPeaks) Range() (reached, largest float32) {
	return math.Float32frombits(min(p[0], p[1], p[2], p[3])), math.Float32frombits(p[winograd.Witnesses])
}

// WinogradInput transforms a patch of the image into points. For its peaks, each channel is multiplied by its gain,
// which must not be negative.
func (s *Set) WinogradInput(t *WinogradTile, gains []float32) WinogradPeaks {
	return s.winogradInput(t, gains)
}

// WinogradOutput transforms points into a tile of the image. finish must have a bias, and its residual is indexed
// as the image is.
func (s *Set) WinogradOutput(t *WinogradTile, finish *Finish) { s.winogradOutput(t, finish) }

// WinogradFilter transforms filters [3][3][n] into the points of one column, [row][n] with the given stride.
func (s *Set) WinogradFilter(dst, filters []float32, column, n, pointStride int) {
	s.winogradFilter(dst, filters, column, n, pointStride)
}

func (t *WinogradTile) pixel(row, column int) int {
	return t.Offset + row*t.RowStride + column*t.PixelStride
}

// witness returns one of the four pixels in the middle of a patch, or if that does not exist the nearest that does.
func (t *WinogradTile) witness(i int) int {
	const middle = WinogradPatch/2 - 1
	return t.pixel(max(t.Top, min(middle+i/2, t.Bottom-1)), max(t.Left, min(middle+i%2, t.Right-1)))
}

func magnitude(x float32) uint32 { return math.Float32bits(x) &^ (1 << 31) }

func dot6(a, b *[WinogradPatch]float32) float32 {
	return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3] + a[4]*b[4] + a[5]*b[5]
}

func portableWinogradInput(t *WinogradTile, gains []float32) (peaks WinogradPeaks) {
	for c, gain := range gains[:t.Channels] {
		for i := range winograd.Witnesses {
			peaks[i] = max(peaks[i], magnitude(t.Image[t.witness(i)+c]*gain))
		}
		var columns [WinogradPatch][WinogradPatch]float32
		for row := t.Top; row < t.Bottom; row++ {
			var line [WinogradPatch]float32
			for column := t.Left; column < t.Right; column++ {
				line[column] = t.Image[t.pixel(row, column)+c]
				peaks[winograd.Witnesses] = max(peaks[winograd.Witnesses], magnitude(line[column]*gain))
			}
			for column := range columns {
				columns[column][row] = dot6(&winograd.Input[column], &line)
			}
		}
		for point := range WinogradPoints {
			t.Points[point*t.PointStride+c] = dot6(&winograd.Input[point%WinogradPatch], &columns[point/WinogradPatch])
		}
	}
	return peaks
}

func portableWinogradOutput(t *WinogradTile, finish *Finish) {
	for c := range t.Channels {
		var rows [WinogradOutput][WinogradPatch]float32
		for column := range WinogradPatch {
			var line [WinogradPatch]float32
			for row := range line {
				line[row] = t.Points[(column*WinogradPatch+row)*t.PointStride+c]
			}
			for row := range rows {
				rows[row][column] = dot6(&winograd.Output[row], &line)
			}
		}
		for row := t.Top; row < t.Bottom; row++ {
			for column := t.Left; column < t.Right; column++ {
				at := t.pixel(row, column) + c
				t.Image[at] = finish.apply(dot6(&winograd.Output[column], &rows[row]), c, at)
			}
		}
	}
}

func portableWinogradFilter(dst, filters []float32, column, n, pointStride int) {
	across := winograd.Filter[column]
	for i := range n {
		var g [3]float32
		for row := range g {
			taps := filters[3*row*n+i:]
			g[row] = across[0]*taps[0] + across[1]*taps[n] + across[2]*taps[2*n]
		}
		for row, down := range &winograd.Filter {
			dst[row*pointStride+i] = down[0]*g[0] + down[1]*g[1] + down[2]*g[2]
		}
	}
}
