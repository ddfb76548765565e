package cpu

import (
	"sync"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// spares is the memory into which weights are read before they are packed. Each thread's is used again for the next
// weights, or loading would leave as much garbage as the model is large.
type spares struct {
	mutex sync.Mutex
	free  [][]byte
}

// with gives use the elements of a constant's view, which it must not keep.
func (s *spares) with(v kernels.View, use func(array.Array)) {
	var spare []byte
	if data := v.Buffer.Data; data.Loads > 0 {
		spare = s.take(data.Len() * data.DType.Size())
	}
	use(ir.Must(v.LoadOver(spare)))
	if spare != nil {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.free = append(s.free, spare)
	}
}

// take lets go of memory that is far too large, since the largest weights come first.
func (s *spares) take(bytes int) []byte {
	const mostWaste = 2 << 20
	s.mutex.Lock()
	var last []byte
	if n := len(s.free) - 1; n >= 0 {
		last, s.free[n], s.free = s.free[n], nil, s.free[:n]
	}
	s.mutex.Unlock()
	if len(last) < bytes || len(last) > 4*bytes+mostWaste {
		return ir.Must(array.Allocate(bytes))
	}
	return last
}
