package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A convolution is 3x3 and padded by 1, at sizes where Winograd's method pays. Its last tiles have 1 row and 2 columns.
type convolution struct {
	x [convChannels][convHeight][convWidth]float32
	w [convFilters][convChannels][3][3]float32
}

const convFilters, convChannels, convHeight, convWidth = 40, 72, 13, 18

func (c *convolution) eachInput(set func(channel, y, x int, old float32) float32) {
	for i := range convChannels * convHeight * convWidth {
		channel, y, x := i/(convHeight*convWidth), i/convWidth%convHeight, i%convWidth
		c.x[channel][y][x] = set(channel, y, x, c.x[channel][y][x])
	}
}

func (c *convolution) eachWeight(set func(filter, channel, tap int, old float32) float32) {
	for i := range convFilters * convChannels * 9 {
		filter, channel, tap := i/(convChannels*9), i/9%convChannels, i%9
		c.w[filter][channel][tap/3][tap%3] = set(filter, channel, tap, c.w[filter][channel][tap/3][tap%3])
	}
}

func drawConvolution() *convolution {
	d, c := newDrawer(), &convolution{}
	c.eachInput(func(_, _, _ int, _ float32) float32 { return float32(d.NormFloat64()) })
	c.eachWeight(func(_, _, _ int, _ float32) float32 { return float32(d.NormFloat64()) / 25 })
	return c
}

// run has the filters as a constant, or if fed as an input.
func (c *convolution) run(t *testing.T, fed bool, options ...cpu.Option) []float32 {
	t.Helper()
	var x, w []float32
	c.eachInput(func(_, _, _ int, old float32) float32 { x = append(x, old); return old })
	c.eachWeight(func(_, _, _ int, old float32) float32 { w = append(w, old); return old })
	g, inputs := graph.New(), kn.Tensors{"x": tensor.Of(x, 1, convChannels, convHeight, convWidth)}
	weights := tensor.Of(w, convFilters, convChannels, 3, 3)
	filters := g.Const(weights)
	if fed {
		filters, inputs["w"] = g.Input("w", dtype.F32, shape.Of(convFilters, convChannels, 3, 3)), weights
	}
	image := g.Input("x", dtype.F32, shape.Of(1, convChannels, convHeight, convWidth))
	g.Output("y", g.Conv(image, filters, graph.ConvOptions{Padding: []int{1, 1}}))
	m, err := kn.Compile(g, kn.WithBackend(cpu.New(options...)))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	outputs, err := m.Run(t.Context(), inputs)
	if err != nil {
		t.Fatal(err)
	}
	y, err := tensor.Data[float32](outputs["y"])
	if err != nil {
		t.Fatal(err)
	}
	return y
}

// sums returns each output in float64, and the sum of the magnitudes of its terms.
func (c *convolution) sums() (sums, sizes []float64) {
	for i := range convFilters * convHeight * convWidth {
		var sum, size float64
		for channel, taps := range &c.w[i/(convHeight*convWidth)] {
			for tap := range 9 {
				var value float32
				if y, x := i/convWidth%convHeight+tap/3-1, i%convWidth+tap%3-1; min(y, x) >= 0 && y < convHeight && x < convWidth {
					value = c.x[channel][y][x]
				}
				term := float64(value) * float64(taps[tap/3][tap%3])
				sum, size = sum+term, size+math.Abs(term)
			}
		}
		sums, sizes = append(sums, sum), append(sizes, size)
	}
	return sums, sizes
}

func inHole(y, x int) bool { return y >= 3 && y < 9 && x >= 5 && x < 14 }

func when(condition bool, x, otherwise float32) float32 {
	if condition {
		return x
	}
	return otherwise
}

// Each output must be as accurate as its own terms allow, whatever lies beside its window.
func TestConvolutionDependsOnItsWindowAlone(t *testing.T) {
	inf := float32(math.Inf(1))
	hole := func(c *convolution, channels int) {
		c.eachInput(func(channel, y, x int, old float32) float32 { return when(channel < channels && inHole(y, x), 0, old) })
	}
	cases := map[string]func(*convolution){
		"ordinary":        func(*convolution) {},
		"hole":            func(c *convolution) { hole(c, convChannels) },
		"infinite weight": func(c *convolution) { c.w[35][70][1][2] = inf },
		"NaN weight":      func(c *convolution) { c.w[3][7][0][0] = inf - inf },
		"near overflow": func(c *convolution) {
			c.eachInput(func(_, _, _ int, old float32) float32 { return old * 5e37 })
			c.eachWeight(func(_, _, _ int, old float32) float32 { return old * 1e-30 })
		},
		"outlier beside a channel in other units": func(c *convolution) {
			c.eachInput(func(channel, _, _ int, old float32) float32 { return when(channel == 0, old*1e6, old) })
			c.eachWeight(func(_, channel, _ int, old float32) float32 { return when(channel == 0, old/1e6, old) })
			c.x[9][6][6] = 1e6
		},
		"filter that reads only a mask": func(c *convolution) {
			hole(c, 1)
			c.eachWeight(func(filter, channel, _ int, old float32) float32 { return when(filter == 37 && channel > 0, 0, old) })
		},
		"causal filters": func(c *convolution) {
			c.eachWeight(func(_, _, tap int, old float32) float32 { return when(tap >= 4, 0, old) })
		},
	}
	for _, outlier := range []float32{1e5, -1e9, 1e30, -3.4e38, inf, inf - inf} {
		cases[fmt.Sprint("outlier ", outlier)] = func(c *convolution) {
			c.x[5][0][0], c.x[70][6][9], c.x[20][11][17] = outlier, outlier, outlier
		}
	}
	for name, change := range cases {
		t.Run(name, func(t *testing.T) {
			c := drawConvolution()
			change(c)
			want, sizes := c.sums()
			for _, fed := range []bool{false, true} {
				for i, y := range c.run(t, fed, cpu.WithThreads(3)) {
					got, finite := float64(y), !math.IsInf(sizes[i], 0) && !math.IsNaN(sizes[i])
					if finite && !(math.Abs(got-want[i]) <= 3e-6*sizes[i]) || !finite && fmt.Sprint(got) != fmt.Sprint(want[i]) {
						t.Fatalf("with filters fed %v, output %d is %v, want %v", fed, i, got, want[i])
					}
				}
			}
		})
	}
}

func TestConvolutionCountsExactly(t *testing.T) {
	for _, unit := range []float32{1, 1.0 / 16} {
		c := drawConvolution()
		c.eachInput(func(channel, y, x int, _ float32) float32 { return float32(1 + (channel+y*x)%3) })
		c.eachWeight(func(filter, channel, tap int, _ float32) float32 { return unit * float32(1+filter*channel*tap%200) })
		want, _ := c.sums()
		for _, fed := range []bool{false, true} {
			for i, got := range c.run(t, fed) {
				if float64(got) != want[i] {
					t.Fatalf("with filters fed %v, output %d is %v, want %v", fed, i, got, want[i])
				}
			}
		}
	}
}

// Only its rounding shows which method a convolution took.
func TestOrdinaryConvolutionsTakeWinograd(t *testing.T) {
	for name, change := range map[string]func(*convolution){
		"after a ReLU": func(c *convolution) { c.eachInput(func(_, _, _ int, old float32) float32 { return max(old, 0) }) },
		"far outlier":  func(c *convolution) { c.x[0][0][0] = 1e9 },
		"pruned and dead filters": func(c *convolution) {
			c.eachWeight(func(filter, _, _ int, old float32) float32 {
				return when(filter == 0, 0x1p-24, when(filter == 1 || old < 0, 0, old))
			})
		},
	} {
		c := drawConvolution()
		change(c)
		direct := c.run(t, false, cpu.WithoutWinograd())
		want, _ := c.sums()
		for _, fed := range []bool{false, true} {
			var errors [2]float64
			for i, y := range [][]float32{direct, c.run(t, fed)} {
				for at := range y {
					if at/convWidth%convHeight >= 4 {
						errors[i] += math.Abs(float64(y[at]) - want[at])
					}
				}
			}
			if errors[1] < 1.5*errors[0] || errors[1] > 20*errors[0] {
				t.Errorf("%s, with filters fed %v: the errors without and with Winograd add up to %v", name, fed, errors)
			}
		}
		if !slices.Equal(c.run(t, false, cpu.WithThreads(1)), c.run(t, false, cpu.WithThreads(3))) {
			t.Errorf("%s: the result depends on the threads", name)
		}
	}
}
