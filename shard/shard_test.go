package shard_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shard"
	"github.com/kn/kn/tensor"
)

func count(t dtype.Type, dims ...int) *tensor.Tensor {
	x := tensor.Zeros(dtype.I32, dims...)
	data, _ := tensor.Data[int32](x)
	for i := range data {
		data[i] = int32(i)
	}
	return x.Cast(t)
}

func join(t *tensor.Tensor, cuts ...shard.Cut) *tensor.Tensor {
	parts, _ := shard.Split(t, cuts...)
	return shard.Join(parts, cuts...)
}

func TestHelpers(t *testing.T) {
	columns, both := shard.Cut{Axis: 1, Ways: 2}, []shard.Cut{{Axis: 1, Ways: 2}, {Axis: 0, Ways: 2}}
	halves, whole := shard.Cut{Ways: 2}, []int32{0, 1, 2, 3, 4, 5, 6, 7}
	for _, dt := range dtype.All() {
		a, b, c := count(dt, 4, 2), count(dt, 2, 3), count(dt, 4)
		for name, e := range map[string]struct {
			got    *tensor.Tensor
			dims   []int
			values []int32
		}{
			"shard":             {shard.Shard(a, columns), []int{2, 4, 1}, []int32{0, 2, 4, 6, 1, 3, 5, 7}},
			"a negative axis":   {shard.Shard(a, shard.Cut{Axis: -2, Ways: 2}), []int{2, 2, 2}, whole},
			"a view":            {shard.Shard(a.Permute(1, 0), columns), []int{2, 2, 2}, []int32{0, 2, 1, 3, 4, 6, 5, 7}},
			"unshard":           {shard.Unshard(shard.Shard(a, columns), shard.Cut{Axis: -1, Ways: 2}), []int{4, 2}, whole},
			"join":              {join(a, columns), []int{4, 2}, whole},
			"two axes":          {shard.Shard(a, both...), []int{4, 2, 1}, []int32{0, 2, 4, 6, 1, 3, 5, 7}},
			"the other way":     {shard.Shard(a, both[1], both[0]), []int{4, 2, 1}, []int32{0, 2, 1, 3, 4, 6, 5, 7}},
			"unshard two axes":  {shard.Unshard(shard.Shard(a, both...), both...), []int{4, 2}, whole},
			"join two axes":     {join(a, both...), []int{4, 2}, whole},
			"one axis twice":    {join(a, halves, halves), []int{4, 2}, whole},
			"empty":             {join(count(dt, 0, 4), columns), []int{0, 4}, nil},
			"repeat":            {shard.Replicate(b, 1, 2), []int{2, 2, 3}, []int32{0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}},
			"repeat first":      {shard.Replicate(b, -3, 2), []int{2, 2, 3}, []int32{0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5}},
			"repeat a scalar":   {shard.Replicate(c.Index(0, 1), 0, 2), []int{2}, []int32{1, 1}},
			"repeat along":      {shard.Repeat(b, 1, 2), []int{2, 6}, []int32{0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}},
			"contiguous shards": {shard.RepeatShards(c, 2, shard.Contiguous, halves), []int{4, 2}, []int32{0, 1, 2, 3, 0, 1, 2, 3}},
			"strided shards":    {shard.RepeatShards(c, 2, shard.Strided, halves), []int{4, 2}, []int32{0, 1, 0, 1, 2, 3, 2, 3}},
			"1 of 2":            {shard.TensorParallelInput(c, 1, 2), []int{2, 2}, []int32{0, 1, 2, 3}},
			"2 of 2":            {shard.TensorParallelInput(c, 2, 2), []int{4, 2}, []int32{0, 0, 1, 1, 2, 2, 3, 3}},
			"2 of 4":            {shard.TensorParallelInput(c, 2, 4), []int{2, 4}, []int32{0, 0, 1, 1, 2, 2, 3, 3}},
			"whole samples":     {shard.TensorParallelInput(b, 2, 4), []int{1, 4, 3}, []int32{0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5}},
			"pad":               {shard.Pad(count(dt, 3, 2), 1, 5), []int{3, 5}, []int32{0, 1, 0, 0, 0, 2, 3, 0, 0, 0, 4, 5, 0, 0, 0}},
			"squeeze some":      {shard.Squeeze(count(dt, 4, 1, 2, 1), 1, 0), []int{4, 2, 1}, whole},
			"squeeze all":       {shard.Squeeze(count(dt, 4, 1, 2, 1)), []int{4, 2}, whole},
		} {
			got, err := tensor.Data[int32](e.got.Cast(dtype.I32))
			want, _ := tensor.Data[int32](tensor.Of(e.values).Cast(dt).Cast(dtype.I32))
			if err != nil || e.got.DType() != dt || !slices.Equal(e.got.Dims(), e.dims) || !slices.Equal(got, want) {
				t.Errorf("%s of %v: got %v, %v; want %v %v", name, dt, e.got, got, e.dims, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	a, scalar, halves := count(dtype.F32, 4, 2), tensor.Scalar[float32](1), shard.Cut{Ways: 2}
	for i, c := range []struct {
		got  *tensor.Tensor
		want string
	}{
		{shard.Shard(a, shard.Cut{Ways: 3}), "evenly"},
		{shard.Shard(a, shard.Cut{}), "0 ways"},
		{shard.Shard(a, shard.Cut{Axis: 2, Ways: 1}), "out of range"},
		{shard.Shard(scalar, shard.Cut{Ways: 1}), "out of range"},
		{shard.Shard(nil, halves), "nil"},
		{shard.Unshard(a, halves), "4 parts"},
		{shard.Unshard(a, shard.Cut{Axis: 1, Ways: 4}), "out of range"},
		{shard.Unshard(scalar, halves), "scalar"},
		{shard.Join(nil, halves), "no parts"},
		{shard.Join([]*tensor.Tensor{a, a.Permute(1, 0)}, halves), "part 1"},
		{shard.Replicate(a, -4, 2), "out of range"},
		{shard.Replicate(a, 0, -1), "negative"},
		{shard.Replicate(a, 0, math.MaxInt), "too large"},
		{shard.Repeat(scalar, 0, 2), "out of range"},
		{shard.RepeatShards(a, 2, 7, halves), "order"},
		{shard.TensorParallelInput(a, 2, 3), "groups of 2"},
		{shard.TensorParallelInput(a, 1, 3), "evenly"},
		{shard.Pad(a, 0, 3), "longer"},
		{shard.Pad(scalar, 0, 3), "out of range"},
		{shard.Squeeze(scalar, 0), "out of range"},
	} {
		if err := c.got.Err(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %v, want an error with %q", i, err, c.want)
		}
	}
	if _, err := shard.Split(a, shard.Cut{Ways: 3}); err == nil {
		t.Error("an uneven split was accepted")
	}
}

func ExampleShard() {
	a := tensor.Of([]int32{0, 1, 2, 3, 4, 5, 6, 7}, 4, 2)
	columns := shard.Cut{Axis: 1, Ways: 2}
	parts := shard.Shard(a, columns)
	fmt.Println(parts)
	fmt.Println(shard.Unshard(parts, columns))
	// Output:
	// i32[2,4,1] [0 2 4 6 1 3 5 7]
	// i32[4,2] [0 1 2 3 4 5 6 7]
}
