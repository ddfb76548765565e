package table

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Memory is the garbage collector's, so no array needs to be released.
var Memory = memory.NewGoAllocator()

// NewArray makes an array with no nulls over its buffers, less that of validity, and its children.
func NewArray(t arrow.DataType, length int, buffers [][]byte, children ...arrow.Array) arrow.Array {
	return NewNullable(t, length, nil, buffers, children...)
}

// NewNullable is like NewArray, with a bit for each value that is set unless it is null.
func NewNullable(t arrow.DataType, length int, valid []byte, buffers [][]byte, children ...arrow.Array) arrow.Array {
	wrapped, nulls := []*memory.Buffer{nil}, 0
	if valid != nil {
		wrapped[0], nulls = memory.NewBufferBytes(valid), array.UnknownNullCount
	}
	for _, buffer := range buffers {
		wrapped = append(wrapped, memory.NewBufferBytes(buffer))
	}
	var inner []arrow.ArrayData
	for _, child := range children {
		inner = append(inner, child.Data())
	}
	a := array.MakeFromData(array.NewData(t, length, wrapped, inner, nulls, 0))
	a.NullN() // which notes the count, and so must not be left to goroutines that share the array
	return a
}

// Strings makes an array of text.
func Strings(values []string) arrow.Array {
	builder := array.NewStringBuilder(Memory)
	builder.AppendValues(values, nil)
	return builder.NewArray()
}

// Join puts arrays of one type end to end.
func Join(t arrow.DataType, pieces []arrow.Array) (arrow.Array, error) {
	switch len(pieces) {
	case 0:
		return array.NewBuilder(Memory, t).NewArray(), nil
	case 1:
		return pieces[0], nil
	}
	return array.Concatenate(pieces, Memory)
}

// Nulls makes an array of nothing else.
func Nulls(t arrow.DataType, length int) arrow.Array {
	builder := array.NewBuilder(Memory, t)
	builder.AppendNulls(length)
	return builder.NewArray()
}

// Size is the bytes that arrays hold on to.
func Size(arrays []arrow.Array) (bytes int64) {
	for _, a := range arrays {
		bytes += int64(a.Data().SizeInBytes())
	}
	return bytes
}

// Guard turns a panic into an error. The libraries for Parquet and Arrow panic on some damaged data.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the data is damaged, or kn has a bug: %v", cause)
		}
	}()
	return work()
}

// Each does n guarded jobs on all cores, and returns the error of the first in order that fails.
func Each(n int, job func(i int) error) error {
	var next atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, n)
	work := func() {
		for i := int(next.Add(1) - 1); i < n; i = int(next.Add(1) - 1) {
			if errs[i] = Guard(func() error { return job(i) }); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		group.Go(work)
	}
	work()
	group.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
