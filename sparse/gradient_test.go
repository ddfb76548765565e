package sparse_test

import (
	"fmt"
	"testing"

	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/sparse"
)

var (
	gradientShapes = [][2]int{{2, 7}, {5, 2}, {5, 5}, {5, 6}}
	gradientCounts = []int{0, 1, 10}
)

// expectProduct expects y to be the product of two dense matrices, and its gradients with respect to the inputs behind
// them to be those of that product. The picks turn a dense gradient into the shape of the input.
func (e *example) expectProduct(y graph.Value, left, right table, wrt [2]graph.Value, picks [2]func(table) table) {
	product := left.times(right)
	cotangent := e.draw(product.dims...)
	gradients := autodiff.VJP(e.Graph, y, e.feed(cotangent), wrt[:]...)
	e.expect(y, product)
	e.expect(gradients[0], picks[0](cotangent.times(right.transpose())))
	e.expect(gradients[1], picks[1](left.transpose().times(cotangent)))
}

func whole(x table) table { return x }

func (e *example) denseGradients(l layout) {
	l.duplicates = true
	a, x := e.matrix(l), e.draw(append([]int{l.cols, 3}, l.batch...)...)
	input := e.feed(x)
	e.expectProduct(a.MatMul(input), a.dense, x, [2]graph.Value{a.nonzeros, input}, [2]func(table) table{a.pick, whole})
}

func (e *example) sparseGradients(l layout, rightFormat sparse.Format) {
	a, b := e.matrix(l), e.matrix(layout{format: rightFormat, rows: l.cols, cols: 5, count: l.count})
	e.expectProduct(a.MatMulSparse(b.Matrix).Dense(), a.dense, b.dense,
		[2]graph.Value{a.nonzeros, b.nonzeros}, [2]func(table) table{a.pick, b.pick})
}

func TestGradientsOfEveryShapeAndPairOfFormats(t *testing.T) {
	if testing.Short() {
		t.Skip("TestGradientsOnEveryBackend has a sample of these")
	}
	for _, format := range formats {
		for _, size := range gradientShapes {
			t.Run(fmt.Sprint(format, size), func(t *testing.T) {
				t.Parallel()
				e := newExample(false)
				for _, count := range gradientCounts {
					l := layout{format: format, rows: size[0], cols: size[1], count: count}
					e.denseGradients(l)
					for _, rightFormat := range formats {
						e.sparseGradients(l, rightFormat)
					}
				}
				kntest.TestAll(t, e.Graph, e.inputs, e.want, kntest.WithTolerance(0, 1e-5))
			})
		}
	}
}

// The emulated GPU is slow to compile for, so here the shapes and counts take turns, and for fed patterns the pairs too.
func TestGradientsOnEveryBackend(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		for i, format := range formats {
			for j, rightFormat := range formats {
				size, count := gradientShapes[(i+j)%4], []int{10, 1, 0, 10}[(i+3*j)%4]
				if l := (layout{format: format, rows: size[0], cols: size[1], count: count}); !e.fed || j == (i+1)%4 {
					e.denseGradients(l)
					e.sparseGradients(l, rightFormat)
				}
			}
			e.denseGradients(layout{format: format, rows: 5, cols: 6, count: 10, batch: []int{2}})
		}
	})
}

func TestGradientsOfSampledMatMul(t *testing.T) {
	fixedAndFed(t, func(_ *testing.T, e *example) {
		for _, format := range formats {
			a := e.matrix(layout{format: format, rows: 5, cols: 6, count: 10, duplicates: true})
			x, y, cotangent := e.draw(5, 3), e.draw(3, 6), e.draw(5, 6)
			left, right := e.feed(x), e.feed(y)
			gradients := autodiff.VJP(e.Graph, a.SampledMatMul(left, right).Dense(), e.feed(cotangent), a.nonzeros, left, right)
			e.expect(gradients[0], a.pick(x.times(y).masked(cotangent)))
			e.expect(gradients[1], cotangent.masked(a.dense).times(y.transpose()))
			e.expect(gradients[2], x.transpose().times(cotangent.masked(a.dense)))
		}
	})
}
