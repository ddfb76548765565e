package simd

import (
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
)

// Winograd's F(2x2, 3x3) is exact on integers, and its transforms of bytes fit 16 bits. It takes 16 products for 36, which
// pays wherever the processor cannot add products of bytes in one instruction.
const (
	BytePoints = 16
	// ByteWinogradChannels must divide the channels on either side.
	ByteWinogradChannels = 32
)

// ByteTiles is a run of tiles along a line, each of which makes 2x2 pixels from 4x4. Strides count elements.
type ByteTiles struct {
	Image                   []byte // bytes for the input, and int32s for the output
	LineStride, PixelStride int
	// Points has, for each point, the channels of one tile after another: int16s for the input, and int32s for the output.
	Points          []byte
	PointStride     int
	Tiles, Channels int
	Offsets         []int32 // which the output adds to each channel

	args byteTileArgs
}

// HasByteWinograd reports whether the two transforms can be used.
func (s *Set) HasByteWinograd() bool { return s.byteWinograd.input != nil }

type byteWinogradKernels struct {
	input, output func(*byteTileArgs)
	vectorBytes   int
}

// ByteWinogradInput stores the points of the pixels.
func (s *Set) ByteWinogradInput(t *ByteTiles) {
	s.byteWinograd.input(t.describe(4, 1, 2, s.byteWinograd.vectorBytes))
}

// ByteWinogradOutput stores the sums for the pixels, each of which must be within 2^29 of 0 before its offset.
func (s *Set) ByteWinogradOutput(t *ByteTiles) {
	args := t.describe(2, 4, 4, s.byteWinograd.vectorBytes)
	args.offsets = within(elem.Bytes(t.Offsets), 0, t.Channels)
	s.byteWinograd.output(args)
}

func (t *ByteTiles) describe(side, pixelWidth, pointWidth, vectorBytes int) *byteTileArgs {
	_ = t.Image[(times(side-1, t.LineStride)+times(2*(t.Tiles-1)+side-1, t.PixelStride)+t.Channels)*pixelWidth-1]
	_ = t.Points[(times(BytePoints-1, t.PointStride)+times(t.Tiles, t.Channels))*pointWidth-1]
	if t.Tiles < 1 || t.Channels < 1 || t.Channels%ByteWinogradChannels != 0 {
		panic(outside)
	}
	t.args = byteTileArgs{
		image: unsafe.Pointer(&t.Image[0]), points: unsafe.Pointer(&t.Points[0]), tiles: t.Tiles, vectors: t.Channels * pointWidth / vectorBytes,
		lineBytes: t.LineStride * pixelWidth, pixelBytes: t.PixelStride * pixelWidth, pointBytes: t.PointStride * pointWidth,
	}
	return &t.args
}

// ByteWinogradFilter returns the points of a filter, times 4.
func ByteWinogradFilter(taps *[9]int16) (points [BytePoints]int16) {
	spread := func(a, b, c int16) [4]int16 { return [4]int16{2 * a, a + b + c, a - b + c, 2 * c} }
	top, middle, bottom := spread(taps[0], taps[1], taps[2]), spread(taps[3], taps[4], taps[5]), spread(taps[6], taps[7], taps[8])
	for x := range 4 {
		for y, point := range spread(top[x], middle[x], bottom[x]) {
			points[4*y+x] = point
		}
	}
	return points
}
