package cpu

import (
	"unsafe"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// One walk down a tree waits for each node in turn, and no predictor can guess its branches. So many walks take their
// steps together, without branches: of one tree for many rows, or of many trees if there are few rows.
const (
	walksAtOnce = 16
	// treeBlockBytes of rows go through one tree after another, and stay in the cache with it.
	treeBlockBytes = 32 << 10
)

// A treeNode has the words of a node of [ir.Trees].
type treeNode[F float32 | float64, U uint32 | uint64] struct {
	threshold          F
	column, next, leaf U
}

// A walk is one row on its way down one tree.
type walk struct {
	at         uint
	row, score uint // where the row starts in x and in out
}

// A forest is the operands and the result of an [ir.Trees].
type forest[F float32 | float64, U uint32 | uint64] struct {
	ir.Trees
	x, weights, out []F
	roots, starts   []int32
	nodes           []treeNode[F, U]
	columns, width  int
}

func prepareTrees(op ir.Trees, s *kernels.Step) kernel {
	if s.Out.DType == dtype.F64 {
		return treeKernel[float64, uint64](op, s)
	}
	return treeKernel[float32, uint32](op, s)
}

// treeKernel gives each chunk whole rows, so the sums do not depend on the number of threads.
func treeKernel[F float32 | float64, U uint32 | uint64](op ir.Trees, s *kernels.Step) kernel {
	return func(b *binder) {
		args, out := b.resolveAll(s.Args), b.resolve(s.Out)
		rows, columns, trees, width := out.Dims[0], args[0].Dims[1], args[1].Len(), args[3].Dims[1]
		block := roundUp(treeBlockBytes/(max(1, columns)*out.DType.Size())+1, walksAtOnce)
		cost := float64(rows) * (float64(trees)*float64(4*op.Depth+2*width+8) + float64(op.Targets))
		b.addRanges(rows, cost, func(w *worker, first, end int) {
			bytes := func(i int) []byte { return w.array(&args[i]).Bytes() }
			f := forest[F, U]{
				Trees: op, columns: columns, width: width,
				x: elem.As[F](bytes(0)), weights: elem.As[F](bytes(3)), out: elem.As[F](w.array(&out).Bytes()),
				roots: elem.As[int32](bytes(1)), starts: elem.As[int32](bytes(4)),
				nodes: unsafe.Slice((*treeNode[F, U])(unsafe.Pointer(unsafe.SliceData(bytes(2)))), args[2].Dims[0]),
			}
			for ; first < end; first += block {
				f.score(w, first, min(first+block, end))
			}
		})
	}
}

// score computes the rows from first to end.
func (f *forest[F, U]) score(w *worker, first, end int) {
	identity := F(f.Identity())
	for row := first; row < end; row++ {
		w.spend(f.Targets)
		scores := f.out[row*f.Targets:][:f.Targets]
		for i := range scores {
			scores[i] = identity
		}
	}
	var walks [walksAtOnce]walk
	count := 0
	for _, root := range f.roots {
		for row := first; row < end; row++ {
			walks[count] = walk{uint(root), uint(row * f.columns), uint(row * f.Targets)}
			if count++; count == len(walks) {
				f.finish(w, walks[:])
				count = 0
			}
		}
	}
	f.finish(w, walks[:count])
}

// finish takes some walks to their leaves, and combines the weights there with the scores.
func (f *forest[F, U]) finish(w *worker, walks []walk) {
	steps := 0
	for steps < f.Depth && stepDown(walks, f.nodes, f.x) {
		steps++
	}
	w.spend(len(walks) * (1 + steps + f.width))
	for _, walk := range walks {
		leaf := int(f.nodes[walk.at].leaf)
		weights := f.weights[leaf*f.width:][:f.width]
		scores := f.out[int(walk.score)+int(f.starts[leaf]):][:len(weights)]
		switch f.Combine {
		case elem.Add:
			for i, weight := range weights {
				scores[i] += weight
			}
		case elem.Min:
			for i, weight := range weights {
				scores[i] = min(scores[i], weight)
			}
		default:
			for i, weight := range weights {
				scores[i] = max(scores[i], weight)
			}
		}
	}
}

// stepDown takes one step of each walk, and reports whether any has moved. It is a function of its own so that its
// loop has the registers to itself.
//
//go:noinline
func stepDown[F float32 | float64, U uint32 | uint64](walks []walk, nodes []treeNode[F, U], x []F) bool {
	var moved uint
	for i := range walks {
		walk := &walks[i]
		node := &nodes[walk.at]
		var passes uint
		if x[walk.row+uint(node.column)] >= node.threshold {
			passes = 1
		}
		next := uint(node.next) + passes
		moved |= next ^ walk.at
		walk.at = next
	}
	return moved != 0
}
