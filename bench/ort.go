package main

import (
	"errors"
	"fmt"
	"os"
	"sync"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

const libraryVariable = "KN_ORT_LIBRARY"

// startORT loads the library, and returns its version.
var startORT = sync.OnceValues(func() (string, error) {
	library := os.Getenv(libraryVariable)
	if library == "" {
		return "", fmt.Errorf("%s is not set: use bench/run, or set it to what bench/install-ort prints", libraryVariable)
	}
	// The library reads this as it starts, before DisableTelemetry can be called.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return "", err
	}
	ort.SetSharedLibraryPath(library)
	if err := ort.InitializeEnvironment(ort.WithLogLevelError()); err != nil {
		return "", err
	}
	return ort.GetVersion(), ort.DisableTelemetry()
})

type ortSession struct {
	*ort.AdvancedSession
	values []ort.Value
}

func openORT(j job, inputs, outputs kn.Tensors) (_ session, err error) {
	s := &ortSession{}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := errors.Join(s.add(j.Inputs, inputs, inputValue), s.add(j.Outputs, outputs, sharedValue)); err != nil {
		return nil, err
	}
	in, out := s.values[:len(j.Inputs)], s.values[len(j.Inputs):]
	return s, withOptions(j, func(options *ort.SessionOptions) (err error) {
		s.AdvancedSession, err = ort.NewAdvancedSession(j.Model, j.Inputs, j.Outputs, in, out, options)
		return err
	})
}

func withOptions(j job, use func(*ort.SessionOptions) error) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	err = errors.Join(options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelEnableAll), options.SetIntraOpNumThreads(j.Threads))
	if err == nil {
		err = use(options)
	}
	return errors.Join(err, options.Destroy())
}

func (s *ortSession) add(names []string, tensors kn.Tensors, convert func(*tensor.Tensor) (ort.Value, error)) error {
	for _, name := range names {
		value, err := convert(tensors[name])
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
		s.values = append(s.values, value)
	}
	return nil
}

func (s *ortSession) Close() (err error) {
	if s.AdvancedSession != nil {
		err = s.Destroy()
	}
	for _, value := range s.values {
		err = errors.Join(err, value.Destroy())
	}
	return err
}

// bytesOf returns the memory of a valid, contiguous tensor.
func bytesOf(t *tensor.Tensor) []byte {
	a, _ := (*array.Handle)(t).Unwrap()
	return a.Bytes()
}

// sharedValue returns a value over the memory of t.
func sharedValue(t *tensor.Tensor) (ort.Value, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	if len(t.Dims()) == 0 {
		return nil, fmt.Errorf("onnxruntime_go cannot share the memory of a scalar %v", t.DType())
	}
	var dims ort.Shape
	for _, n := range t.Dims() {
		dims = append(dims, int64(n))
	}
	data := bytesOf(t)
	if len(data) == 0 {
		data = make([]byte, 8) // onnxruntime_go refuses an empty buffer, even for no elements
	}
	// ONNX Runtime numbers the element types as ONNX does.
	return ort.NewCustomDataTensor(dims, data, ort.TensorElementDataType(onnxpb.DataTypeOf(t.DType())))
}

var scalarValues = map[dtype.Type]func(*tensor.Tensor) (ort.Value, error){
	dtype.Bool: scalarValue[bool], dtype.I32: scalarValue[int32], dtype.I64: scalarValue[int64],
	dtype.F32: scalarValue[float32], dtype.F64: scalarValue[float64],
}

// inputValue is like sharedValue, but copies a scalar.
func inputValue(t *tensor.Tensor) (ort.Value, error) {
	if convert := scalarValues[t.DType()]; convert != nil && len(t.Dims()) == 0 {
		return convert(t)
	}
	return sharedValue(t)
}

func scalarValue[T interface {
	dtype.Element
	ort.TensorData
}](t *tensor.Tensor) (ort.Value, error) {
	data, err := tensor.Data[T](t)
	if err != nil {
		return nil, err
	}
	return ort.NewScalar(data[0])
}
