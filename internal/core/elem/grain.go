package elem

import (
	"math"
	"math/bits"
)

// A Grain tells whether the weights of a sum are coarse: whole numbers, or small multiples of one power of two, such
// as sixteenths. Those sum counts, masks and pixels exactly, so no short cut that rounds may be taken with them.
// The zero Grain has seen no weight.
type Grain struct {
	seen      bool
	low, high int // the exponents of the lowest bit that is set in any weight, and of the one above the highest
}

const (
	coarseBits = 12 // half of float32's, and fewer than learned weights span even in bf16
	// negligible weights count as 0. Training leaves subnormal ones, which have few bits only for lack of room.
	negligible = 0x1p-100
)

// Add takes one more weight into account.
func (g *Grain) Add(weight float64) {
	if weight = math.Abs(weight); weight < negligible {
		return
	}
	fraction, high := math.Frexp(weight)
	low := high - 53 + bits.TrailingZeros64(math.Float64bits(fraction)|1<<52)
	if !g.seen {
		*g = Grain{true, low, high}
	}
	g.low, g.high = min(g.low, low), max(g.high, high)
}

// IsFine reports whether the weights are not coarse, whatever others may follow.
func (g *Grain) IsFine() bool { return g.low < 0 && g.high-g.low > coarseBits }

// IsCoarse reports whether the weights so far are coarse, and not all 0.
func (g *Grain) IsCoarse() bool { return g.seen && !g.IsFine() }
