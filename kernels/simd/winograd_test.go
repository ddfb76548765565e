package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/internal/core/elem"
)

// square returns a tile of which a random rectangle exists, and that alone is in memory.
func (f *fence) square(side, channels int) *WinogradTile {
	t := &WinogradTile{Top: f.random.IntN(3), Left: f.random.IntN(3), Channels: channels, PixelStride: channels + 1, PointStride: channels}
	t.Bottom, t.Right = t.Top+1+f.random.IntN(side-t.Top), t.Left+1+f.random.IntN(side-t.Left)
	t.RowStride = side*t.PixelStride + 3
	t.Offset = -t.pixel(t.Top, t.Left)
	t.Image, t.Points = f.floats(t.pixel(t.Bottom-1, t.Right-1)+channels), f.floats(WinogradPoints*channels)
	return t
}

func (t *WinogradTile) has(row, column int) bool {
	return row >= t.Top && row < t.Bottom && column >= t.Left && column < t.Right
}

// The three transforms together must make a depthwise convolution.
func TestWinograd(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for round := range 500 {
			f.reset(placements()[round%len(placements())])
			channels := WinogradChannels * (1 + round%4)
			in, out := f.square(WinogradPatch, channels), f.square(WinogradOutput, channels)
			filters, points := f.floats(9*channels), f.floats(WinogradPatch*channels)
			finish := f.finish(channels, len(out.Image))
			finish.Bias = elem.Bytes(f.floats(channels))

			want := slices.Clone(out.Image)
			for i := range WinogradOutput * WinogradOutput * channels {
				row, column, c := i/channels/WinogradOutput, i/channels%WinogradOutput, i%channels
				var sum float32
				for tap := range 9 {
					if in.has(row+tap/3, column+tap%3) {
						sum += in.Image[in.pixel(row+tap/3, column+tap%3)+c] * filters[tap*channels+c]
					}
				}
				if at := out.pixel(row, column) + c; out.has(row, column) {
					want[at] = finish.apply(sum, c, at)
				}
			}

			s.WinogradInput(in, make([]float32, channels))
			for column := range WinogradPatch {
				s.WinogradFilter(points, filters, column, channels, channels)
				for i, weight := range points {
					out.Points[column*len(points)+i] = weight * in.Points[column*len(points)+i]
				}
			}
			s.WinogradOutput(out, &finish)
			expectClose(t, round, out.Image, want, 1e-5)
		}
	})
}

func TestWinogradPeaks(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for round := range 500 {
			f.reset(placements()[round%len(placements())])
			channels := WinogradChannels * (1 + round%5)
			in, gains := f.square(WinogradPatch, channels), f.floats(channels)
			for c, gain := range gains {
				gains[c] = gain * gain
			}
			in.Image[f.random.IntN(len(in.Image))] = hardValues[round%len(hardValues)]
			// peak is -1 for a square in which nothing exists.
			peak := func(top, left, side int) float32 {
				largest := float32(-1)
				for i := range side * side * channels {
					if row, column, c := top+i/channels/side, left+i/channels%side, i%channels; in.has(row, column) {
						largest = max(largest, float32(math.Abs(float64(in.Image[in.pixel(row, column)+c])))*gains[c])
					}
				}
				return largest
			}
			got, twin := s.WinogradInput(in, gains), Portable.WinogradInput(in, gains)
			reached, largest := got.Range()
			wantReached, _ := twin.Range()
			expectClose(t, round, []float32{reached, largest}, []float32{wantReached, peak(0, 0, WinogradPatch)}, 0)
			for i := range WinogradOutput * WinogradOutput {
				if own := peak(i/WinogradOutput, i%WinogradOutput, 3); own >= 0 && own < reached {
					t.Fatalf("round %d: window %d has only %v, not %v", round, i, own, reached)
				}
			}
		}
	})
}
