package onnxpb

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/quota"
)

func wantTensor(t *testing.T, data []byte, wantName string, want array.Array) {
	t.Helper()
	want, _ = want.Dense()
	name, got, err := ReadTensor(bytes.NewReader(data), int64(len(data)), quota.Limits{})
	if err != nil || name != wantName || got.Describe() != want.Describe() || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("got %q, %s, %v; want %q and the elements of %s", name, got.Describe(), err, wantName, want.Describe())
	}
}

func TestRoundTrip(t *testing.T) {
	values := make([]int64, 3*windowBytes)
	for i := range values {
		values[i] = int64(i - 2)
	}
	for _, dt := range dtype.All() {
		large, _ := array.Of(values, 3, windowBytes).Cast(dt)
		small := large.Slice(1, 0, 2, 1)
		strided, scalar, empty := small.Permute([]int{1, 0}), small.Index(0).Index(0), small.Slice(0, 0, 0, 1)
		for _, a := range []array.Array{large, strided, scalar, empty} {
			data, err := EncodeTensor("größe:0", a)
			if err != nil {
				t.Fatal(err)
			}
			wantTensor(t, data, "größe:0", a)
		}
	}
}

func header(t DataType, dims ...int64) encoding {
	return encoding{}.int(tensorDims, dims...).int(tensorType, int64(t))
}

func varints(values ...int64) (packed []byte) {
	for _, v := range values {
		packed = protowire.AppendVarint(packed, uint64(v))
	}
	return packed
}

// The numbers of types and fields are literal here, so that they are checked against onnx.proto a second time.
func TestTypedFields(t *testing.T) {
	floats := binary.LittleEndian.AppendUint32(nil, math.Float32bits(1.5))
	doubles := binary.LittleEndian.AppendUint64(nil, math.Float64bits(-0.25))
	many := slices.Repeat([]int64{-300, 1 << 40, 7}, windowBytes)
	cast := func(t dtype.Type, values ...float64) array.Array {
		a, _ := array.Of(values, len(values)).Cast(t)
		return a
	}
	for _, c := range []struct {
		data encoding
		want array.Array
	}{
		{header(1, 1).bytes(4, floats), cast(dtype.F32, 1.5)},
		{header(1, 3).bytes(4, floats).float(4, 2).bytes(4, floats), cast(dtype.F32, 1.5, 2, 1.5)},
		{header(1, 1).bytes(9, nil).float(4, 2), cast(dtype.F32, 2)},
		{header(2, 2).int(5, 255, 0), cast(dtype.U8, 255, 0)},
		{header(3, 2).bytes(5, varints(-128, 127)), cast(dtype.I8, -128, 127)},
		{header(4, 1).int(5, 65535), cast(dtype.U16, 65535)},
		{header(5, 1).int(5, -2), cast(dtype.I16, -2)},
		{header(6, 1).int(5, -70000), cast(dtype.I32, -70000)},
		{header(7, int64(len(many))).bytes(7, varints(many...)), array.Of(many, len(many))},
		{header(9, 3).int(5, 0, 1, 256), cast(dtype.Bool, 0, 1, 1)},
		{header(9, 2).bytes(9, []byte{0, 255}), cast(dtype.Bool, 0, 1)},
		{header(10, 1).int(5, 0xc000), cast(dtype.F16, -2)},
		{header(11, 1).bytes(10, doubles), cast(dtype.F64, -0.25)},
		{header(12, 1).int(11, math.MaxUint32), cast(dtype.U32, math.MaxUint32)},
		{header(13, 1).int(11, -1), array.Of([]uint64{math.MaxUint64}, 1)},
		{header(16, 1).int(5, 0x3fc0), cast(dtype.BF16, 1.5)},
		{header(7).bytes(1, varints(1, 2)).int(7, 4, 5), array.Of([]int64{4, 5}, 1, 2)},
	} {
		wantTensor(t, c.data, "", c.want)
	}
}

func TestBadTensors(t *testing.T) {
	for words, data := range map[string]encoding{
		"empty":                    nil,
		"it has 3 bytes":           header(1, 1).bytes(9, make([]byte, 3)),
		"it has 1 elements":        header(1, 2).float(4, 1),
		"it has 3 elements":        header(7, 2).int(7, 1, 2, 3),
		"it has 0 elements":        header(7, 1).int(5, 1),
		"too few elements":         header(1, 1<<30),
		"negative":                 header(1, -1),
		"overflows":                header(1, 1<<32, 1<<32),
		"it holds 1 strings":       header(8, 2).string(6, "a"),
		"complex64 is unsupported": header(14, 1),
		"number 99":                header(99),
		"another file":             header(1, 1).int(14, 1),
		"truncated":                header(1, 1).bytes(9, make([]byte, 4))[:8],
		"malformed":                header(1, 1).int(9, 4),
	} {
		if _, _, err := ReadTensor(bytes.NewReader(data), int64(len(data)), quota.Limits{}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, want one with %q", err, words)
		}
	}
}
