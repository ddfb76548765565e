package fit

import (
	"bytes"
	"image"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/kn/kn/imageio"
	"github.com/kn/kn/internal/core/array"
)

// Files stands for a column of bytes, and has the paths of the files that hold them. No table can give one.
type Files struct{ arrow.Array }

// checkSpec finds, before any row is blamed, a spec that no image could meet.
func checkSpec(spec imageio.Spec) error {
	pixel, err := imageio.FromImage(image.NewGray(image.Rect(0, 0, 1, 1)))
	if err == nil {
		_, err = pixel.Tensor(spec)
	}
	return err
}

func (f *Feeder) images(column arrow.Array, spec imageio.Spec, refuse func(int, error)) *values {
	files, isFiles := column.(Files)
	if isFiles {
		column = files.Array
	}
	g, v := gather(column, refuse), &values{starts: []int{0}, dims: make([][]int, column.Len())}
	decode := func(position int) (array.Array, error) {
		var contents io.Reader
		if position == missing {
			return array.Array{}, errNull
		} else if isFiles {
			file, err := os.Open(g.leaf.ValueStr(position))
			if err != nil {
				return array.Array{}, err
			}
			defer file.Close()
			contents = file
		} else {
			contents = bytes.NewReader(g.leaf.(interface{ Value(int) []byte }).Value(position))
		}
		picture, err := imageio.Decode(contents, imageio.WithLimits(f.bounds.Set()))
		if err != nil {
			return array.Array{}, err
		}
		t, err := picture.Tensor(spec)
		if err != nil {
			return array.Array{}, err
		}
		return (*array.Handle)(t).Unwrap()
	}
	var pixels [][]byte
	for row, position := range g.positions {
		count := 0
		if a, err := decode(position); err != nil {
			refuse(row, err)
		} else {
			pixels, count, v.dims[row] = append(pixels, a.Bytes()), a.Len(), a.Dims
		}
		v.starts = append(v.starts, v.starts[row]+count)
	}
	all, err := array.New(spec.DType, v.starts[column.Len()])
	for rest := all.Data; err == nil && len(pixels) > 0; pixels = pixels[1:] {
		rest = rest[copy(rest, pixels[0]):]
	}
	v.flat = asTensor(all, err)
	return v
}
