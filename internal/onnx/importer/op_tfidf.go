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

// A gramCounter finds the n-grams of a pool, which it holds as a tree of their beginnings. The root is 0.
type gramCounter struct {
	next    map[[2]int64]int64 // from a beginning and an item to a longer beginning
	ending  [][]int            // by beginning: the n-grams that it is the whole of
	longest int
	skips   int

	columns []int     // by n-gram
	weights []float64 // likewise
	isOnce  bool      // whether an n-gram counts only once in a row
}

func tfIdf(n *node) *ir.Value {
	x, pool := n.gramItems()
	starts, shortest := append(n.requiredInts("ngram_counts"), len(pool)), n.requiredInt("min_gram_length")
	c := &gramCounter{
		next: map[[2]int64]int64{}, ending: make([][]int, 1), longest: n.requiredInt("max_gram_length"),
		skips: n.requiredInt("max_skip_count"), columns: n.requiredInts("ngram_indexes"), weights: n.attrFloats("weights"),
	}
	if !slices.IsSorted(starts) || starts[0] < 0 || len(c.columns) == 0 || slices.Min(c.columns) < 0 || c.skips < 0 {
		ir.Failf("ngram_counts must rise within the pool, and neither it, ngram_indexes nor max_skip_count be negative")
	}
	grams := 0
	for length := 1; length < len(starts); length++ {
		for gram := range slices.Chunk(pool[starts[length-1]:starts[length]], length) {
			if len(gram) < length {
				ir.Failf("the pool's part for n-grams of %d items is not a multiple of that", length)
			} else if length >= shortest {
				c.insert(gram, grams)
			}
			grams++
		}
	}
	n.required("mode", onnxpb.StringKind)
	mode := n.choice("mode", "TF", "IDF", "TFIDF")
	if c.isOnce = mode == "IDF"; c.weights == nil || mode == "TF" {
		c.weights = slices.Repeat([]float64{1}, grams)
	}
	if len(c.columns) != grams || len(c.weights) != grams {
		ir.Failf("the pool has %d n-grams, but there are %d indexes and %d weights", grams, len(c.columns), len(c.weights))
	}
	width := slices.Max(c.columns) + 1
	result := ir.Type{DType: dtype.F32, Shape: x.WithSize(x.Rank()-1, shape.Fixed(width)).Shape}
	return n.Host("count_grams", []*ir.Value{x}, []ir.Type{result}, nil, func(h ir.HostRun, args []array.Array) {
		items, last := elem.As[int64](args[0].Data), len(args[0].Dims)-1
		length, counts := args[0].Dims[last], h.Numbers(0, append(slices.Clone(args[0].Dims[:last]), width)...)
		seen := map[int]bool{}
		for row := range counts.Len() / width {
			clear(seen)
			c.count(h, items[row*length:][:length], elem.As[float32](counts.Data)[row*width:][:width], seen)
		}
	})[0]
}

// gramItems returns the input and the pool, both as i64.
func (n *node) gramItems() (x *ir.Value, pool []int64) {
	if x = n.atLeastRanked(0, 1); x.DType != dtype.String {
		return n.Cast(x, dtype.I64), n.required("pool_int64s", onnxpb.IntsKind).Ints
	}
	words, first := n.required("pool_strings", onnxpb.StringsKind).Strings, map[string]int64{}
	for i, word := range words {
		if _, seen := first[word]; !seen {
			first[word] = int64(i)
		}
		pool = append(pool, first[word])
	}
	return n.positionsIn(x, words), pool
}

func (c *gramCounter) insert(gram []int64, number int) {
	var at int64
	for _, item := range gram {
		if c.next[[2]int64{at, item}] == 0 {
			c.next[[2]int64{at, item}], c.ending = int64(len(c.ending)), append(c.ending, nil)
		}
		at = c.next[[2]int64{at, item}]
	}
	c.ending[at] = append(c.ending[at], number)
}

// count adds up the n-grams whose items are evenly spaced in a row.
func (c *gramCounter) count(h ir.HostRun, row []int64, counts []float32, seen map[int]bool) {
	for step := 1; step-1 <= c.skips && step <= len(row); step++ {
		h.Spend(0)
		for start := range row {
			for i, length, at := start, 1, int64(0); i < len(row) && length <= c.longest; i, length = i+step, length+1 {
				if at = c.next[[2]int64{at, row[i]}]; at == 0 {
					break
				}
				for _, gram := range c.ending[at] {
					if (length > 1 || step == 1) && !seen[gram] {
						if counts[c.columns[gram]] += float32(c.weights[gram]); c.isOnce {
							seen[gram] = true
						}
					}
				}
			}
		}
	}
}
