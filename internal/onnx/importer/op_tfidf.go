package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// tfIdf counts the n-grams of a pool in each row of integers, by comparing every position with every n-gram.
func tfIdf(n *node) *ir.Value {
	x := n.Cast(n.atLeastRanked(0, 1), dtype.I64)
	pool, starts := n.required("pool_int64s", onnxpb.IntsKind).Ints, n.requiredInts("ngram_counts")
	shortest, longest := n.requiredInt("min_gram_length"), n.requiredInt("max_gram_length")
	skips, places := n.requiredInt("max_skip_count"), n.requiredInts("ngram_indexes")
	starts = append(starts, len(pool))
	if !slices.IsSorted(starts) || starts[0] < 0 || len(places) == 0 || slices.Min(places) < 0 || skips < 0 {
		ir.Failf("ngram_counts must rise within the pool, and neither it, ngram_indexes nor max_skip_count be negative")
	}
	rows := x.Shape[:x.Rank()-1]
	var counts []*ir.Value
	for length := 1; length < len(starts); length++ {
		items := pool[starts[length-1]:starts[length]]
		grams := n.Reshape(n.Const(array.Of(items, len(items))), shape.Of(len(items)/length, length))
		found := n.Broadcast(n.Number(dtype.F32, 0), slices.Concat(rows, grams.Shape[:1]))
		if length >= shortest && length <= longest && len(items) > 0 {
			found = n.countGrams(x, grams, skips)
		}
		counts = append(counts, found)
	}
	found := n.Concat(-1, counts...)
	n.required("mode", onnxpb.StringKind)
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if mode == "IDF" {
		found = n.between(found, 0, 1)
	}
	if weights := n.attrFloats("weights"); weights != nil && mode != "TF" {
		found = n.Mul(found, n.floatVector(dtype.F32, weights))
	}
	zeros := n.Broadcast(n.Like(found, 0), slices.Concat(rows, shape.Of(slices.Max(places)+1)))
	return n.Scatter(zeros, n.intVector(places), found, -1, elem.Add)
}

// countGrams returns how often each of grams [count, length] occurs along the last axis of x, evenly spaced.
func (im *importer) countGrams(x, grams *ir.Value, skips int) *ir.Value {
	size, length, spacings := x.Size(-1), grams.Shape[1], shape.Fixed(skips).Add(one).Min(x.Size(-1))
	if length == one {
		spacings = one
	}
	// Positions are [spacings, starts, 1, length].
	at := im.Add(im.positions(size, 1, 4), im.Mul(im.plus(im.positions(spacings, 0, 4), 1), im.Iota(length)))
	inside := im.Binary(elem.Less, at, im.Dim(size))
	items := im.Gather(x, im.Select(inside, at, im.Dim(zero)), -1)
	matches := im.Reduce(elem.ReduceMin, im.Binary(elem.And, im.Binary(elem.Equal, items, grams), inside), -1)
	return im.sum(im.Cast(matches, dtype.F32), -3, -2)
}
