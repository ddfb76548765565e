package feed_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func list[T dtype.Element](values ...T) *tensor.Tensor { return tensor.Of(values) }

func TestCast(t *testing.T) {
	late := make([]int16, 5000)
	late[4999] = 300
	for _, c := range []struct {
		from *tensor.Tensor
		to   dtype.Type
		want string
	}{
		{list(0.5, math.NaN(), math.Inf(-1)), dtype.F32, "f32[3] [0.5 NaN -Inf], 0 rounded"},
		{list(0.1, 1, 1e-60), dtype.F32, "f32[3] [0.1 1 0], 2 rounded"},
		{list[int64](1<<53+1, 1<<53), dtype.F64, "1 rounded"},
		{list[int32](1<<24 + 1), dtype.F32, "1 rounded"},
		{list(-3, math.Copysign(0, -1), -(1 << 63)), dtype.I64, "i64[3] [-3 0 -9223372036854775808], 0 rounded"},
		{list[uint64](math.MaxInt64), dtype.I64, "i64[1] [9223372036854775807], 0 rounded"},
		{list[int64](0, 1), dtype.Bool, "bool[2] [false true], 0 rounded"},
		{list[int64](1, 2).Flip(0), dtype.U8, "u8[2] [2 1], 0 rounded"},

		{list(1, 2.5), dtype.I64, "element 1 is 2.5, which i64 cannot hold"},
		{list(math.NaN()), dtype.I32, "NaN, which i32"},
		{list(math.Inf(1)), dtype.I64, "Inf, which i64"},
		{list(1e39), dtype.F32, "which f32 cannot"},
		{list[int32](70000), dtype.F16, "which f16 cannot"},
		{list[float32](1 << 63), dtype.I64, "which i64 cannot"},
		{list[float64](1 << 64), dtype.U64, "which u64 cannot"},
		{list[int8](-1), dtype.U8, "-1, which u8"},
		{list[uint64](1 << 63), dtype.I64, "which i64 cannot"},
		{list[int64](2), dtype.Bool, "2, which bool"},
		{list(late...), dtype.U8, "element 4999 is 300"},
	} {
		cast, rounded, err := feed.Cast(c.from, c.to, quota.Limits{})
		if got := fmt.Sprintf("%v, %d rounded, %v", cast, rounded, err); !strings.Contains(got, c.want) {
			t.Errorf("%v to %v: got %s, want %s", c.from, c.to, got, c.want)
		}
	}
	bounds, _ := quota.New(limits.Set{MemoryBytes: 20_000})
	if _, _, err := feed.Cast(list(late...), dtype.F64, bounds); !errors.Is(err, limits.ErrExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestTextDims(t *testing.T) {
	for _, c := range []struct {
		read []int
		port shape.Shape
		want []int // nil to stay as read
	}{
		{[]int{4}, shape.Of("batch", 4), []int{1, 4}},
		{[]int{3}, shape.Of("batch", "length"), []int{1, 3}},
		{[]int{28, 28}, shape.Of("n", 1, 28, 28), []int{1, 1, 28, 28}},
		{[]int{}, shape.Of(1), []int{1}},
		{[]int{1, 1}, shape.Of(), []int{}},
		{[]int{1, 5}, shape.Of("samples"), []int{5}},
		{[]int{5, 1}, shape.Of(5), []int{5}},
		{[]int{4, 1}, shape.Of(1, 4), []int{1, 4}},
		{[]int{3}, shape.Of("batch", 1), []int{3, 1}},

		{[]int{5, 1}, shape.Of("batch", "length"), nil},
		{[]int{7, 8}, shape.Of("time", "batch", 8), nil},
		{[]int{4}, shape.Of(2, 4), nil},
		{[]int{4}, shape.Of(2, 2), nil},
		{[]int{2, 3}, shape.Of(3, 2), nil},
		{[]int{2, 3}, shape.Of(6), nil},
		{[]int{1, 784}, shape.Of("batch", 28, 28), nil},
		{[]int{2}, shape.Of(), nil},
		{[]int{0}, shape.Of(1, 4), nil},
	} {
		if c.want == nil {
			c.want = c.read
		}
		if got, err := feed.TextDims(c.read, c.port); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v for %v: got %v, %v, want %v", c.read, c.port, got, err, c.want)
		}
	}
	if _, err := feed.TextDims([]int{4, 1}, shape.Of("batch", 4)); !strings.Contains(fmt.Sprint(err), "as a row") {
		t.Errorf("got %v", err)
	}
}

func TestImageSpec(t *testing.T) {
	for _, c := range []struct {
		port         shape.Shape
		layout, want string
	}{
		{shape.Of("batch", 3, 200, 300), "", "NCHW RGB 300x200"},
		{shape.Of(1, 200, 300, 4), "", "NHWC RGBA 300x200"},
		{shape.Of("a", 1, "b", "d"), "", "NCHW L 0x0"},
		{shape.Of("a", "b", "d", 3), "", "NHWC RGB 0x0"},
		{shape.Of("batch_size", "num_channels", "height", "given"), "", "NCHW RGB 64x0"},
		{shape.Of(3, 20, 30), "", "CHW RGB 30x20"},
		{shape.Of(1, 20, 30), "", "CHW L 30x20"},
		{shape.Of(20, 30, 3), "", "HWC RGB 30x20"},
		{shape.Of("batch", 20, 30), "", "NHW L 30x20"},
		{shape.Of(20, 30), "", "HW L 30x20"},
		{shape.Of("height", "width"), "", "HW L 0x0"},
		{shape.Of(1, 3, 8, 3), "NHWC", "NHWC RGB 8x3"},
		{shape.Of("a", "b", "d", "e"), "NCHW", "NCHW RGB 0x0"},

		{shape.Of(1, 3, 8, 3), "", "could be NCHW or NHWC, so the layout must be given"},
		{shape.Of("a", "b", "d", "e"), "", "(NCHW or NHWC), the layout must be given"},
		{shape.Of("batch", 784), "", "pixels in a row"},
		{shape.Of(1, 784), "", "pixels in a row"},
		{shape.Of("batch", "length", 384), "", "does not look like an image"},
		{shape.Of(1, 17, 8, 8), "", "not the shape of one image"},
		{shape.Of(8, 3, 20, 30), "", "not the shape of one image"},
		{shape.Of(8, 3, 20, 30), "NCHW", "a batch of 8 images"},
		{shape.Of(1, 3, 20, 30), "NHWC", "has 30 channels"},
		{shape.Of(1, 3, 20, 30), "HW", "has 2 axes"},
		{shape.Of(1, 3, 0, 30), "NCHW", "no room"},
	} {
		spec, err := feed.ImageSpec(c.port, c.layout, map[string]int{"given": 64})
		got := fmt.Sprintf("%s %s %dx%d", spec.Layout, spec.Channels, spec.Width, spec.Height)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v as %q: got %s, want %s", c.port, c.layout, got, c.want)
		}
	}
}
