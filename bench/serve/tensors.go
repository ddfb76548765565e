package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

const (
	inferPath  = "/v2/models/model/infer"
	jsonLength = "Inference-Header-Content-Length"
)

// A testCase is a folder with model.onnx and test_data_set_0.
type testCase struct {
	model    string
	inputs   kn.Tensors
	expected []float32 // of the first output
}

func readCase(folder string) (*testCase, error) {
	c := &testCase{model: filepath.Join(folder, "model.onnx"), inputs: kn.Tensors{}}
	files, _ := filepath.Glob(filepath.Join(folder, "test_data_set_0", "input_*.pb")) // the pattern is sound
	for _, file := range files {
		t, name, err := tensorio.ReadFile(file)
		if c.inputs[name] = t; err != nil {
			return nil, err
		}
	}
	output, _, err := tensorio.ReadFile(filepath.Join(folder, "test_data_set_0", "output_0.pb"))
	if err == nil {
		c.expected, err = tensor.Data[float32](output)
	}
	return c, err
}

func (c *testCase) request(isBinary bool) (header string, body []byte, err error) {
	var inputs []map[string]any
	var raw []byte
	for name, t := range c.inputs {
		input := map[string]any{"name": name, "shape": t.Dims()}
		var data any
		if t.DType() == dtype.I64 {
			input["datatype"] = "INT64"
			data, err = tensor.Data[int64](t)
		} else {
			input["datatype"] = "FP32"
			data, err = tensor.Data[float32](t)
		}
		if err != nil {
			return "", nil, err
		} else if isBinary {
			input["parameters"] = map[string]int{"binary_data_size": binary.Size(data)}
			raw, _ = binary.Append(raw, binary.LittleEndian, data)
		} else {
			input["data"] = data
		}
		inputs = append(inputs, input)
	}
	body, err = json.Marshal(map[string]any{"inputs": inputs, "parameters": map[string]bool{"binary_data_output": isBinary}})
	if header = jsonHeader; isBinary {
		header = fmt.Sprintf("%s: %d", jsonLength, len(body))
	}
	return header, append(body, raw...), err
}

func (c *testCase) check(response *http.Response, answer []byte) error {
	var got struct{ Outputs [1]struct{ Data []float32 } }
	values := &got.Outputs[0].Data
	var err error
	if start, notBinary := strconv.Atoi(response.Header.Get(jsonLength)); notBinary == nil {
		*values = make([]float32, len(c.expected))
		_, err = binary.Decode(answer[start:], binary.LittleEndian, *values)
	} else {
		err = json.Unmarshal(answer, &got)
	}
	allowed := 1e-4 * float64(max(slices.Max(c.expected), -slices.Min(c.expected)))
	if err == nil && !slices.EqualFunc(*values, c.expected, func(a, b float32) bool { return math.Abs(float64(a-b)) <= allowed }) {
		err = errors.New("the answer is not the case's")
	}
	return err
}

// served checks one answer in a hundred, since checking takes time from the server.
func (c *testCase) served(name string, s *server, isBinary bool) (side, error) {
	header, body, err := c.request(isBinary)
	var answers atomic.Int64
	return s.post(name, *clients, inferPath, header, body, func(response *http.Response, answer []byte) (int, error) {
		if answers.Add(1)%100 != 1 {
			return 1, nil
		}
		return 1, c.check(response, answer)
	}), err
}

// inProcess calls the model with a batch of so many copies of the inputs, into outputs that it keeps.
func (c *testCase) inProcess(m *kn.Model, callers, copies int) side {
	inputs := kn.Tensors{}
	for name, t := range c.inputs {
		if inputs[name] = t; copies > 1 {
			dims := t.Dims()
			inputs[name] = t.Broadcast(append([]int{copies}, dims...)...).Reshape(append([]int{-1}, dims[1:]...)...).Clone()
		}
	}
	return side{fmt.Sprintf("in the process, %d x batch of %d", callers, copies), callers, func() (func() (int, error), func(), error) {
		outputs := kn.Tensors{}
		return func() (int, error) { return copies, m.RunInto(context.Background(), inputs, outputs) }, func() {}, nil
	}}
}

func againstProcess(folder string) error {
	c, err := readCase(folder)
	if err != nil {
		return err
	}
	m, err := kn.Open(c.model)
	if err != nil {
		return err
	}
	defer m.Close()
	s, err := startKN(c.model)
	if err != nil {
		return err
	}
	defer s.stop()
	served, err := c.served("kncli serve, binary tensors", s, true)
	if err != nil {
		return err
	}
	cores := runtime.GOMAXPROCS(0)
	sides := []side{served, c.inProcess(m, 1, 1), c.inProcess(m, cores, 1)}
	if m.RowsAreIndependent() {
		sides = append(sides, c.inProcess(m, cores, 8))
	}
	return compare("requests", sides...)
}

func againstFastAPI(folder string) error {
	c, err := readCase(folder)
	if err != nil {
		return err
	}
	var sides []side
	for i, start := range []func(string) (*server, error){startKN, startFastAPI} {
		s, err := start(c.model)
		if err != nil {
			return err
		}
		defer s.stop()
		served, err := c.served([]string{"kncli serve", "FastAPI and ONNX Runtime"}[i], s, false)
		if sides = append(sides, served); err != nil {
			return err
		}
	}
	return compare("requests", sides...)
}
