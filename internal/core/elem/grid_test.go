package elem_test

import (
	"bytes"
	"testing"

	"github.com/kn/kn/internal/core/elem"
)

func TestTransposingBytesTouchesOnlyTheGrid(t *testing.T) {
	for rows := 1; rows < 20; rows++ {
		for cols := 1; cols < 20; cols++ {
			src, dst := elem.Grid{Offset: 1, Row: 1, Col: rows + 2}, elem.Grid{Offset: 3, Row: cols + 1, Col: 1}
			src.Data, dst.Data = make([]byte, 1+(cols-1)*src.Col+rows), make([]byte, 3+rows*dst.Row)
			for i := range src.Data {
				src.Data[i] = byte(i%255 + 1)
			}
			want := bytes.Clone(dst.Data)
			for i := range rows * cols {
				want[3+i/cols*dst.Row+i%cols] = src.Data[1+i/cols+i%cols*src.Col]
			}
			if elem.CopyGrid(1, dst, src, rows, cols); !bytes.Equal(dst.Data, want) {
				t.Fatalf("%d by %d: got %v, want %v", rows, cols, dst.Data, want)
			}
		}
	}
}
