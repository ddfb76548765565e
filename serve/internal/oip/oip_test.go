package oip

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kn/kn/serve/internal/budget"
	pb "github.com/kn/kn/serve/internal/inferencepb"
	"github.com/kn/kn/serve/internal/refusal"
)

func memory() *budget.Account { return budget.NewPool(64 << 20).Open() }

func body(datatype, shape, data string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"data":%s}]}`, datatype, shape, data)
}

var elements = []struct{ datatype, shape, data, written, raw string }{
	{"BOOL", "[2]", "[true,false]", "", "\x01\x00"},
	{"INT8", "[2]", "[-128,127]", "", "\x80\x7f"},
	{"INT16", "[1]", "[-2]", "", "\xfe\xff"},
	{"INT32", "[1]", "[3.0]", "[3]", "\x03\x00\x00\x00"},
	{"INT64", "[1]", "[-9007199254740993]", "", "\xff\xff\xff\xff\xff\xff\xdf\xff"},
	{"UINT8", "[2,2]", "[ [1,2], [3,255] ]", "[1,2,3,255]", "\x01\x02\x03\xff"},
	{"UINT16", "[]", "258", "[258]", "\x02\x01"},
	{"UINT32", "[]", "[1]", "", "\x01\x00\x00\x00"},
	{"UINT64", "[1]", "[18446744073709551615]", "", "\xff\xff\xff\xff\xff\xff\xff\xff"},
	{"FP16", "[2]", `[1.5,"Infinity"]`, "", "\x00\x3e\x00\x7c"},
	{"BF16", "[1]", "[-2]", "", "\x00\xc0"},
	{"FP32", "[3]", `[0.1,"-Infinity","NaN"]`, "", "\xcd\xcc\xcc\x3d\x00\x00\x80\xff\x00\x00\xc0\x7f"},
	{"FP64", "[1]", "[0.1]", "", "\x9a\x99\x99\x99\x99\x99\xb9\x3f"},
	{"FP32", "[2,0]", "[[],[]]", "[]", ""},
	{"BYTES", "[2]", `["\u00e9\"",""]`, `["é\"",""]`, "\x03\x00\x00\x00é\"\x00\x00\x00\x00"},
	{"BYTES", "[]", `["a"]`, "", "\x01\x00\x00\x00a"},
	{"BYTES", "[0,3]", `[]`, "", ""},
}

func binaryBody(datatype, shape, raw string) (whole []byte, jsonLength string) {
	head := fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"parameters":{"binary_data_size":%d}}]}`, datatype, shape, len(raw))
	return []byte(head + raw), strconv.Itoa(len(head))
}

func TestEveryTypeInBothForms(t *testing.T) {
	for _, c := range elements {
		fromText, err := FromHTTP([]byte(body(c.datatype, c.shape, c.data)), "", memory())
		whole, length := binaryBody(c.datatype, c.shape, c.raw)
		fromRaw, rawErr := FromHTTP(whole, length, memory())
		if err != nil || rawErr != nil {
			t.Fatalf("%v: %v, %v", c, err, rawErr)
		}
		parts, err := Response{ID: "7", Model: "m", Version: "1", Outputs: []Output{
			{Name: "a", Tensor: fromRaw.Inputs["x"]}, {Name: "b", Tensor: fromText.Inputs["x"], Binary: true},
		}}.ToHTTP(memory())
		if c.written == "" {
			c.written = c.data
		}
		want := fmt.Sprintf(`{"model_name":"m","model_version":"1","id":"7","outputs":[{"name":"a","datatype":%[1]q,"shape":%[2]s,"data":%[3]s},`+
			`{"name":"b","datatype":%[1]q,"shape":%[2]s,"parameters":{"binary_data_size":%[4]d}}]}%[5]s`, c.datatype, c.shape, c.written, len(c.raw), c.raw)
		if got := string(bytes.Join(parts, nil)); err != nil || got != want {
			t.Errorf("got %q, %v\nwant %q", got, err, want)
		}
	}
}

var badBodies = map[string]string{
	``:                                                   "not valid JSON",
	`[]`:                                                 "the body must be an object",
	`{}`:                                                 `must have "inputs"`,
	`{"inputs":[{"shape":["2"]}]}`:                       `"inputs.0.shape.0" must be a whole number`,
	body("FLOAT", "[1]", "[1]"):                          `"FLOAT" is not one of`,
	body("", "[1]", "[1]"):                               `"" is not one of`,
	body("FP32", "null", "[1]"):                          "no shape",
	body("FP32", "[-1]", "[1]"):                          "negative",
	body("FP32", "[2]", "[1]"):                           "has 2 elements, but the data has fewer",
	body("FP32", "[2]", "[1,2,3]"):                       "the data has more",
	body("FP32", "[1000000000000]", "[1]"):               "the data has fewer",
	body("FP32", "[2,2]", "[[1,2,3],[4]]"):               "not nested",
	body("FP32", "[1]", "1"):                             "must be a list",
	body("FP32", "[1]", "null"):                          "either data",
	body("FP32", "[1]", "[null]"):                        "element 0, null, is not of the type FP32",
	body("FP32", "[1]", `["1"]`):                         "not of the type",
	body("FP32", "[1]", "[1e39]"):                        "not of the type",
	body("FP16", "[1]", "[70000]"):                       "not of the type",
	body("INT8", "[1]", "[128]"):                         "not of the type",
	body("UINT8", "[1]", "[-1]"):                         "not of the type",
	body("INT64", "[1]", "[1.5]"):                        "not of the type",
	body("INT64", "[1]", "[1.0e1]"):                      "not of the type",
	body("BOOL", "[1]", "[2]"):                           "not of the type",
	body("FP32", "[3]", "[1,[2,3]]"):                     "not of the type",
	body("BYTES", "[1]", "[2]"):                          "not of the type",
	body("FP32", "[4294967296,4294967296,0]", "[]"):      "too many elements",
	`{"inputs":[` + strings.Repeat("{},", 3000) + `{}]}`: "at most 2048 items",
	`{"inputs":[],"parameters":{"sequence_id":4}}`:       `"sequence_id" is not supported`,
	`{"inputs":[],"outputs":[{"parameters":{"classification":2}}]}`:                                            `"classification" is not supported`,
	strings.Replace(body("INT8", "[]", "1"), "[{", `[{"name":"x","datatype":"INT8","shape":[],"data":2},{`, 1): "twice",
}

func refused(t *testing.T, about any, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*refusal.Error](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("%.100v: got %v, want %q", about, err, want)
	}
}

func TestBadBodies(t *testing.T) {
	for text, want := range badBodies {
		_, err := FromHTTP([]byte(text), "", memory())
		refused(t, text, err, want)
	}
	for _, c := range [][4]string{
		{"FP32", "[1]", "abc", "takes 4 bytes"}, {"BOOL", "[1]", "\x02", "0 or 1"},
		{"BYTES", "[1]", "\xff\xff\xff\xffa", "ends within"}, {"BYTES", "[1]", "\x00\x00\x00\x00a", "has more"},
	} {
		whole, length := binaryBody(c[0], c[1], c[2])
		_, err := FromHTTP(whole, length, memory())
		refused(t, c, err, c[3])
	}
	whole, length := binaryBody("INT8", "[1]", "a")
	_, err := FromHTTP(append(whole, 0), length, memory())
	refused(t, "a byte too many", err, "ends in 1 bytes")
	_, err = FromHTTP(whole[:len(whole)-1], length, memory())
	refused(t, "a byte too few", err, "0 bytes are left")
	_, err = FromHTTP(whole, "1000", memory())
	refused(t, "a wrong length", err, JSONLengthHeader)
}

func message(datatype string, count int64, contents *pb.InferTensorContents, raw ...[]byte) *pb.ModelInferRequest {
	return &pb.ModelInferRequest{
		Inputs:           []*pb.ModelInferRequest_InferInputTensor{{Name: "x", Datatype: datatype, Shape: []int64{count}, Contents: contents}},
		RawInputContents: raw,
	}
}

type contents = pb.InferTensorContents

func TestTypedContents(t *testing.T) {
	ints, unsigned := &contents{IntContents: []int32{-2}}, &contents{UintContents: []uint32{200}}
	for datatype, c := range map[string]struct {
		given *contents
		raw   string
	}{
		"BOOL": {&contents{BoolContents: []bool{true}}, "\x01"}, "BYTES": {&contents{BytesContents: [][]byte{{0xff}}}, "\x01\x00\x00\x00\xff"},
		"INT8": {ints, "\xfe"}, "INT16": {ints, "\xfe\xff"}, "INT32": {ints, "\xfe\xff\xff\xff"},
		"UINT8": {unsigned, "\xc8"}, "UINT16": {unsigned, "\xc8\x00"}, "UINT32": {unsigned, "\xc8\x00\x00\x00"},
		"INT64":  {&contents{Int64Contents: []int64{1}}, "\x01\x00\x00\x00\x00\x00\x00\x00"},
		"UINT64": {&contents{Uint64Contents: []uint64{2}}, "\x02\x00\x00\x00\x00\x00\x00\x00"},
		"FP32":   {&contents{Fp32Contents: []float32{1}}, "\x00\x00\x80\x3f"},
		"FP64":   {&contents{Fp64Contents: []float64{1}}, "\x00\x00\x00\x00\x00\x00\xf0\x3f"},
	} {
		r, err := FromGRPC(message(datatype, 1, c.given), memory())
		if err != nil || TypeName(r.Inputs["x"].DType()) != datatype || string(rawOf(r.Inputs["x"])) != c.raw {
			t.Errorf("%s: got %v, %v", datatype, r, err)
		}
	}
	for want, given := range map[string]*pb.ModelInferRequest{
		"not of the type INT8": message("INT8", 1, &contents{IntContents: []int32{128}}),
		"the data has 0":       message("FP32", 1, ints),
		"only be sent in raw":  message("FP16", 1, ints),
		"as well as":           message("INT8", 1, ints, []byte{1}),
		"but 2 raw":            message("INT8", 1, nil, []byte{1}, []byte{1}),
	} {
		_, err := FromGRPC(given, memory())
		refused(t, given, err, want)
	}
}

func allocated(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestDecodedSizeCoversMessagesThatSwell(t *testing.T) {
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	inContents := func(fields []byte) []byte { return field(5, field(5, fields)) }
	for name, encoded := range map[string][]byte{
		"empty inputs":    bytes.Repeat(field(5, nil), 20000),
		"small integers":  inContents(field(3, make([]byte, 100000))),
		"a list in parts": inContents(slices.Concat(field(3, make([]byte, 10000)), bytes.Repeat(field(3, []byte{1}), 100))),
	} {
		used := allocated(func() {
			if err := proto.Unmarshal(encoded, new(pb.ModelInferRequest)); err != nil {
				t.Error(err)
			}
		})
		// Go rounds sizes up, and the first decoding builds tables.
		if bound := DecodedSize(encoded); used > bound+bound/8 || used < 4*int64(len(encoded)) {
			t.Errorf("%s: %d bytes took %d, and the bound is %d", name, len(encoded), used, bound)
		}
	}
}

// checkDecoded holds a decoder to giving a refusal, or tensors that can be written and read back the same.
func checkDecoded(t *testing.T, r *Request, err error) {
	if err != nil {
		refused(t, "the request", err, "")
		return
	}
	for _, input := range r.Inputs {
		l := layout{input.DType(), input.Dims(), input.Len()}
		if again, err := l.fromRaw(rawOf(input), memory()); err != nil || !bytes.Equal(rawOf(again), rawOf(input)) {
			t.Errorf("%v came back as %v, %v", input, again, err)
		}
		if text, err := appendElements(nil, input); err == nil {
			if _, err := l.fromJSON(text, memory()); err != nil || int64(len(text)) > longestJSON(input) {
				t.Errorf("%v was written as %s: %v", input, text, err)
			}
		}
	}
}

func FuzzFromHTTP(f *testing.F) {
	for _, c := range elements {
		f.Add([]byte(body(c.datatype, c.shape, c.data)), "")
		whole, jsonLength := binaryBody(c.datatype, c.shape, c.raw)
		f.Add(whole, jsonLength)
	}
	f.Fuzz(func(t *testing.T, whole []byte, jsonLength string) {
		r, err := FromHTTP(whole, jsonLength, memory())
		checkDecoded(t, r, err)
	})
}

func FuzzFromGRPC(f *testing.F) {
	for _, c := range elements {
		raw, _ := proto.Marshal(message(c.datatype, 1, nil, []byte(c.raw)))
		typed, _ := proto.Marshal(message(c.datatype, 1, &contents{IntContents: []int32{1}, BytesContents: [][]byte{{1}}}))
		f.Add(raw)
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if given := new(pb.ModelInferRequest); DecodedSize(encoded) < 1<<26 && proto.Unmarshal(encoded, given) == nil {
			r, err := FromGRPC(given, memory())
			checkDecoded(t, r, err)
		}
	})
}
