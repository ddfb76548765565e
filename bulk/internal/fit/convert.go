package fit

import (
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	arrowarray "github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/tensor"
)

var elementTypes = map[arrow.Type]dtype.Type{
	arrow.BOOL: dtype.Bool, arrow.FLOAT16: dtype.F16, arrow.FLOAT32: dtype.F32, arrow.FLOAT64: dtype.F64,
	arrow.INT8: dtype.I8, arrow.INT16: dtype.I16, arrow.INT32: dtype.I32, arrow.INT64: dtype.I64,
	arrow.UINT8: dtype.U8, arrow.UINT16: dtype.U16, arrow.UINT32: dtype.U32, arrow.UINT64: dtype.U64,
}

func asTensor(a array.Array, err error) *tensor.Tensor { return (*tensor.Tensor)(array.Wrap(a, err)) }

// convert gives the values an input's type. A float may be rounded. Any other change of a value makes its row bad.
func (f *Feeder) convert(g *gathered, port kn.Port, refuse func(int, error)) *values {
	takesMissing := port.TakesMissing && port.DType.IsFloat()
	var gaps []int
	for k, position := range g.positions {
		if position == missing && takesMissing {
			gaps = append(gaps, k)
		} else if position == missing {
			refuse(g.rowOf(k), errNull)
		}
	}
	if port.DType == dtype.String {
		texts := make([]string, len(g.positions))
		for k, position := range g.positions {
			if position != missing {
				texts[k] = g.leaf.ValueStr(position)
			}
		}
		g.flat = tensor.OfStrings(texts, len(texts))
		return &g.values
	}
	var a array.Array
	var err error
	if stored, isNumber := elementTypes[g.leaf.DataType().ID()]; !isNumber {
		a, err = g.parse(port.DType, refuse)
	} else if a, err = g.take(stored); err == nil && stored != port.DType {
		a, err = f.cast(g, a, port.DType, refuse)
	}
	if len(gaps) > 0 && err == nil {
		nan := elem.ScalarOf(math.NaN()).Cast(port.DType).Bytes()
		for _, k := range gaps {
			copy(a.Data[k*len(nan):], nan)
		}
	}
	g.flat = asTensor(a, err)
	return &g.values
}

// parse reads numbers that are held as text, or as decimals.
func (g *gathered) parse(t dtype.Type, refuse func(int, error)) (array.Array, error) {
	text := g.leaf.ValueStr
	if decimals, ok := g.leaf.(*arrowarray.Decimal128); ok {
		text = func(i int) string {
			return decimals.Value(i).ToString(decimals.DataType().(*arrow.Decimal128Type).Scale)
		}
	}
	a, err := array.New(t, len(g.positions))
	for k, position := range g.positions {
		if position == missing || err != nil {
			continue
		}
		if n, isNumber := tabletext.Parse(strings.TrimSpace(text(position))); !isNumber {
			refuse(g.rowOf(k), fmt.Errorf("%.40q is not a number", text(position)))
		} else if err := n.Store(a, k); err != nil {
			refuse(g.rowOf(k), err)
		}
	}
	return a, err
}

func (g *gathered) take(t dtype.Type) (array.Array, error) {
	a, err := array.New(t, len(g.positions))
	switch {
	case err != nil || g.leaf.Len() == 0:
	case t == dtype.Bool:
		for k, position := range g.positions {
			if position != missing && g.leaf.(*arrowarray.Boolean).Value(position) {
				a.Data[k] = 1
			}
		}
	case t.Size() == 1:
		takeAs[uint8](a, g)
	case t.Size() == 2:
		takeAs[uint16](a, g)
	case t.Size() == 4:
		takeAs[uint32](a, g)
	default:
		takeAs[uint64](a, g)
	}
	return a, err
}

func takeAs[T uint8 | uint16 | uint32 | uint64](a array.Array, g *gathered) {
	to, from := elem.As[T](a.Data), arrow.GetValues[T](g.leaf.Data(), 1)
	for k, position := range g.positions {
		if position != missing {
			to[k] = from[position]
		}
	}
}

// cast goes value by value only if some do not fit.
func (f *Feeder) cast(g *gathered, from array.Array, t dtype.Type, refuse func(int, error)) (array.Array, error) {
	if whole, _, err := feed.Cast(asTensor(from, nil), t, f.bounds); err == nil {
		return (*array.Handle)(whole).Unwrap()
	}
	for row := range len(g.starts) - 1 {
		fits := func(start, end int) bool {
			_, _, err := feed.Cast(asTensor(from.Slice(0, start, end-start, 1), nil), t, f.bounds)
			return err == nil
		}
		if fits(g.starts[row], g.starts[row+1]) {
			continue
		}
		k := g.starts[row]
		for k < g.starts[row+1]-1 && fits(k, k+1) {
			k++
		}
		refuse(row, fmt.Errorf("it has %v, which %v cannot hold", from.At(k), t))
	}
	return from.Cast(t)
}
