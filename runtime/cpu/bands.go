package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/shape"
)

// A depthwise convolution or a pool does so little arithmetic that its time goes to memory. Where its images are too
// large for the second-level cache, it runs a band of lines at a time together with the convolution before it and
// the 1x1 convolution after it, and what passes between them never leaves that cache.

const (
	minBandedBytes = 384 << 10 // of an image between the steps
	bandsBytes     = 320 << 10 // of both bands together
)

// A banding is two or three neighbouring steps that may run together.
type banding struct {
	first, middle, last int
	// What the middle step reads and writes. Each is nil if no neighbour is joined on that side.
	buffers [2]*kernels.Buffer
}

// findBandings returns the bandings by their first step, and keeps their buffers alive together.
func findBandings(plan *kernels.Plan, set *simd.Set) map[int]*banding {
	touches := make([]int, len(plan.Buffers))
	for _, s := range plan.Steps {
		for _, v := range s.Views() {
			touches[v.Buffer.ID]++
		}
	}
	passes := func(from, to *kernels.Step) bool {
		out, in := from.Out, to.Args[0]
		return in.Buffer == out.Buffer && out.Buffer.Home == kernels.Arena && touches[out.Buffer.ID] == 2 && out.DType == dtype.F32 &&
			to.HeadType() == dtype.F32 && out.Rank() == 4 && in.Shape.Equal(out.Shape) && in.Offset == out.Offset && in.SameStrides(out)
	}
	bandings, taken := map[int]*banding{}, -1
	for i, s := range plan.Steps {
		if !slides(s) && groupedKernel(set, s) == nil {
			continue
		}
		b := &banding{first: i, middle: i, last: i}
		if i-1 > taken && isDenseConv(plan.Steps[i-1]) && passes(plan.Steps[i-1], s) {
			b.first, b.buffers[0] = i-1, s.Args[0].Buffer
		}
		if i+1 < len(plan.Steps) && isPointwise(plan.Steps[i+1]) && passes(s, plan.Steps[i+1]) {
			b.last, b.buffers[1] = i+1, s.Out.Buffer
		}
		if b.first < b.last {
			bandings[b.first], taken = b, b.last
			plan.Interleave(b.first, b.last)
		}
	}
	return bandings
}

func slides(s *kernels.Step) bool {
	_, isPool := s.Op.(ir.Pool)
	conv, isConv := s.Op.(ir.Conv)
	return isPool || isConv && conv.IsDepthwise(s.Args[1].Type)
}

func isDenseConv(s *kernels.Step) bool {
	conv, ok := s.Op.(ir.Conv)
	return ok && conv.Groups == 1
}

func isPointwise(s *kernels.Step) bool {
	conv, _ := s.Op.(ir.Conv)
	w, none := conv.Window, make(shape.Shape, len(conv.Window.Kernel))
	return isDenseConv(s) && w.Taps() == 1 && slices.Max(w.Strides) == 1 && w.Before.Equal(none) && w.After.Equal(none)
}

// bands is a banding with known sizes. While the binder has one, the steps hand their work to it.
type bands struct {
	*banding
	before, after *product
	sliding       *sliding
	lines         int    // of the middle step's result in one band
	lineBytes     [2]int // of the two images
	regions       [2]memory
	regionBytes   [2]int // for each thread
}

// pays reports whether the images are large enough, for the cache and for each thread to have several lines.
func (b *binder) pays(banding *banding) bool {
	const minLines = 12 // neighbouring threads both compute the lines where they meet
	for _, s := range b.plan.Steps[banding.first : banding.last+1] {
		if array.Count(b.Sizes.Dims(s.Args[0].Type)) == 0 || array.Count(b.Sizes.Dims(s.Out.Type)) == 0 {
			return false
		}
	}
	middle := b.plan.Steps[banding.middle]
	if banding.first < banding.middle && b.takesWinograd(b.plan.Steps[banding.first]) {
		return false
	}
	in, out := b.Sizes.Dims(middle.Args[0].Type), b.Sizes.Dims(middle.Out.Type)
	return 4*array.Count(in) >= minBandedBytes && out[0]*out[2] >= minLines*b.threads
}

func (b *binder) addBands(banding *banding) {
	c := &bands{banding: banding}
	b.bands = c
	for _, kernel := range b.kernels[c.first : c.last+1] {
		kernel(b)
	}
	b.bands = nil

	l := c.sliding
	axis := l.axes[0]
	for i, image := range []tensor{l.x, l.out} {
		if c.buffers[i] != nil {
			c.lineBytes[i] = 4 * image.Dims[1] * image.Dims[3]
		}
	}
	span := (axis.Kernel-1)*axis.Dilation + 1
	c.lines = min(l.out.Dims[2], max(2, (bandsBytes-(span-axis.Stride)*c.lineBytes[0])/(axis.Stride*c.lineBytes[0]+c.lineBytes[1])))
	for i, lines := range []int{min(axis.Size, (c.lines-1)*axis.Stride+span), c.lines} {
		c.regionBytes[i] = kernels.AlignUp(lines * c.lineBytes[i])
		c.regions[i] = b.workspace(b.threads * c.regionBytes[i])
	}
	cost := l.cost()
	for _, p := range []*product{c.before, c.after} {
		if p != nil {
			cost += p.cost()
		}
	}
	lines := l.out.Dims[0] * l.out.Dims[2]
	parts := splitBy(lines, 1, lines, roundUp(int(cost/maxChunkCost)+1, b.threads))
	b.add(parts.parts, func(w *worker, chunk int) {
		first, end := parts.part(chunk)
		c.run(w, first, end)
	})
	b.tasks[len(b.tasks)-1].joined = b.plan.Steps[c.first+1 : c.last+1]
}

// take receives the product of the step before or after the middle one.
func (c *bands) take(p *product) {
	if c.sliding == nil {
		c.before = p
	} else {
		c.after = p
	}
}

// place makes an image appear to the kernels as a whole, of which the lines from first on lie in the worker's region.
// The memory before that belongs to others; it exists, because the image's own buffer precedes the workspace.
func (c *bands) place(w *worker, image, first int) (region []byte) {
	start := w.placement.Bytes + c.regions[image].start + w.index*c.regionBytes[image]
	end := start + c.regionBytes[image]
	w.bands[image] = w.arena[start-first*c.lineBytes[image] : end : end]
	return w.arena[start:end]
}

// run computes some lines of the middle step's result, numbered through the batch.
func (c *bands) run(w *worker, line, end int) {
	l := c.sliding
	axis, height := l.axes[0], l.out.Dims[2]
	var lo, hi int // the lines of input that the region holds
	for line < end {
		image, y := line/height, line%height
		n := min(c.lines, end-line, height-y)
		if c.before != nil {
			inImage := func(y int) int { return image*axis.Size + min(max(y, 0), axis.Size) }
			first, last := inImage(axis.Input(y, 0)), inImage(axis.Input(y+n-1, axis.Kernel-1)+1)
			region := c.place(w, 0, first)
			if first < hi {
				copy(region, region[(first-lo)*c.lineBytes[0]:(hi-lo)*c.lineBytes[0]])
			}
			c.before.runRows(w, max(first, hi)*l.x.Dims[3], last*l.x.Dims[3])
			lo, hi = first, last
		}
		if c.after != nil {
			c.place(w, 1, line)
		}
		if l.run(w, line, line+n); c.after != nil {
			c.after.runRows(w, line*l.out.Dims[3], (line+n)*l.out.Dims[3])
		}
		line += n
	}
}
