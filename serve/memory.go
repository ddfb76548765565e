package serve

import (
	"cmp"
	"math"

	"github.com/kn/kn/limits"
)

const (
	// requestBytes is what any request costs: its goroutine, its headers and its buffers.
	requestBytes = 48 << 10
	// connectionBytes is what an HTTP/2 client may send ahead of what has been read.
	connectionBytes = 256 << 10
	// batchBytes bounds the inputs and outputs of requests that are joined.
	batchBytes = 32 << 20
)

// A division says who may use how much of the server's memory.
type division struct {
	requests int64 // bodies, inputs and answers
	spare    int64 // connections, the program itself, and what Go has not yet collected
	models   int64 // weights and runs
}

func divide(set limits.Set) division {
	total := min(cmp.Or(set.MemoryBytes, math.MaxInt64), limits.Defaults().MemoryBytes)
	quarter := min(total/4, 1<<30)
	return division{requests: quarter, spare: quarter, models: total - 2*quarter}
}

// shares returns the memory of each model: the size of its weights, and an equal part of what is left.
// If nothing is left, all are short in proportion.
func (d division) shares(weights []int64) []int64 {
	var sum int64
	for _, size := range weights {
		sum += size
	}
	shares := make([]int64, len(weights))
	for i, size := range weights {
		if shares[i] = size + (d.models-sum)/int64(len(weights)); sum > d.models {
			shares[i] = int64(float64(size) / float64(sum) * float64(d.models))
		}
		shares[i] = max(shares[i], 1) // 0 would mean no limit
	}
	return shares
}
