package main

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensor"
)

// The built-in network has a convolution, a look-up, attention, a loop, a branch, a size that depends on data, and
// axes that an input chooses, so that it is a family of graphs.
const (
	width = 8 // of its channels
	words = 256
	scale = 0.25 // of its attention
)

type network struct{ filters, table, matrix []float32 }

func uniform(random *rand.Rand, n int, bound float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = bound * (2*random.Float32() - 1)
	}
	return values
}

func newNetwork(random *rand.Rand) *network {
	return &network{uniform(random, width*width*9, 0.2), uniform(random, words*width, 1), uniform(random, width*width, 0.5)}
}

// write returns the path of the model. Its table lies in a file of its own if it is external.
func (n *network) write(dir string, external bool) (string, error) {
	type attrs = onnxtest.Attrs
	m := onnxtest.New(18)
	x, ids := m.Input("x", dtype.F32, "batch", width, "height", "length"), m.Input("ids", dtype.I64, "batch")
	trips, axes := m.Input("trips", dtype.I64), m.Input("axes", dtype.I64, 2)
	table := m.Const(tensor.Of(n.table, words, 1, width))
	x = m.Op("Relu", m.Op("Conv", x, tensor.Of(n.filters, width, width, 3, 3), attrs{"pads": []int{1, 1, 1, 1}}))
	swap := attrs{"perm": []int{0, 2, 1}}
	x = m.Op("Add", m.Op("Transpose", m.Op("Reshape", x, []int{0, width, -1}), swap), m.Op("Gather", table, ids))
	x = m.Op("MatMul", m.Op("Softmax", m.Op("Mul", m.Op("MatMul", x, m.Op("Transpose", x, swap)), scale)), x)

	body, then, otherwise := m.Subgraph(), m.Subgraph(), m.Subgraph()
	body.Input("trip", dtype.I64)
	body.Output(body.Op("Identity", body.Input("going", dtype.Bool)),
		body.Op("Tanh", body.Op("MatMul", body.Input("state", dtype.F32, nil, nil, width), tensor.Of(n.matrix, width, width))))
	x = m.Op("Loop", trips, "", x, attrs{"body": body})
	then.Output(then.Op("Neg", x))
	otherwise.Output(otherwise.Op("Abs", x))
	x = m.Op("If", m.Op("Greater", m.Op("ReduceMax", ids, attrs{"keepdims": 0}), words/2),
		attrs{"then_branch": then, "else_branch": otherwise})
	for _, v := range [][2]string{{"y", m.Op("ReduceSum", x, axes)}, {"odd", m.Op("NonZero", m.Op("Mod", ids, 2))}} {
		m.Op("Identity", v[1])
		m.Graph.Nodes[len(m.Graph.Nodes)-1].Outputs[0] = v[0]
		m.Output(v[0])
	}
	path := filepath.Join(dir, "whole.onnx")
	var err error
	if stored := m.Graph.Initializers[0]; external {
		path, stored.External = filepath.Join(dir, "external.onnx"), map[string]string{"location": "table.bin"}
		var data []byte
		if data, err = binary.Append(nil, binary.LittleEndian, n.table); err == nil {
			err = os.WriteFile(filepath.Join(dir, "table.bin"), data, 0o600)
		}
	}
	return path, errors.Join(err, os.WriteFile(path, m.Encode(), 0o600))
}

// request draws inputs, and works out their results in plain loops that share nothing with kn.
func (n *network) request(random *rand.Rand) request {
	batch, height, length, trips := 1+random.IntN(3), 1+random.IntN(8), 1+random.IntN(8), random.IntN(4)
	x, ids, odd := uniform(random, batch*width*height*length, 1), make([]int64, batch), []int64{}
	for i := range ids {
		if ids[i] = random.Int64N(words); ids[i]%2 == 1 {
			odd = append(odd, int64(i))
		}
	}
	kept := random.IntN(3)
	axes := []int64{int64(kept+1) % 3, int64(kept+2) % 3}
	if random.IntN(50) == 0 { // rare spellings of the axes, so that variants are dropped and compiled again
		axes[random.IntN(2)] -= 3
		axes[0], axes[1] = axes[1], axes[0]
	}
	dims := []int{1, 1, 1}
	dims[kept] = []int{batch, height * length, width}[kept]
	sums := make([]float64, dims[kept])
	for sample, id := range ids {
		rows := attend(n.embed(x[sample*width*height*length:], height, length, int(id)))
		for pixel, row := range rows {
			for range trips {
				row = n.step(row)
			}
			for channel, v := range row {
				if v = -v; slices.Max(ids) <= words/2 {
					v = math.Abs(v)
				}
				sums[[]int{sample, pixel, channel}[kept]] += v
			}
		}
	}
	return request{
		inputs: kn.Tensors{
			"x": tensor.Of(x, batch, width, height, length), "ids": tensor.Of(ids),
			"trips": tensor.Scalar(int64(trips)), "axes": tensor.Of(axes),
		},
		want: kn.Tensors{"y": tensor.Of(sums, dims...).Cast(dtype.F32), "odd": tensor.Of(odd, 1, len(odd))},
	}
}

type row = [width]float64

// embed convolves one image, and adds a word of the table to each pixel.
func (n *network) embed(image []float32, height, length, id int) []row {
	rows := make([]row, height*length)
	for pixel := range rows {
		for filter := range width {
			sum := 0.0
			for i, weight := range n.filters[filter*width*9:][:width*9] {
				if y, x := pixel/length+i%9/3-1, pixel%length+i%3-1; y >= 0 && y < height && x >= 0 && x < length {
					sum += float64(weight) * float64(image[(i/9*height+y)*length+x])
				}
			}
			rows[pixel][filter] = max(sum, 0) + float64(n.table[id*width+filter])
		}
	}
	return rows
}

func attend(rows []row) []row {
	results := make([]row, len(rows))
	for i, query := range rows {
		total := 0.0
		for _, key := range rows {
			score := 0.0
			for c := range width {
				score += scale * query[c] * key[c]
			}
			total += math.Exp(score)
			for c := range width {
				results[i][c] += math.Exp(score) * key[c]
			}
		}
		for c := range width {
			results[i][c] /= total
		}
	}
	return results
}

func (n *network) step(in row) (out row) {
	for c := range out {
		for k, v := range in {
			out[c] += v * float64(n.matrix[k*width+c])
		}
		out[c] = math.Tanh(out[c])
	}
	return out
}

// networkMistakes fail in the midst of a run, or never end.
var networkMistakes = []mistake{
	{"an index out of range", kn.ErrInput, func(in kn.Tensors, _ string) {
		in["ids"] = tensor.Scalar[int64](words).Broadcast(in["ids"].Dims()...)
	}},
	{"an axis out of range", kn.ErrInput, func(in kn.Tensors, _ string) { in["axes"] = tensor.Of([]int64{0, 3}) }},
	{"an image beyond any memory", limits.ErrExceeded, func(in kn.Tensors, _ string) {
		in["x"] = tensor.Scalar[float32](0).Broadcast(in["x"].Dims()[0], width, 1<<20, 1<<20)
	}},
	{"an endless loop", context.DeadlineExceeded, func(in kn.Tensors, _ string) { in["trips"] = tensor.Scalar[int64](1 << 40) }},
}
