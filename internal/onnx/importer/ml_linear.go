package importer

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// features returns input 0 as f32 [samples, features].
func (n *node) features() *ir.Value { return n.Cast(n.rowsOf(n.in(0)), dtype.F32) }

// rowLength returns the length of each of so many rows that the values of an attribute fill.
func rowLength(name string, values []float64, rows int) int {
	if rows < 1 || len(values) == 0 || len(values)%rows != 0 {
		ir.Failf("the attribute %q has %d values, which do not make %d rows", name, len(values), rows)
	}
	return len(values) / rows
}

// products returns the product of each row of x with each of so many rows, which the values of an attribute fill.
func (im *importer) products(x *ir.Value, name string, values []float64, rows int) *ir.Value {
	length := rowLength(name, values, rows)
	matrix := im.Reshape(im.floatVector(x.DType, values), shape.Of(rows, length))
	return im.MatMul(im.withColumns(x, "the number of features", length), im.Transpose(matrix))
}

func (n *node) linearScores(count int, intercepts []float64) *ir.Value {
	scores := n.products(n.features(), "coefficients", n.attrFloats("coefficients"), count)
	if len(intercepts) == 0 {
		return scores
	}
	requireLength("intercepts", len(intercepts), count)
	return n.Add(scores, n.floatVector(dtype.F32, intercepts))
}

func linearRegressor(n *node) *ir.Value {
	return n.transformed(n.linearScores(n.attrInt("targets", 1), n.attrFloats("intercepts")), n.postTransform())
}

func linearClassifier(n *node) []value {
	n.irrelevant("multi_class") // it says how the model was trained
	labels, intercepts, transform := n.classLabels("classlabels_ints"), n.attrFloats("intercepts"), n.postTransform()
	count := len(intercepts)
	if count == 0 {
		count = labels.count()
	}
	scores := n.linearScores(count, intercepts)
	switch {
	case count == 1 && labels.count() == 2:
		return n.classified(n.exceeds(scores, 0), labels, n.twoSided(scores, true, transform))
	case count == 1 && len(labels.strings) > 0:
		return n.classified(n.exceeds(scores, 0), classLabels{strings: []string{"0", "1"}}, n.transformed(scores, transform))
	case count == 1:
		return []value{n.exceeds(scores, 0), n.transformed(scores, transform)}
	case count != labels.count():
		ir.Failf("it has %d intercepts, but %d labels", count, labels.count())
	}
	return n.classified(n.best(scores), labels, n.transformed(scores, transform))
}
