package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// draw returns a number from lo to hi. With ends, it is one of those two.
func (f *fence) draw(lo, hi int, ends bool) int {
	if ends {
		return lo + f.random.IntN(2)*(hi-lo)
	}
	return lo + f.random.IntN(hi-lo+1)
}

func (f *fence) randomBytes(n int, ends bool) []byte {
	x := f.bytes(n, 1)
	for i := range x {
		x[i] = byte(f.draw(0, 255, ends))
	}
	return x
}

func TestByteProductsAreExact(t *testing.T) {
	ranges := [][2]int{{-64, 64}, {-128, 127}, {-255, 255}, {127, 127}, {-128, -128}, {-20, 20}, {0, 255}}
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, p := range s.ByteProducts() {
			for trial := range 8 * len(ranges) {
				f.reset(placements()[trial%3])
				checkByteProduct(t, p, f, 1+trial%13, ranges[trial%len(ranges)], trial%2 == 0)
			}
		}
	})
}

func checkByteProduct(t *testing.T, p *ByteProduct, f *fence, rows int, limits [2]int, ends bool) {
	g, width := &ByteGemm{Steps: make([]int, 1+f.random.IntN(5), 64)}, 1
	if p.Widens {
		width = 2
	}
	for i := range g.Steps {
		g.Steps[i] = width * f.random.IntN(30)
	}
	for range rows {
		g.Rows = append(g.Rows, width*f.random.IntN(40))
	}
	g.A = f.randomBytes(slices.Max(g.Rows)+slices.Max(g.Steps)+width*p.Step, ends)
	for i := 1; i < len(g.A) && p.Widens; i += 2 {
		g.A[i] = 0
	}
	want := make([][]int32, rows)
	for _, cols := range []int{p.Cols, p.Lanes * (1 + f.random.IntN(p.Cols/p.Lanes))} {
		weights := make([]int16, len(g.Steps)*p.Step*cols)
		for i := range weights {
			weights[i] = int16(f.draw(limits[0], limits[1], ends))
		}
		for range cols {
			g.Offsets = append(g.Offsets, f.random.Int32())
		}
		for row, start := range g.Rows {
			sums := slices.Clone(g.Offsets[len(g.Offsets)-cols:])
			for i, weight := range weights {
				k := i / cols
				sums[i%cols] += int32(weight) * (int32(g.A[start+g.Steps[k/p.Step]+k%p.Step*width]) - int32(p.Centre))
			}
			want[row] = append(want[row], sums...)
		}
		panel := p.Pack(nil, weights, cols)
		panel.Weights = append(f.bytes(len(panel.Weights), 1)[:0], panel.Weights...)
		g.Panels = append(g.Panels, panel)
	}
	g.Stride = len(want[0]) + rows%3
	g.Sums = elem.As[int32](f.bytes((rows-1)*g.Stride+len(want[0]), 4))
	p.Multiply(g)
	for row, sums := range want {
		if got := g.Sums[row*g.Stride:][:len(sums)]; !slices.Equal(got, sums) {
			t.Fatalf("weights in %v, row %d of %d: got %v, want %v", limits, row, rows, got, sums)
		}
	}
	g.A = g.A[:len(g.A)-1]
	expectPanic(t, "a short A", func() { p.Multiply(g) })
}

func TestRescaleHasTheSameBitsEverywhere(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for cols := 1; cols <= 42; cols++ {
			for _, result := range []dtype.Type{dtype.I32, dtype.F32, dtype.U8} {
				f.reset(placements()[cols%3])
				rows := 1 + cols%4
				r := &Rescale{
					Sums: f.bytes((rows-1)*(cols+1)+cols, 4), AreFloats: f.random.IntN(2) == 0, SumStride: cols + 1,
					Out: f.bytes((rows-1)*(cols+2)+cols, result.Size()), Result: result, OutStride: cols + 2, Rows: rows, Cols: cols,
					Scales: f.floats(cols), Biases: f.floats(cols),
					Lo: uint8(cols % 3 * 20), Hi: uint8(255 - cols%2*30), Zero: uint8(f.random.IntN(256)),
				}
				for col := range cols {
					if col%3 == 0 { // ties
						r.Scales[col], r.Biases[col] = 0.5, 0
					} else if col%7 == 0 {
						r.Scales[col] *= 1e12
					}
				}
				for i := range floats(r.Sums) {
					if elem.As[int32](r.Sums)[i] = int32(f.draw(-400, 400, false)); r.AreFloats {
						floats(r.Sums)[i] = float32(elem.As[int32](r.Sums)[i])
					}
				}
				twin := *r
				twin.Out = slices.Clone(r.Out)
				s.Rescale(r)
				if Portable.Rescale(&twin); !slices.Equal(r.Out, twin.Out) {
					t.Fatalf("%d columns to %v: got %v, want %v", cols, result, r.Out, twin.Out)
				}
			}
		}
	})
}

func TestRescaleRoundsTiesToEvenBeforeAddingTheZero(t *testing.T) {
	r := &Rescale{
		Sums: elem.Bytes([]int32{1, 3, -1, 999}), Out: make([]byte, 4), Result: dtype.U8, Rows: 4, Cols: 1, SumStride: 1, OutStride: 1,
		Scales: []float32{0.5}, Biases: []float32{0}, Hi: 200, Zero: 7,
	}
	if Portable.Rescale(r); !slices.Equal(r.Out, []byte{7, 9, 7, 200}) {
		t.Errorf("got %v", r.Out)
	}
}

func TestRound(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, n := range []int{1, 31, 32, 33, 64, 100} {
			for _, factor := range []float32{1, 0, 1e-40, 1e38} {
				f.reset(placements()[n%3])
				x := f.floats(n)
				s.Scale(x, x, factor)
				got, want := make([]Unit, 2*((n-1)/UnitDepth)+1), make([]Unit, 2*((n-1)/UnitDepth)+1)
				s.Round(new(BlockGemm), got, 2, x)
				if Portable.Round(new(BlockGemm), want, 2, x); !slices.Equal(got, want) {
					t.Fatalf("%v: got %v, want %v", x, got, want)
				}
				for i, v := range x {
					if u := got[i/UnitDepth*2]; math.Abs(float64(float32(u.codes[i%UnitDepth])*u.scale-v)) > 0.501*float64(u.scale) {
						t.Fatalf("%v became %v", v, u)
					}
				}
			}
		}
		for _, odd := range []float32{nan, inf, -inf} {
			var unit [1]Unit
			if s.Round(new(BlockGemm), unit[:], 1, []float32{1, odd, 2}); unit[0].scale == unit[0].scale {
				t.Errorf("with %v, the scale is %v", odd, unit[0].scale)
			}
		}
	})
}

func panelRows(x []float32) []PanelRow { return elem.As[PanelRow](elem.Bytes(x)) }

func TestBlockProducts(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for trial := range 32 {
			f.reset(placements()[trial%3])
			coding, blocks, ends := []elem.Coding{elem.Uint4, elem.Uint8}[trial%2], 1+trial%3, trial >= 16
			g := &BlockGemm{Rows: s.TileRows(1 << (trial / 2 % 4)), Bits: coding.Bits(), Panels: 1 + trial%11%2, Blocks: blocks, UnitsInBlock: 1 + trial%5%2}
			depth, cols := blocks*g.UnitsInBlock*UnitDepth, g.Panels*CodeCols
			g.OutStride, g.ZeroStride = cols+1, (blocks+1)*(trial%7%2)
			g.Scales, g.Zeros = panelRows(f.floats(blocks*cols)), panelRows(f.floats(max(1, g.Panels*g.ZeroStride-1)*CodeCols))
			g.Codes, g.Out = f.randomBytes(coding.Bytes(depth)*cols, ends), f.floats((g.Rows-1)*g.OutStride+cols)
			g.Units = make([]Unit, depth/UnitDepth*g.Rows)
			want, x := slices.Clone(g.Out), make([]float32, depth)
			for row := range g.Rows {
				for i := range x { // each unit has a scale of 1, and some have one sign
					x[i] = float32(f.draw(-127*(row%2), 127, ends))
					if i%UnitDepth == 0 {
						x[i] = 127
					}
				}
				s.Round(g, g.Units[row:], g.Rows, x)
				for i := range cols {
					panel, col, sum := i/CodeCols, i%CodeCols, 0.0
					for k, v := range x {
						perWord, block := 4*coding.PerByte(), k/(depth/blocks)
						code := coding.At(g.Codes[4*((panel*depth+k)/perWord*CodeCols+col):], k%perWord)
						zero := g.Zeros[panel*g.ZeroStride+min(block, g.ZeroStride)][col]
						sum += float64(v) * (float64(code) - float64(zero)) * float64(g.Scales[panel*blocks+block][col])
					}
					want[row*g.OutStride+i] = float32(sum)
				}
			}
			if g.Bits == 4 {
				s.DealNibbles(g.Codes)
			}
			s.MultiplyBlocks(g)
			expectClose(t, trial, g.Out, want, 2e-7*float64(depth*127<<g.Bits))

			last, all := slices.Clone(g.Out[(g.Rows-1)*g.OutStride:]), g.Rows
			g.Rows = 1
			s.Round(g, g.Units, 1, x)
			s.MultiplyBlocks(g)
			expectClose(t, []any{"alone, and as the last of", all}, g.Out[:cols], last, 0)
		}
	})
}

func TestDecoders(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		product := s.Product(dtype.F32)
		if product.Panel != CodeCols {
			t.Fatalf("the product reads panels of %d", product.Panel)
		}
		for _, c := range []elem.Coding{elem.Uint8, elem.Int8, elem.Uint4, elem.Int4, elem.Uint2, elem.Int2, elem.BnbNormal4} {
			for _, each := range []int{1, 2, 3, 4, 5, 17} {
				f.reset(placements()[each%3])
				d, blocks := s.Decoder(c), 1+each%3
				depth := blocks * each * c.PerByte()
				got, panels := f.floats(2*depth*CodeCols), new([2]Blocks)
				want := make([]float32, len(got))
				for i := range panels {
					b := &panels[i]
					b.Codes = elem.As[[CodeCols]byte](f.randomBytes(blocks*each*CodeCols, false))
					b.Scales, b.Zeros = panelRows(f.floats(blocks*CodeCols)), panelRows(f.floats(max(1, blocks*(each%2))*CodeCols))
					for j := range depth * CodeCols {
						row, col, block := j/CodeCols, j%CodeCols, j/CodeCols/(depth/blocks)
						number := c.Value(c.At(b.Codes[row/c.PerByte()][col:], row%c.PerByte()))
						want[i*depth*CodeCols+j] = (number - b.Zeros[min(block, len(b.Zeros)-1)][col]) * b.Scales[block][col]
					}
					d.Unpack(new(Decoding), panelRows(got)[i*depth:], b)
				}
				if expectClose(t, []any{c, each}, got, want, 0); !d.MultipliesRows() {
					continue
				}
				row, sums, byTiles := f.floats(depth), new([2]PanelRow), make([]float32, 2*CodeCols)
				d.AddRowTimes(new(Decoding), sums, row, panels)
				product.Multiply(&Gemm{
					A: elem.Bytes(row), Rows: []int{0}, Segments: []Segment{{Len: depth}}, B: elem.Bytes(got), PanelStride: depth * CodeCols,
					Cols: len(byTiles), C: elem.Bytes(byTiles),
				})
				expectClose(t, []any{"a row times", c, each}, floats(elem.Bytes(sums[:])), byTiles, 0)
			}
		}
	})
}

func TestQuantizeAndDequantize(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, to := range []dtype.Type{dtype.U8, dtype.I8} {
			for n := 1; n <= 75; n += 2 {
				f.reset(placements()[n%3])
				x, scales, zeros, got, want := f.floats(n), f.floats(n), f.floats(n), f.bytes(n, 1), make([]byte, n)
				steps := make([]float32, n)
				for i := range x {
					x[i], zeros[i] = []float32{x[i] * 99, nan, float32(i) + 0.5, inf, -1e20}[(i+n)%5], float32(i%4)
					if i%2 == 0 {
						scales[i] = 1
					}
					steps[i] = float32(math.RoundToEven(float64(x[i]/scales[i]))) + zeros[i]
				}
				s.Quantize(to)(got, elem.Bytes(x), elem.Bytes(scales), elem.Bytes(zeros))
				if elem.Cast(to, dtype.F32)(want, elem.Bytes(steps), nil, nil); !slices.Equal(got, want) {
					t.Fatalf("%v to %v: got %v, want %v", x, to, got, want)
				}
				elem.Cast(dtype.F32, to)(elem.Bytes(steps), got, nil, nil)
				for i := range steps {
					steps[i] = (steps[i] - 3) * 0.1
				}
				s.Dequantize(to, 3, 0.1)(elem.Bytes(x), got, nil, nil)
				expectClose(t, to, x, steps, 0)
				for i, b := range got {
					steps[i] = float32(b) - 200
				}
				s.Centre(x, got, 200)
				expectClose(t, "centred", x, steps, 0)
			}
		}
	})
}

func TestMaxOfBytes(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, f *fence) {
		for _, channels := range []int{3, 4, 12, 32, 36, 64, 140} {
			for pixels := 1; pixels <= 6; pixels++ {
				f.reset(placements()[pixels%3])
				w := &Window{
					Kind: MaxPool, In: f.randomBytes((2*pixels+2)*channels, false), InOffset: channels, InStep: 2 * channels,
					Out: f.bytes(pixels*channels, 1), OutStep: channels, Pixels: pixels, Channels: channels,
					Taps: []Tap{{}, {In: channels}, {In: 2 * channels}},
				}
				twin := *w
				twin.Out = slices.Clone(w.Out)
				s.Window(dtype.U8)(w)
				if portableWindow[uint8](&twin); !slices.Equal(w.Out, twin.Out) {
					t.Fatalf("%d channels: got %v, want %v", channels, w.Out, twin.Out)
				}
			}
		}
	})
}
