package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// labels name the axes of a tensor. The axes under an ellipsis are -1, -2 and so on from the last, so that they
// broadcast, and sort before the letters.
type labels = []rune

// A term is an operand of an Einsum.
type term struct {
	*ir.Value
	labels labels
}

// parseLabels reads one term, in which an ellipsis stands for the given number of axes.
func parseLabels(text string, hidden int) (list labels) {
	before, after, hasEllipsis := strings.Cut(text, "...")
	if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		ir.Failf("the term %q may hold only letters and one ellipsis", text)
	}
	list = labels(before)
	for i := hidden; hasEllipsis && i > 0; i-- {
		list = append(list, rune(-i))
	}
	return append(list, labels(after)...)
}

func parseEquation(equation string, operands []*ir.Value) (terms []term, result labels) {
	left, right, isExplicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	texts, counts, hidden := strings.Split(left, ","), map[rune]int{}, 0
	if len(texts) != len(operands) {
		ir.Failf("the equation %q has %d terms for %d inputs", equation, len(texts), len(operands))
	}
	for i, x := range operands {
		unnamed := x.Rank() - len(parseLabels(texts[i], 0))
		t := term{x, parseLabels(texts[i], unnamed)}
		if len(t.labels) != x.Rank() {
			ir.Failf("the term %q does not fit %v", texts[i], x.Type)
		}
		for _, label := range t.labels {
			counts[label]++
		}
		terms, hidden = append(terms, t), max(hidden, unnamed)
	}
	if !isExplicit {
		isSummed := func(label rune) bool { return label > 0 && counts[label] > 1 }
		return terms, slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), isSummed)
	}
	result = parseLabels(right, hidden)
	for i, label := range result {
		if counts[label] == 0 || slices.Contains(result[:i], label) {
			ir.Failf("the letter %q in the result of %q is repeated, or in no input", label, equation)
		}
	}
	return terms, result
}

// einsum multiplies its operands from the left, two at a time, and sums over each label as soon as it can.
func einsum(n *node) *ir.Value {
	terms, result := parseEquation(n.required("equation", onnxpb.StringKind).String, n.all())
	neededFrom := func(first int) labels {
		needed := slices.Clone(result)
		for _, t := range terms[first:] {
			needed = append(needed, t.labels...)
		}
		return needed
	}
	total := n.keepOnly(terms[0], neededFrom(1))
	for i, t := range terms[1:] {
		later := neededFrom(i + 2)
		total = n.contract(total, n.keepOnly(t, slices.Concat(later, total.labels)), later)
	}
	return n.arrange(total, result)
}

// keepOnly takes the diagonal where a label is repeated, and sums over the labels that are not needed.
func (im *importer) keepOnly(t term, needed labels) term {
	for i := len(t.labels) - 1; i > 0; i-- {
		if first := slices.Index(t.labels, t.labels[i]); first < i {
			return im.keepOnly(im.diagonal(t, first, i), needed)
		}
	}
	var summed []int
	for axis, label := range t.labels {
		if !slices.Contains(needed, label) {
			summed = append(summed, axis)
		}
	}
	if summed == nil {
		return t
	}
	return term{im.sum(t.Value, summed...), array.Pick(t.labels, array.OtherAxes(t.Rank(), summed))}
}

func (im *importer) diagonal(t term, i, j int) term {
	size := im.Unify("the size of a repeated letter", t.Shape[i], t.Shape[j])
	order := append(array.OtherAxes(t.Rank(), []int{i, j}), i)
	square := im.Flatten(im.Permute(t.Value, append(slices.Clone(order), j)...), t.Rank()-2, t.Rank())
	return term{im.Gather(square, im.Mul(im.Iota(size), im.Dim(size.Add(one))), -1), array.Pick(t.labels, order)}
}

func (im *importer) arrange(t term, wanted labels) *ir.Value {
	order := make([]int, len(wanted))
	for i, label := range wanted {
		order[i] = slices.Index(t.labels, label)
	}
	return im.Permute(t.Value, order...)
}

// contract multiplies two terms as a batch of matrices, summing over the shared labels that are not needed.
func (im *importer) contract(a, b term, needed labels) term {
	var batch, inner, rows labels
	for _, label := range a.labels {
		switch {
		case !slices.Contains(b.labels, label):
			rows = append(rows, label)
		case slices.Contains(needed, label):
			batch = append(batch, label)
		default:
			inner = append(inner, label)
		}
	}
	columns := slices.DeleteFunc(slices.Clone(b.labels), func(l rune) bool { return slices.Contains(a.labels, l) })
	x, y := im.arrange(a, slices.Concat(batch, rows, inner)), im.arrange(b, slices.Concat(batch, inner, columns))
	rowSizes, columnSizes := x.Shape[len(batch):len(batch)+len(rows)], y.Shape[len(batch)+len(inner):]
	innerSizes := im.BroadcastShape(x.Shape[len(batch)+len(rows):], y.Shape[len(batch):len(batch)+len(inner)])
	matrices := func(v *ir.Value, down, across shape.Shape) *ir.Value {
		v = im.Broadcast(v, slices.Concat(v.Shape[:len(batch)], down, across))
		return im.Reshape(v, slices.Concat(v.Shape[:len(batch)], shape.Shape{down.Count(), across.Count()}))
	}
	multiply := im.MatMul
	if len(inner) == 0 {
		multiply = im.Mul
	}
	z := multiply(matrices(x, rowSizes, innerSizes), matrices(y, innerSizes, columnSizes))
	z = im.Reshape(z, slices.Concat(z.Shape[:len(batch)], rowSizes, columnSizes))
	return term{z, slices.Concat(batch, rows, columns)}
}
