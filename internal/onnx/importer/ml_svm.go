package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// kernelValues returns the kernel function of each row of input 0 with each of so many support vectors.
// They are in the type in which to sum them with the coefficients: f64 where that sum may cancel too much for f32.
func (n *node) kernelValues(count int) *ir.Value {
	const name = "support_vectors"
	x, vectors, params := n.features(), n.attrFloats(name), n.attrFloats("kernel_params")
	if len(params) == 0 {
		params = make([]float64, 3)
	}
	requireLength("kernel_params", len(params), 3)
	kind, gamma, shift, degree := n.choice("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"), params[0], params[1], params[2]
	if kind == "RBF" {
		return n.radial(x, vectors, count, gamma)
	}
	values := n.products(x, name, vectors, count)
	switch affine := n.plus(n.times(values, gamma), shift); {
	case kind == "LINEAR":
	case kind == "SIGMOID":
		values = n.Unary(elem.Tanh, affine)
	case degree == 2:
		values = n.Mul(affine, affine)
	case degree == 3:
		values = n.Mul(n.Mul(affine, affine), affine)
	default:
		values = n.Binary(elem.Pow, affine, n.Like(affine, degree))
	}
	return n.Cast(values, dtype.F64)
}

// radial returns exp(-gamma * |x - v|²) for each row x and each vector v, by a matrix product: the square is
// |x|² - 2x·v + |v|². Those terms cancel, so they are measured from the vectors' centre, and taken in f64 if they are
// still large, as for features that were never scaled, or if large coefficients will magnify their rounding.
func (n *node) radial(x *ir.Value, vectors []float64, count int, gamma float64) *ir.Value {
	const (
		largestGain = 256  // of f32's rounding, which then changes a score by some 1e-5
		farAway     = 1e18 // an infinite feature would make a NaN
	)
	length := rowLength("support_vectors", vectors, count)
	centre, squares, scaled := make([]float64, length), make([]float64, count), make([]float64, len(vectors))
	for i, v := range vectors {
		centre[i%length] += v / float64(count)
	}
	for i, v := range vectors {
		v -= float64(float32(centre[i%length]))
		scaled[i] = 2 * gamma * v
		squares[i/length] -= gamma * v * v
	}
	x = n.between(n.withColumns(x, "the number of features", length), -farAway, farAway)
	norm := 1.0
	for _, c := range n.attrFloats("coefficients") {
		norm = math.Hypot(norm, c)
	}
	if norm*max(1, -slices.Min(squares)) > largestGain {
		x = n.Cast(x, dtype.F64)
	}
	x = n.Sub(x, n.Cast(n.floatVector(dtype.F32, centre), x.DType))
	own := n.times(n.ReduceKeeping(elem.ReduceSum, n.Mul(x, x), 1), gamma)
	exponents := n.Sub(n.Add(n.products(x, "support_vectors", scaled, count), n.floatVector(x.DType, squares)), own)
	return n.Cast(n.Unary(elem.Exp, n.Cast(exponents, dtype.F32)), x.DType)
}

// withoutVectors returns the scores of a model whose coefficients apply to the features themselves.
func (n *node) withoutVectors(count int) *ir.Value {
	n.irrelevant("kernel_type", "kernel_params", "support_vectors")
	return n.plus(n.products(n.features(), "coefficients", n.attrFloats("coefficients"), count), n.soleRho())
}

func (n *node) soleRho() float64 {
	rho := n.attrFloats("rho")
	if len(rho) == 0 {
		ir.Failf(`the attribute "rho" is missing`)
	}
	return rho[0]
}

func svmRegressor(n *node) *ir.Value {
	n.postTransform() // ONNX Runtime applies none
	var y *ir.Value
	if count := n.attrInt("n_supports", 0); count == 0 {
		y = n.withoutVectors(1)
	} else {
		coefficients := n.attrFloats("coefficients")
		requireLength("coefficients", len(coefficients), count)
		y = n.Cast(n.plus(n.products(n.kernelValues(count), "coefficients", coefficients, 1), n.soleRho()), dtype.F32)
	}
	if n.flag("one_class") {
		return n.Select(n.is(y, elem.Greater, 0), n.Like(y, 1), n.Like(y, -1))
	}
	return y
}

// classPairs are the pairs of some classes, which the attributes list as (0,1), (0,2), ... (1,2), ...
type classPairs struct {
	*node
	classes int
}

func (p classPairs) count() int { return p.classes * (p.classes - 1) / 2 }

// each yields the classes of every pair.
func (p classPairs) each(yield func(i, j int) bool) {
	for i := range p.classes {
		for j := i + 1; j < p.classes; j++ {
			if !yield(i, j) {
				return
			}
		}
	}
}

// matrix returns an attribute with a value for each pair (i, j) at [i, j], and that value times mirror at [j, i].
func (p classPairs) matrix(name string, mirror float64) *ir.Value {
	values := p.attrFloats(name)
	requireLength(name, len(values), p.count())
	square := make([]float64, p.classes*p.classes)
	for i, j := range p.each {
		square[i*p.classes+j], square[j*p.classes+i], values = values[0], mirror*values[0], values[1:]
	}
	return p.Reshape(p.floatVector(dtype.F32, square), shape.Of(p.classes, p.classes))
}

// compare returns at [i, j] how i compares with j.
func (p classPairs) compare(op elem.BinaryOp) *ir.Value {
	return p.Binary(op, p.positions(shape.Fixed(p.classes), 0, 2), p.Iota(shape.Fixed(p.classes)))
}

// decisions returns a symmetric matrix for each row, with the score of each pair, which is positive for its first class.
func (p classPairs) decisions(perClass []int) *ir.Value {
	rho, coefficients := p.matrix("rho", 1), p.attrFloats("coefficients")
	requireLength("vectors_per_class", len(perClass), p.classes)
	total, first := 0, 0
	for _, count := range perClass {
		total += requirePosition("one of vectors_per_class", count, len(coefficients)+1)
	}
	requireLength("coefficients", len(coefficients), total*(p.classes-1))
	values, shares := p.kernelValues(total), make([]*ir.Value, p.classes)
	for class, count := range perClass {
		// A vector has a coefficient against each class but its own.
		own := make([]float64, 0, p.classes*count)
		for row := range slices.Chunk(coefficients, total) {
			own = append(own, row[first:first+count]...)
		}
		own = slices.Insert(own, class*count, make([]float64, count)...)
		matrix := p.Reshape(p.floatVector(values.DType, own), shape.Of(p.classes, count))
		shares[class] = p.MatMul(p.Narrow(values, 1, shape.Fixed(first), shape.Fixed(count)), p.Transpose(matrix))
		first += count
	}
	halves := p.Reshape(p.Concat(1, shares...), shape.Of(values.Size(0), p.classes, p.classes))
	return p.Cast(p.Add(p.Add(halves, p.Transpose(halves)), p.Cast(rho, values.DType)), dtype.F32)
}

// listed returns the decisions in the order of the pairs.
func (p classPairs) listed(decisions *ir.Value) *ir.Value {
	var places []int
	for i, j := range p.each {
		places = append(places, i*p.classes+j)
	}
	return p.Gather(p.Flatten(decisions, 1, 3), p.intVector(places), 1)
}

// probabilities turns each decision into odds by Platt's sigmoid, and those into one probability for each class.
func (p classPairs) probabilities(decisions *ir.Value) *ir.Value {
	const least = 1e-7
	against := p.Add(p.Mul(decisions, p.matrix("prob_a", -1)), p.matrix("prob_b", -1))
	wins := p.between(p.Unary(elem.Sigmoid, p.Unary(elem.Neg, against)), least, 1-least)
	losses, isDiagonal := p.Transpose(wins), p.compare(elem.Equal)
	squares := p.ReduceKeeping(elem.ReduceSum, p.Select(isDiagonal, p.Like(wins, 0), p.Mul(losses, losses)), 2)
	return p.coupled(p.Select(isDiagonal, squares, p.Unary(elem.Neg, p.Mul(wins, losses))))
}

// coupled iterates as libsvm does, whose loose tolerance makes that part of the result. A few sweeps settle most
// rows, so the loop over the rest seldom runs.
func (p classPairs) coupled(q *ir.Value) *ir.Value {
	const mostSweeps, sweepsAtOnce = 99, 3
	op, classes := ir.Couple{Sweeps: sweepsAtOnce, Tolerance: 0.005 / float64(p.classes)}, shape.Fixed(p.classes)
	advance := func(probabilities *ir.Value) []*ir.Value {
		result := p.Apply(op, q, probabilities)
		isOpen := p.is(p.Narrow(result, 1, classes, one), elem.GreaterEqual, op.Tolerance)
		return []*ir.Value{p.anyOf(isOpen, 0, 1), p.Narrow(result, 1, zero, classes)}
	}
	even := p.Broadcast(p.Like(q, 1/float64(p.classes)), q.Shape[:2])
	spec := ir.LoopSpec{Trips: shape.Fixed(mostSweeps/sweepsAtOnce - 1), Carried: advance(even), While: true, SameShapes: true}
	return p.Loop(spec, func(_ *ir.Value, carried, _ []*ir.Value) []*ir.Value { return advance(carried[1]) })[1]
}

func svmClassifier(n *node) []value {
	labels, perClass, transform := n.requiredLabels("classlabels_ints"), n.attrInts("vectors_per_class"), n.postTransform()
	hasOdds := len(n.attrFloats("prob_a"))+len(n.attrFloats("prob_b")) > 0
	if !slices.ContainsFunc(perClass, func(count int) bool { return count != 0 }) {
		scores := n.withoutVectors(labels.count())
		index := n.best(scores)
		if labels.count() == 2 && !hasOdds { // ONNX Runtime then takes a high score of either class for the second
			top, high := n.Reduce(elem.ReduceMax, scores, 1), elem.Greater
			bound := 0.0
			if slices.Min(n.attrFloats("coefficients")) >= 0 {
				high, bound = elem.GreaterEqual, 0.5
			}
			index = n.Select(n.is(top, high, bound), n.Dim(one), index)
		}
		return n.classified(index, labels, n.transformed(scores, transform))
	}
	if labels.count() < 2 {
		ir.Failf("support vectors need at least two classes")
	}
	pairs := classPairs{n, labels.count()}
	decisions := pairs.decisions(perClass)
	// The diagonal gives every class one more vote.
	votes := n.Binary(elem.Equal, n.is(decisions, elem.Greater, 0), pairs.compare(elem.Less))
	index := n.Reduce(elem.ArgMax, n.sum(n.Cast(votes, dtype.F32), 2), 1)
	switch {
	case hasOdds:
		return n.classified(index, labels, n.transformed(pairs.probabilities(decisions), transform))
	case labels.count() == 2:
		return n.classified(index, labels, n.twoSided(pairs.listed(decisions), transform != noTransform, transform))
	}
	return n.classified(index, labels, n.transformed(pairs.listed(decisions), transform))
}
