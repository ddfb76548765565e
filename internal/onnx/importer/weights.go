package importer

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strconv"
	"sync"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/files"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// weights gives each tensor of a model one ir.Data, so that every graph built from the model shares it.
type weights struct {
	file   *files.File
	limits quota.Limits

	lock     sync.Mutex
	external map[string]*files.File
	data     map[*onnxpb.Tensor]*ir.Data
	bytes    int64 // of all in data
}

func newWeights(file *files.File, bounds quota.Limits) *weights {
	return &weights{
		file: file, limits: bounds, external: map[string]*files.File{}, data: map[*onnxpb.Tensor]*ir.Data{},
	}
}

// of returns the contents of t, which are held only if they are small.
func (w *weights) of(t *onnxpb.Tensor) *ir.Data {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.data[t] != nil {
		return w.data[t]
	}
	read, err := w.reader(t)
	if err = cmp.Or(err, w.limits.CheckRank(len(t.Dims))); err != nil {
		ir.Failf("tensor %q: %w", t.Name, err)
	}
	ir.Must(0, w.limits.CheckMemory("the total of the weights", w.bytes+int64(t.Bytes())))
	w.bytes += int64(t.Bytes())
	load := func(spare []byte) (array.Array, error) {
		a, err := read(spare)
		if err != nil {
			return array.Array{}, fmt.Errorf("tensor %q: %w", t.Name, err)
		}
		return a, nil
	}
	if t.Bytes() <= onnxpb.SmallBytes {
		w.data[t] = ir.Hold(ir.Must(load(nil)))
	} else {
		w.data[t] = ir.Defer(t.DType, t.Dims, load)
	}
	return w.data[t]
}

// isSettled reports whether a tensor has no more need of any file.
func isSettled(t *onnxpb.Tensor) bool { return t.Err != nil || t.Held.DType.Valid() }

func (w *weights) reader(t *onnxpb.Tensor) (func(spare []byte) (array.Array, error), error) {
	var read func(spare []byte) (array.Array, error)
	err := t.Err
	if !isSettled(t) {
		_, read, err = w.find(t)
	}
	return func(spare []byte) (array.Array, error) {
		if isSettled(t) { // it may have been retained since
			return t.Held, t.Err
		}
		return read(spare)
	}, err
}

// find returns the file that has the elements of t, and a function that reads them from it.
func (w *weights) find(t *onnxpb.Tensor) (*files.File, func(spare []byte) (array.Array, error), error) {
	file, read := w.file, t.Read
	if t.External != nil {
		var offset int64
		var err error
		if file, offset, err = w.locate(t); err != nil {
			return nil, nil, fmt.Errorf("external data: %w", err)
		}
		read = func(r io.ReaderAt, spare []byte) (array.Array, error) { return t.ReadRaw(r, offset, spare) }
	}
	return file, func(spare []byte) (a array.Array, err error) {
		err = file.Read(func(r io.ReaderAt) (err error) {
			a, err = read(r, spare)
			return err
		})
		return a, err
	}, nil
}

// locate returns the file and the offset of external data that is all there.
func (w *weights) locate(t *onnxpb.Tensor) (file *files.File, offset int64, err error) {
	location, size := t.External["location"], int64(t.Bytes())
	key := path.Clean(location) // so that one file is not opened under many names
	if file = w.external[key]; file == nil {
		if file, err = w.file.Beside(location); err != nil {
			return nil, 0, err
		}
		w.external[key] = file
	}
	if text, given := t.External["offset"]; given {
		if offset, err = strconv.ParseInt(text, 10, 64); err != nil || offset < 0 {
			return nil, 0, fmt.Errorf("the offset %q is not a position in a file", text)
		}
	}
	// ONNX's own loader takes a length of 0 as absent.
	if text, given := t.External["length"]; given && text != "0" && text != fmt.Sprint(size) {
		return nil, 0, fmt.Errorf("its length is %s bytes, but %v%v takes %d", text, t.DType, t.Dims, size)
	}
	if offset > file.Size()-size {
		return nil, 0, fmt.Errorf("%s is truncated: it has %d bytes, and %d are needed from byte %d on",
			location, file.Size(), size, offset)
	}
	return file, offset, nil
}

// weight returns a tensor of the file as a constant.
func (im *importer) weight(t *onnxpb.Tensor) *ir.Value {
	return asTensor(im.anyWeight(t), fmt.Sprintf("%q", t.Name))
}

// sparseWeight spreads the values of a sparse tensor over zeros.
func (im *importer) sparseWeight(s *onnxpb.SparseTensor) *ir.Value {
	values, indices, sizes := im.weight(s.Values), im.weight(s.Indices), shape.FromInts(toInts(s.Dims))
	zeros := im.Broadcast(im.Like(values, 0), sizes)
	if indices.DType != dtype.I64 || values.Rank() != 1 {
		ir.Failf("sparse tensor %q has the values %v and the indices %v", s.Values.Name, values.Type, indices.Type)
	}
	if indices.Rank() == 1 {
		zeros, indices = im.flat(zeros), im.Unsqueeze(indices, 1)
	}
	return im.Reshape(im.scatterND(zeros, indices, values, 0), sizes)
}
