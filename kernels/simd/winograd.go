package simd

import "github.com/kn/kn/kernels/simd/internal/winograd"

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
}

// WinogradInput transforms a patch of the image into points.
func (s *Set) WinogradInput(t *WinogradTile) { s.winogradInput(t) }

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

func dot6(a, b *[WinogradPatch]float32) float32 {
	return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3] + a[4]*b[4] + a[5]*b[5]
}

func portableWinogradInput(t *WinogradTile) {
	for c := range t.Channels {
		var columns [WinogradPatch][WinogradPatch]float32
		for row := t.Top; row < t.Bottom; row++ {
			var line [WinogradPatch]float32
			for column := t.Left; column < t.Right; column++ {
				line[column] = t.Image[t.pixel(row, column)+c]
			}
			for column := range columns {
				columns[column][row] = dot6(&winograd.Input[column], &line)
			}
		}
		for point := range WinogradPoints {
			t.Points[point*t.PointStride+c] = dot6(&winograd.Input[point%WinogradPatch], &columns[point/WinogradPatch])
		}
	}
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
