package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// ONNX says little about how scores become probabilities, least of all for one score that stands for two classes.
// Converters write their files for what ONNX Runtime does, so that is what is done here.

// A postTransform is numbered as TreeEnsemble has it.
type postTransform int

const (
	noTransform postTransform = iota
	softmaxTransform
	logisticTransform
	softmaxZeroTransform
	probitTransform
)

func (n *node) postTransform() postTransform {
	return pick(n, "post_transform", "NONE", map[string]postTransform{
		"NONE": noTransform, "SOFTMAX": softmaxTransform, "LOGISTIC": logisticTransform,
		"SOFTMAX_ZERO": softmaxZeroTransform, "PROBIT": probitTransform,
	})
}

// transformed is postTransformed for the first generation of operators, where only PROBIT applies to a row of one.
func (im *importer) transformed(scores *ir.Value, how postTransform) *ir.Value {
	if scores.Size(1) == one && how != probitTransform {
		return scores
	}
	return im.postTransformed(scores, how)
}

// postTransformed applies a transform to each row of scores.
func (im *importer) postTransformed(scores *ir.Value, how postTransform) *ir.Value {
	switch how {
	case noTransform:
		return scores
	case probitTransform:
		return im.probit(scores)
	case logisticTransform:
		return im.Unary(elem.Sigmoid, scores)
	case softmaxTransform:
		return im.Softmax(ir.Softmax{}, scores, 1)
	}
	const negligible = 1e-7
	counts := im.is(im.Unary(elem.Abs, scores), elem.Greater, negligible)
	// A row with no score that counts comes out as NaN.
	return im.Softmax(ir.Softmax{}, im.Select(counts, scores, im.Like(scores, math.Inf(-1))), 1)
}

// probit inverts the normal distribution by Winitzki's approximation, which is off by up to 0.2%.
func (im *importer) probit(p *ir.Value) *ir.Value {
	const a = 0.147
	x := im.plus(im.times(p, 2), -1)
	log := im.Unary(elem.Log, im.Mul(im.from(1, x), im.plus(x, 1)))
	middle := im.plus(im.times(log, 0.5), 2/(math.Pi*a))
	root := im.Unary(elem.Sqrt, im.Sub(im.Mul(middle, middle), im.over(log, a)))
	// Near the centre, root - middle would cancel.
	square := im.Select(im.is(middle, elem.Greater, 0), im.Div(im.over(log, -a), im.Add(root, middle)), im.Sub(root, middle))
	return im.withSignOf(x, im.Unary(elem.Sqrt, im.times(im.Unary(elem.Abs, square), 2)))
}

// twoSided makes the scores of two classes from a column with that of the second, which is either a probability or
// a margin around 0.
func (im *importer) twoSided(score *ir.Value, isProbability bool, how postTransform) *ir.Value {
	switch {
	case how == probitTransform: // ONNX Runtime leaves the second column unwritten
		return im.Concat(1, im.probit(score), im.Broadcast(im.Like(score, 0), score.Shape))
	case isProbability:
		return im.Concat(1, im.from(1, score), score)
	}
	both := im.Mul(score, im.floatVector(score.DType, []float64{-1, 1}))
	if how == logisticTransform {
		return im.Unary(elem.Sigmoid, both)
	}
	return both
}

// exceeds returns, for each score in a column, 1 if it is above a bound and otherwise 0.
func (im *importer) exceeds(score *ir.Value, bound float64) *ir.Value {
	return im.Cast(im.is(im.flat(score), elem.Greater, bound), dtype.I64)
}

// best returns the position of the first largest score in each row. A NaN is never larger than another score.
func (im *importer) best(scores *ir.Value) *ir.Value {
	isNumber := im.Binary(elem.Equal, scores, scores)
	return im.Reduce(elem.ArgMax, im.Select(isNumber, scores, im.Like(scores, math.Inf(-1))), 1)
}
