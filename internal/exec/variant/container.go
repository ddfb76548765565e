package variant

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/quota"
)

// A Container is an input or an output that holds a number of tensors: a sequence, or an optional, which holds at most
// one. Its port has the type that the file states for them.
//
// A graph has two tensors in its place. The one with its name has the elements of all items, one after another.
// The other is i64 [items, rank], and has their sizes. An output's item of a lower rank ends its row with [NoAxis].
type Container struct {
	Port
	IsSequence, IsOptional bool
}

// NoAxis stands for the size of an axis that an item lacks.
const NoAxis = -1

// SizesName returns the name of the second tensor.
func (c Container) SizesName() string { return c.Name + "#sizes" }

// Pack returns the two tensors of an input.
func (c Container) Pack(items []array.Array, bounds quota.Limits) (elements, sizes array.Array, err error) {
	var dims []int64
	count, rank := 0, 0
	for i, item := range items {
		if i == 0 {
			rank = len(item.Dims)
		}
		if item.DType != c.DType || len(item.Dims) != rank {
			return elements, sizes, backend.BadInputf("the items of input %q must be %v and have one rank, but item %d is %s",
				c.Name, c.DType, i, item.Describe())
		}
		for _, n := range item.Dims {
			dims = append(dims, int64(n))
		}
		count = min(count+item.Len(), quota.MaxElements)
	}
	width := c.DType.Size()
	if c.DType == dtype.String {
		width = array.StringBytes
	}
	if err = bounds.CheckMemory("the items of an input", int64(count*width)); err == nil {
		elements, err = join(c.DType, items, count)
	}
	return elements, array.Of(dims, len(items), rank), err
}

func join(t dtype.Type, items []array.Array, count int) (array.Array, error) {
	if t == dtype.String {
		all := make([]string, 0, count)
		for _, item := range items {
			values, err := item.AllStrings()
			if err != nil {
				return array.Array{}, err
			}
			all = append(all, values...)
		}
		return array.OfStrings(all, count), nil
	}
	all, err := array.New(t, count)
	for i, rest := 0, all.Data; err == nil && i < len(items); i++ {
		size := items[i].Len() * t.Size()
		array.Copy(array.Over(t, rest[:size], items[i].Dims...), items[i])
		rest = rest[size:]
	}
	return all, err
}

// Unpack returns the items of an output, as views of its dense elements.
func Unpack(elements, sizes array.Array) ([]array.Array, error) {
	all, err := array.Values[int64](sizes)
	if err != nil {
		return nil, err
	}
	items, rank, rest := make([]array.Array, sizes.Dims[0]), sizes.Dims[1], elements.Bytes()
	for i := range items {
		var dims []int
		for _, n := range all[i*rank : (i+1)*rank] {
			if n != NoAxis {
				dims = append(dims, int(n))
			}
		}
		size := array.Count(dims) * elements.DType.Size()
		items[i], rest = array.Over(elements.DType, slices.Clip(rest[:size]), dims...), rest[size:]
		items[i].Strings = elements.Strings
	}
	return items, nil
}
