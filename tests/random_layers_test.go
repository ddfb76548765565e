package tests

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
)

// These are the steps of random graphs that combine many elements.

// summed describes v, whose elements are sums of up to n of x's. Their errors grow as a random walk does.
func summed(v graph.Value, x value, n int) value {
	return computed(v, float64(n)*x.bound, x.grain, math.Sqrt(float64(n))*x.slack, x)
}

// contracted describes v, whose elements are sums of up to n products.
func contracted(v graph.Value, x, y value, n int) value {
	inherited := math.Sqrt(float64(n)) * (x.slack*y.bound + y.slack*x.bound)
	return computed(v, float64(n)*x.bound*y.bound, x.grain+y.grain, inherited, x, y)
}

func (g *generator) reduce(x value) value {
	op, axes := oneOf(g, graph.ReduceOps()...), g.random.Perm(len(x.Shape()))
	axes = axes[:min(g.between(1, 3), len(axes))]
	count := shape.Fixed(1)
	for _, axis := range axes {
		count = count.Mul(x.Shape()[axis])
	}
	n, mayBeEmpty, picksIndex := g.most(count), g.least(count) == 0, op == graph.ArgMin || op == graph.ArgMax
	if !op.Accepts(x.DType()) || picksIndex && (mayBeEmpty || !isExact(x)) {
		return value{}
	}
	v := oneOf(g, g.Reduce, g.ReduceKeeping)(op, x.Value, axes...)
	var result value
	switch op {
	case graph.ReduceSum:
		return summed(v, x, n)
	case graph.ReduceProd:
		bound := math.Pow(max(x.bound, 1), float64(n))
		return computed(v, bound, min(n*x.grain, 64), float64(n)*x.slack*bound, x)
	case graph.ReduceMean:
		result = approximated(v, x.bound, x.slack, x)
	default:
		result = movedTo(v, x)
	}
	if mayBeEmpty {
		result.bound = inf
	}
	return result
}

func (g *generator) cumSum(x value) value {
	written, axis := g.axis(x)
	return summed(g.CumSum(x.Value, written), x, g.most(x.Shape()[axis]))
}

// batchLike returns batch axes that broadcast against the given ones.
func (g *generator) batchLike(batch shape.Shape) shape.Shape {
	batch = slices.Clone(batch[g.below(len(batch)+1):])
	for i := range batch {
		if g.chance(3) {
			batch[i] = shape.Fixed(1)
		}
	}
	return batch
}

func (g *generator) matMul(x value) value {
	sizes := x.Shape()
	rank, inner := len(sizes), sizes[len(sizes)-1]
	other := append(g.batchLike(sizes[:max(rank-2, 0)]), inner, g.size())
	switch g.below(8) {
	case 0:
		other = shape.Shape{inner}
	case 1:
		if rank > 1 {
			return contracted(g.MatMul(x.Value, g.Transpose(x.Value)), x, x, g.most(inner))
		}
	case 2:
		inner = sizes[max(rank-2, 0)]
		y := g.leafWhere(x.DType(), shape.Shape{g.size(), inner}, isNumber)
		return contracted(g.MatMul(y.Value, x.Value), x, y, g.most(inner))
	}
	y := g.leafWhere(x.DType(), other, isNumber)
	return g.epilogue(contracted(g.MatMul(x.Value, y.Value), x, y, g.most(inner)))
}

// epilogue appends the kind of chain that kernels take in.
func (g *generator) epilogue(x value) value {
	for range g.below(4) {
		if !isNumber(x) || g.Err() != nil {
			break
		}
		next := oneOf(g, g.arithmetic, g.arithmetic, g.clamp)(x)
		if !g.fits(next) {
			break
		}
		x = next
	}
	return x
}

// window returns a geometry that fits the spatial sizes of x in every batch, or false if one may be 0.
func (g *generator) window(x value) (w graph.PoolOptions, ok bool) {
	for _, size := range x.Shape()[2:] {
		n, kernel, dilation := g.least(size), g.between(1, 3), oneOf(g, 1, 1, 2)
		if n == 0 {
			return w, false
		}
		if dilation > n {
			dilation = 1 // else a window could hold nothing but padding
		}
		before, after := g.below(kernel), g.below(kernel)
		if (kernel-1)*dilation >= n+before+after {
			kernel, before, after = 1, 0, 0
		}
		w.Kernel, w.Strides = append(w.Kernel, kernel), append(w.Strides, oneOf(g, 1, 1, 2, 3))
		w.Dilations = append(w.Dilations, dilation)
		w.Padding, w.PaddingAfter = append(w.Padding, before), append(w.PaddingAfter, after)
	}
	return w, true
}

func (g *generator) conv(x value) value {
	channels, fixed := x.Shape()[1].Int()
	w, ok := g.window(x)
	if !ok || !fixed || channels == 0 {
		return value{}
	}
	groups := oneOf(g, 1, 1, channels, 2-channels%2)
	if channels/groups >= 8 && slices.Equal(w.Kernel, []int{3, 3}) {
		return value{} // Winograd's method is not exact, and has its own test
	}
	sizes := shape.FromInts(append([]int{groups * oneOf(g, 1, 1, 2, 3, 8), channels / groups}, w.Kernel...))
	filters := g.leafWhere(x.DType(), sizes, isNumber)
	v := g.Conv(x.Value, filters.Value, graph.ConvOptions{
		Strides: w.Strides, Dilations: w.Dilations, Padding: w.Padding, PaddingAfter: w.PaddingAfter, Groups: groups,
	})
	return g.epilogue(contracted(v, x, filters, g.most(sizes[1:].Count())))
}

func (g *generator) pool(x value) value {
	w, ok := g.window(x)
	if !ok {
		return value{}
	}
	w.Ceil, w.CountPadding = g.chance(3), g.chance(2)
	if x.DType().IsInt() || g.chance(2) {
		return g.epilogue(movedTo(g.MaxPool(x.Value, w), x))
	}
	return g.epilogue(approximated(g.AveragePool(x.Value, w), x.bound, x.slack, x))
}

func (g *generator) softmax(x value) value {
	written, axis := g.axis(x)
	switch {
	case g.chance(4):
		bound := 2*x.bound + math.Log1p(float64(g.most(x.Shape()[axis])))
		return approximated(g.LogSoftmax(x.Value, written), bound, 2*x.slack, x)
	case x.DType().Size() > 2 && g.chance(3):
		exp := g.Exp(g.Sub(x.Value, g.ReduceKeeping(graph.ReduceMax, x.Value, written)))
		return approximated(g.Div(exp, g.ReduceKeeping(graph.ReduceSum, exp, written)), 1, x.slack+4, x)
	}
	return g.epilogue(approximated(g.Softmax(x.Value, written), 1, x.slack+4, x))
}

func (g *generator) layerNorm(x value) value {
	const epsilon = 0.25 // large, since errors grow by up to 1/sqrt(epsilon)
	sizes := x.Shape()
	count := min(oneOf(g, 1, 1, 2), len(sizes))
	v := g.LayerNorm(x.Value, graph.LayerNormOptions{Axes: count, Epsilon: epsilon})
	if x.DType().Size() > 2 && g.chance(3) {
		axis, _ := g.axis(x)
		count = len(sizes)
		centred := g.Sub(x.Value, g.ReduceKeeping(graph.ReduceMean, x.Value, axis))
		variance := g.ReduceKeeping(graph.ReduceMean, g.Mul(centred, centred), axis)
		v = g.Div(centred, g.Sqrt(g.Add(variance, g.Scalar(x.DType(), epsilon))))
	}
	bound := min(4*x.bound, math.Sqrt(float64(g.most(sizes[len(sizes)-count:].Count()))))
	return g.epilogue(approximated(v, bound, 4*(x.slack+x.bound), x))
}

func (g *generator) attention(q value) value {
	const scale = 0.25
	t, sizes, keys := q.DType(), q.Shape(), g.size()
	batch, depth := sizes[:len(sizes)-2], sizes[len(sizes)-1]
	k := g.leafWhere(t, append(g.batchLike(batch), keys, depth), isNumber)
	v := g.leafWhere(t, append(g.batchLike(batch), keys, g.size()), isNumber)
	product := g.MatMul(q.Value, g.Transpose(k.Value))
	options := graph.AttentionOptions{Scale: scale}
	result := g.MatMul(g.Softmax(g.Mul(product, g.Scalar(t, scale)), -1), v.Value)
	if g.chance(2) {
		visible := g.partner(dtype.Bool, product.Shape(), anyValue)
		options.Mask = g.Select(visible.Value, g.Scalar(t, 0), g.Scalar(t, -inf))
	}
	if options.Mask != (graph.Value{}) || t.Size() == 2 || g.chance(2) {
		result = g.Attention(q.Value, k.Value, v.Value, options)
	}
	scores := contracted(product, q, k, g.most(depth))
	return g.epilogue(approximated(result, v.bound, (2*scale*scores.slack+4)*v.bound+v.slack, q, k, v))
}
