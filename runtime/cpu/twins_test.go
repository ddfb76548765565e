package cpu_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// Steps that look alike must keep their own buffers, sizes and constants, as their sizes meet, part and stay.
func TestTwinsKeepWhatIsTheirOwn(t *testing.T) {
	g, scales := graph.New(), []float32{2, 2, 2, 3}
	rows := map[float32]graph.Value{2: g.Const(tensor.Of([]float32{2, -2}, 2)), 3: g.Const(tensor.Of([]float32{3, -3}, 2))}
	for i, scale := range scales {
		x := g.Input(fmt.Sprint("x", i), dtype.F32, shape.Of(fmt.Sprint("n", i), 2))
		g.Output(fmt.Sprint("y", i), g.Mul(g.Relu(x), rows[scale]))
	}
	m, err := kn.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	d := newDrawer()
	for _, lengths := range [][]int{{5, 5, 5, 5}, {5, 9, 5, 9}, {9, 9, 0, 0}, {0, 9, 9, 9}, {70000, 70000, 3, 70000}} {
		inputs := kn.Tensors{}
		for i, n := range lengths {
			inputs[fmt.Sprint("x", i)] = d.floats(n, 2)
		}
		outputs, err := m.Run(t.Context(), inputs)
		if err != nil {
			t.Fatal(err)
		}
		for i, scale := range scales {
			x, _ := tensor.Data[float32](inputs[fmt.Sprint("x", i)])
			y, _ := tensor.Data[float32](outputs[fmt.Sprint("y", i)])
			for j := range x {
				x[j] = max(x[j], 0) * scale * float32(1-j%2*2)
			}
			if !slices.Equal(x, y) {
				t.Errorf("at the lengths %v, output %d is wrong", lengths, i)
			}
		}
	}
}
