package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func axesFrom(x *ir.Value, axis int) []int { return array.Axes(x.Rank())[x.Axis(axis):] }

// softmaxAxes returns one axis or, before opset 13, all from that one on.
func (n *node) softmaxAxes() []int {
	if n.opset < 13 {
		return axesFrom(n.in(0), n.attrInt("axis", min(1, n.in(0).Rank()-1)))
	}
	return []int{n.attrInt("axis", -1)}
}

func softmax(op ir.Softmax) lowering {
	return single(func(n *node) *ir.Value { return n.Softmax(op, n.in(0), n.softmaxAxes()...) })
}

func hardmax(n *node) *ir.Value {
	return n.AlongAxes(n.in(0), n.softmaxAxes(), func(rows *ir.Value) *ir.Value {
		return n.Cast(n.Binary(elem.Equal, n.ReduceKeeping(elem.ArgMax, rows, -1), n.Iota(rows.Size(-1))), rows.DType)
	})
}

func (n *node) epsilon() float64 { return n.attrFloat("epsilon", 1e-5) }

// moments returns the mean and the variance of x along some axes, which stay.
func (im *importer) moments(x *ir.Value, axes []int) (mean, variance *ir.Value) {
	mean = im.ReduceKeeping(elem.ReduceMean, x, axes...)
	centred := im.Sub(x, mean)
	return mean, im.ReduceKeeping(elem.ReduceMean, im.Mul(centred, centred), axes...)
}

// batchNorm is (x - mean)*k + bias, where k depends only on the parameters, so that all folds into a convolution.
func batchNorm(n *node) []*ir.Value {
	x := n.atLeastRanked(0, 1)
	if x.Rank() == 1 {
		x = n.Unsqueeze(x, 1)
	}
	t, sizes := elem.Computed(x.DType), x.Shape[1:2]
	if !n.flagOn("spatial") && n.in(1).Rank() > 1 {
		sizes = x.Shape[1:]
	}
	parameter := func(i int) *ir.Value { return n.Cast(n.Conform(n.in(i), sizes), t) }
	scale, bias, mean, variance := parameter(1), parameter(2), parameter(3), parameter(4)
	momentum, results := n.attrFloat("momentum", 0.9), []*ir.Value{nil}
	n.irrelevant("is_test") // before opset 14, only the number of outputs tells training apart
	if n.flag("training_mode") {
		batchMean, batchVariance := n.moments(n.wide(x), array.OtherAxes(x.Rank(), []int{1}))
		running := func(old, batch *ir.Value) *ir.Value {
			return n.Cast(n.Add(n.times(old, momentum), n.times(n.flat(batch), 1-momentum)), n.in(3).DType)
		}
		results = append(results, running(mean, batchMean), running(variance, batchVariance))
		mean, variance = n.flat(batchMean), n.flat(batchVariance)
	} else if n.wants(1) {
		unsupportedf("the statistics of training need opset 14 and training_mode")
	}
	k := n.Div(scale, n.Unary(elem.Sqrt, n.plus(variance, n.epsilon())))
	aligned := func(v *ir.Value) *ir.Value { return n.alignAt(v, 1, x.Rank()) }
	y := n.Add(n.Mul(n.Sub(n.wide(x), aligned(mean)), aligned(k)), aligned(bias))
	results[0] = n.Reshape(n.Cast(y, x.DType), n.in(0).Shape)
	return results
}

// stashed returns x in the type in which its statistics are taken. That is never less than ir.Normalize's own.
func (n *node) stashed(x *ir.Value) *ir.Value {
	if n.attrType("stash_type", dtype.F32) == dtype.F64 {
		return n.Cast(x, dtype.F64)
	}
	return x
}

// scaled normalises input 0 from its axis on, and multiplies by input 1.
func (n *node) scaled(center bool) (y *ir.Value, axes []int) {
	x, scale := n.in(0), n.in(1)
	axes = axesFrom(x, n.attrInt("axis", -1))
	y = n.Normalize(ir.Normalize{Center: center, Epsilon: n.epsilon()}, n.stashed(x), axes...)
	return n.Mul(n.Cast(y, scale.DType), n.Broadcast(scale, x.Shape)), axes
}

func layerNorm(n *node) []*ir.Value {
	y, axes := n.scaled(true)
	if n.has(2) {
		y = n.Add(y, n.Broadcast(n.in(2), y.Shape))
	}
	op := ir.Normalize{Center: true, Epsilon: n.epsilon()}
	mean, inverse := n.statistics(op, n.stashed(n.in(0)), axes, n.attrType("stash_type", dtype.F32))
	return []*ir.Value{y, mean, inverse}
}

// statistics returns the mean that a norm takes out and the factor that it then applies, if output 1 or 2 is wanted.
func (n *node) statistics(op ir.Normalize, x *ir.Value, axes []int, t dtype.Type) (mean, inverse *ir.Value) {
	if !n.wants(1) && !n.wants(2) {
		return nil, nil
	}
	x = n.wide(x)
	mean, variance := n.moments(x, axes)
	if !op.Center {
		mean, variance = n.Broadcast(n.Like(x, 0), mean.Shape), n.ReduceKeeping(elem.ReduceMean, n.Mul(x, x), axes...)
	}
	return n.Cast(mean, t), n.Cast(n.Unary(elem.Reciprocal, n.Unary(elem.Sqrt, n.plus(variance, op.Epsilon))), t)
}

// simplifiedLayerNorm is ONNX Runtime's older name for an RMS norm, which also gives its factor.
func simplifiedLayerNorm(n *node) []*ir.Value {
	y, axes := n.scaled(false)
	op := ir.Normalize{Epsilon: n.epsilon()}
	_, inverse := n.statistics(op, n.stashed(n.in(0)), axes, n.attrType("stash_type", dtype.F32))
	return []*ir.Value{y, inverse}
}

func rmsNorm(n *node) *ir.Value {
	y, _ := n.scaled(false)
	return y
}

func instanceNorm(n *node) *ir.Value {
	x := n.atLeastRanked(0, 3)
	y := n.Normalize(ir.Normalize{Center: true, Epsilon: n.epsilon()}, x, spatialAxes(x)...)
	return n.Add(n.Mul(y, n.perChannel(n.in(1), x)), n.perChannel(n.in(2), x))
}

func groupNorm(n *node) *ir.Value {
	x, groups := n.atLeastRanked(0, 2), shape.Fixed(n.requiredInt("num_groups"))
	n.Require("the number of groups", groups, ir.IsAtLeast, one)
	each := x.Shape[1].Div(groups)
	rows := n.Reshape(x, shape.Shape{x.Shape[0], groups, each.Mul(x.Shape[2:].Count())})
	y := n.Apply(ir.Normalize{Center: true, Epsilon: n.epsilon()}, n.stashed(rows))
	parameter := func(i int) *ir.Value {
		if n.opset < 21 { // there was one value for each group
			return n.perChannel(n.Repeat(n.in(i), 0, each, true), x)
		}
		return n.perChannel(n.in(i), x)
	}
	return n.Add(n.Mul(n.Reshape(n.Cast(y, x.DType), x.Shape), parameter(1)), parameter(2))
}

func meanVarianceNorm(n *node) *ir.Value {
	const epsilon = 1e-9 // as in the function that defines the operator
	x := n.wide(n.in(0))
	mean, variance := n.moments(x, n.attrInts("axes", 0, 2, 3))
	return n.Cast(n.Div(n.Sub(x, mean), n.plus(n.Unary(elem.Sqrt, variance), epsilon)), n.in(0).DType)
}

// lpNorm leaves a row of zeros as it is.
func lpNorm(n *node) *ir.Value {
	x, axis := n.wide(n.in(0)), n.attrInt("axis", -1)
	norm := n.norm(x, n.attrInt("p", 2), func(v *ir.Value) *ir.Value { return n.ReduceKeeping(elem.ReduceSum, v, axis) })
	return n.Cast(n.Div(x, n.Select(n.is(norm, elem.Equal, 0), n.Like(x, 1), norm)), n.in(0).DType)
}

// lrn averages squares over neighbouring channels, by pooling along the channels as if they were rows.
func lrn(n *node) *ir.Value {
	x, size := n.wide(n.atLeastRanked(0, 2)), n.requiredInt("size")
	w := ir.NewWindow([]int{size, 1})
	w.Before[0], w.After[0] = shape.Fixed((size-1)/2), shape.Fixed(size/2)
	squares := n.Reshape(n.Mul(x, x), slices.Concat(x.Shape[:1], shape.Shape{one, x.Shape[1], x.Shape[2:].Count()}))
	means := n.Reshape(n.Apply(ir.Pool{Kind: ir.PaddedAveragePool, Window: w}, squares), x.Shape)
	base := n.plus(n.times(means, n.attrFloat("alpha", 1e-4)), n.attrFloat("bias", 1))
	return n.Cast(n.Div(x, n.Binary(elem.Pow, base, n.Like(x, n.attrFloat("beta", 0.75)))), n.in(0).DType)
}
