package cpu

import (
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// One walk down a tree waits for each node in turn, and no predictor can guess its branches. So several walks take their
// steps together, without branches: down one tree for many rows, or down many trees for a row that is left over.
const (
	walksAtOnce = 8
	// stepsAtOnce are taken between two looks at whether all the walks have ended.
	stepsAtOnce = 6
	// treeBlockBytes of rows go through one tree after another, and stay in the cache with it.
	treeBlockBytes = 32 << 10
)

// A treeNode has the words of a node of [ir.Trees].
type treeNode[F float32 | float64, U uint32 | uint64, I int32 | int64] struct {
	threshold    F
	column, next U
	leaf         I
}

// walks has a number for each of the walks that go together.
type walks [walksAtOnce]uint

// A forest is the operands and the result of an [ir.Trees].
type forest[F float32 | float64, U uint32 | uint64, I int32 | int64] struct {
	ir.Trees
	x, weights, out []F
	roots, starts   []int32
	nodes           []treeNode[F, U, I]
	columns, width  int
}

func prepareTrees(op ir.Trees, s *kernels.Step) kernel {
	if s.Out.DType == dtype.F64 {
		return treeKernel[float64, uint64, int64](op, s)
	}
	return treeKernel[float32, uint32, int32](op, s)
}

// treeKernel gives each chunk whole rows, so the sums do not depend on the number of threads.
func treeKernel[F float32 | float64, U uint32 | uint64, I int32 | int64](op ir.Trees, s *kernels.Step) kernel {
	return func(b *binder) {
		args, out := b.resolveAll(s.Args), b.resolve(s.Out)
		rows, columns, trees, width := out.Dims[0], args[0].Dims[1], args[1].Len(), args[3].Dims[1]
		block := roundUp(treeBlockBytes/(max(1, columns)*out.DType.Size())+1, walksAtOnce)
		cost := float64(rows) * (float64(trees)*float64(4*op.Depth+2*width+8) + float64(op.Targets))
		b.addRanges(rows, cost, func(w *worker, first, end int) {
			bytes := func(i int) []byte { return w.array(&args[i]).Bytes() }
			f := forest[F, U, I]{
				Trees: op, columns: columns, width: width,
				x: elem.As[F](bytes(0)), weights: elem.As[F](bytes(3)), out: elem.As[F](w.array(&out).Bytes()),
				roots: elem.As[int32](bytes(1)), starts: elem.As[int32](bytes(4)),
				nodes: unsafe.Slice((*treeNode[F, U, I])(unsafe.Pointer(unsafe.SliceData(bytes(2)))), args[2].Dims[0]),
			}
			for ; first < end; first += block {
				f.score(w, first, min(first+block, end))
			}
		})
	}
}

// score computes the rows from first to end.
func (f *forest[F, U, I]) score(w *worker, first, end int) {
	identity := F(f.Identity())
	for row := first; row < end; row++ {
		w.spend(f.Targets)
		scores := f.out[row*f.Targets:][:f.Targets]
		for i := range scores {
			scores[i] = identity
		}
	}
	var at, rowStarts, oneRow walks
	for i := range rowStarts {
		rowStarts[i] = uint(i * f.columns)
	}
	work, rest := walksAtOnce*(1+f.Depth+f.width), end-(end-first)%walksAtOnce
	if rest > first {
		for _, root := range f.roots {
			for row, r := first, uint(root); row < rest; row += walksAtOnce {
				w.spend(work)
				at = walks{r, r, r, r, r, r, r, r}
				descend(&at, &rowStarts, f.nodes, f.x[row*f.columns:])
				f.collect(at[:], f.out[row*f.Targets:], f.Targets)
			}
		}
	}
	for row := rest; row < end; row++ {
		for tree := 0; tree < len(f.roots); tree += walksAtOnce {
			w.spend(work)
			roots := f.roots[tree:min(tree+walksAtOnce, len(f.roots))]
			for i, root := range roots { // any other walks stay where they have ended, or start at node 0
				at[i] = uint(root)
			}
			descend(&at, &oneRow, f.nodes, f.x[row*f.columns:])
			f.collect(at[:len(roots)], f.out[row*f.Targets:], 0)
		}
	}
}

// descend takes each walk from a node to its leaf. It is spelt out so that the walks stay in registers.
func descend[F float32 | float64, U uint32 | uint64, I int32 | int64](at, rowStarts *walks, nodes []treeNode[F, U, I], x []F) {
	step := func(at, rowStart uint) uint {
		node, passes := &nodes[at], uint(0)
		if x[rowStart+uint(node.column)] >= node.threshold {
			passes = 1
		}
		return uint(node.next) + passes
	}
	rows := *rowStarts
	a, b, c, d, e, f, g, h := at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
	for {
		left := -min(nodes[a].leaf, nodes[b].leaf, nodes[c].leaf, nodes[d].leaf, nodes[e].leaf, nodes[f].leaf, nodes[g].leaf, nodes[h].leaf)
		for range min(int(left), stepsAtOnce) {
			a = step(a, rows[0])
			b = step(b, rows[1])
			c = step(c, rows[2])
			d = step(d, rows[3])
			e = step(e, rows[4])
			f = step(f, rows[5])
			g = step(g, rows[6])
			h = step(h, rows[7])
		}
		if left <= stepsAtOnce {
			at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7] = a, b, c, d, e, f, g, h
			return
		}
	}
}

// collect combines the weights of some leaves with scores, of which those for one leaf are stride after the last.
func (f *forest[F, U, I]) collect(at []uint, scores []F, stride int) {
	nodes, starts, weights, row := f.nodes, f.starts, f.weights, 0
	if f.width == 1 && f.Combine == elem.Add { // as in all boosted trees
		for _, node := range at {
			leaf := nodes[node].leaf
			scores[row+int(starts[leaf])] += weights[leaf]
			row += stride
		}
		return
	}
	for _, node := range at {
		leaf := int(nodes[node].leaf)
		from := weights[leaf*f.width:][:f.width]
		to := scores[row+int(starts[leaf]):][:len(from)]
		switch row += stride; f.Combine {
		case elem.Add:
			for i, weight := range from {
				to[i] += weight
			}
		case elem.Min:
			for i, weight := range from {
				to[i] = min(to[i], weight)
			}
		default:
			for i, weight := range from {
				to[i] = max(to[i], weight)
			}
		}
	}
}
