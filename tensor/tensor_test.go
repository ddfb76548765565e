package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
)

func TestViews(t *testing.T) {
	data := []int16{0, 1, 2, 3, 4, 5}
	x := tensor.Of(data, 2, -1)
	for _, c := range []struct {
		view       *tensor.Tensor
		want       string
		contiguous bool
	}{
		{x, "i16[2,3] [0 1 2 3 4 5]", true},
		{x.Permute(-1, 0), "i16[3,2] [0 3 1 4 2 5]", false},
		{x.Permute(1, 0).Reshape(-1), "i16[6] [0 3 1 4 2 5]", true},
		{x.Slice(1, 0, 3, 2), "i16[2,2] [0 2 3 5]", false},
		{x.Slice(0, 1, 2, math.MaxInt), "i16[1,3] [3 4 5]", true},
		{x.Flip(1).Slice(1, 3, 3, 1), "i16[2,0] []", true},
		{x.Flip(0).Flip(-1), "i16[2,3] [5 4 3 2 1 0]", false},
		{x.Index(1, 2), "i16[2] [2 5]", false},
		{x.Index(0, 1).Index(0, 1), "i16[] [4]", true},
		{x.Slice(1, 1, 2, 1).Broadcast(3, 2, 2), "i16[3,2,2] [1 1 4 4 1 1 4 4 ...]", false},
		{x.Flip(1).Cast(dtype.Bool), "bool[2,3] [true true false true true true]", true},
		{tensor.Zeros(dtype.F16, 0, 3).Flip(0).Clone(), "f16[0,3] []", true},
		{tensor.Of([]float64(nil)), "f64[0] []", true},
	} {
		if got := c.view.String(); got != c.want || c.view.IsContiguous() != c.contiguous ||
			c.view.Clone().String() != c.want {
			t.Errorf("got %s, contiguous: %t; want %s", got, c.view.IsContiguous(), c.want)
		}
	}
}

func TestWhatSharesMemory(t *testing.T) {
	data := []int32{1, 2, 3, 4}
	x := tensor.Of(data, 2, 2)
	view, row, clone, cast := x.Permute(1, 0), x.Index(0, 1), x.Clone(), x.Cast(dtype.I32)
	x.Dims()[0] = 9
	values, err := tensor.Data[int32](row)
	if err != nil {
		t.Fatal(err)
	}
	values[0] = 7
	for tensor, want := range map[*tensor.Tensor]string{view: "[1 7 2 4]", clone: "[1 2 3 4]", cast: "[1 2 3 4]"} {
		if got := tensor.String(); got != "i32[2,2] "+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if !slices.Equal(data, []int32{1, 2, 7, 4}) {
		t.Errorf("the slice is %v", data)
	}
}

func TestErrorsAreCarried(t *testing.T) {
	x := tensor.Zeros(dtype.F32, 2, 3)
	for _, c := range []struct {
		bad    *tensor.Tensor
		phrase string
	}{
		{nil, "nil"}, {&tensor.Tensor{}, "never made"},
		{tensor.Of([]int8{1, 2, 3}, 2, 2), "3 elements do not fit shape [2,2]"},
		{tensor.Zeros(0, 1), "not an element type"}, {x.Cast(99), "not an element type"},
		{tensor.Zeros(dtype.U8, 2, -3), "negative"}, {tensor.Zeros(dtype.U8, make([]int, 65)...), "rank 65"},
		{tensor.Zeros(dtype.F64, 1<<20, 1<<20, 1<<10), "too large"},
		{tensor.Zeros(dtype.U8, 0, math.MaxInt, 4), "too large"},
		{x.Reshape(-1, -1), "negative"}, {x.Reshape(4, -1), "do not fit"}, {x.Reshape(0, -1), "do not fit"},
		{x.Permute(0, 0), "each axis"}, {x.Permute(0), "each axis"}, {x.Permute(0, 2), "out of range"},
		{x.Slice(0, -1, 1, 1), "cannot slice"}, {x.Slice(0, 0, 3, 1), "cannot slice"},
		{x.Slice(0, 2, 1, 1), "cannot slice"},
		{x.Slice(0, 0, 1, 0), "cannot slice"}, {x.Index(1, 3), "out of range"},
		{tensor.Scalar(true).Flip(0), "out of range"},
		{x.Broadcast(3), "cannot broadcast"}, {x.Broadcast(4, 3), "cannot broadcast"}, {x.Broadcast(-1, 2, 3), "negative"},
		{x.Broadcast(1<<25, 1<<25, 2, 3).Clone(), "too large"},
	} {
		derived := c.bad.Reshape(-1).Flip(0).Cast(dtype.I8).Clone()
		_, err := tensor.Data[int8](derived)
		if err == nil || !strings.Contains(err.Error(), c.phrase) || !strings.Contains(c.bad.String(), c.phrase) {
			t.Errorf("got %v, want %q", err, c.phrase)
		}
		if c.bad.Err() == nil || c.bad.Len() != 0 || c.bad.Dims() != nil || c.bad.DType().Valid() || c.bad.IsContiguous() {
			t.Errorf("%q: the tensor looks valid", c.phrase)
		}
	}
	if _, err := tensor.Data[float64](x); err == nil || err.Error() != "the tensor holds f32, not f64" {
		t.Errorf("got %v", err)
	}
}

func Example() {
	image := tensor.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3)
	columns, err := tensor.Data[float32](image.Permute(1, 0).Cast(dtype.F32))
	fmt.Println(columns, err)
	fmt.Println(image.Reshape(4, 2).Flip(0).Err())
	// Output:
	// [1 4 2 5 3 6] <nil>
	// 6 elements do not fit shape [4,2]
}
