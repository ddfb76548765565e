package importer

import (
	"cmp"
	"fmt"
	"hash/fnv"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// A drawer knows what sets the random numbers of one node apart from all others. They are made by integer arithmetic
// in the graph itself, so every backend has the same.
type drawer struct {
	path  []*onnxpb.Node // the node that is being imported, after the calls, branches and loops that it is in
	trips []*ir.Value    // the index of each loop that it is in
	seed  []*ir.Value    // the results of the last [ir.Seed]
}

// enterNode and enterTrip return the function that leaves again.
func (d *drawer) enterNode(proto *onnxpb.Node) func() {
	d.path = append(d.path, proto)
	return func() { d.path = d.path[:len(d.path)-1] }
}

func (d *drawer) enterTrip(index *ir.Value) func() {
	d.trips = append(d.trips, index)
	return func() { d.trips = d.trips[:len(d.trips)-1] }
}

// identity goes by names, so that a node draws the same in every variant, and whichever outputs are wanted.
func (d *drawer) identity() uint64 {
	hash := fnv.New64a()
	for _, proto := range d.path {
		_, _ = fmt.Fprintf(hash, "%q", cmp.Or(proto.Outputs...)) // a hash takes all that it is given
	}
	return hash.Sum64()
}

func (im *importer) word(x uint64) *ir.Value { return im.Scalar(elem.ScalarOf(x)) }

func (im *importer) shiftedRight(x *ir.Value, bits int) *ir.Value { return im.Div(x, im.word(1<<bits)) }

// splitMix returns the numbers at some positions of the SplitMix64 sequence that starts from a key.
func (im *importer) splitMix(key, positions *ir.Value) *ir.Value {
	const gamma = 0x9e3779b97f4a7c15
	z := im.Add(im.Mul(im.Cast(positions, dtype.U64), im.word(gamma)), im.Add(key, im.word(gamma)))
	z = im.Mul(im.Binary(elem.Xor, z, im.shiftedRight(z, 30)), im.word(0xbf58476d1ce4e5b9))
	z = im.Mul(im.Binary(elem.Xor, z, im.shiftedRight(z, 27)), im.word(0x94d049bb133111eb))
	return im.Binary(elem.Xor, z, im.shiftedRight(z, 31))
}

// ownSeed returns the attribute "seed", or nil. Only Dropout has it as an integer.
func (n *node) ownSeed() *ir.Value {
	switch {
	case !n.hasAttribute("seed"):
		return nil
	case n.proto.Op == "Dropout":
		return n.word(uint64(n.attribute("seed", onnxpb.IntKind).Int))
	}
	return n.Apply(ir.BitCast{To: dtype.U64}, n.Number(dtype.F64, n.attrFloat("seed", 0)))
}

// drawBits returns random u64 values. A node calls it once, since it would get the same again.
// Its own seed takes the place of both the model's seed and its identity.
func (n *node) drawBits(sizes shape.Shape) *ir.Value {
	if n.seed == nil || !n.seed[0].InScope() {
		n.seed = n.ApplyAll(ir.Seed{})
	}
	key := n.ownSeed()
	if key == nil {
		key = n.splitMix(n.seed[0], n.word(n.identity()))
	}
	key = n.splitMix(key, n.seed[1])
	for _, trip := range n.trips {
		key = n.splitMix(key, trip)
	}
	return n.splitMix(key, n.Reshape(n.Iota(sizes.Count()), sizes))
}

// drawFractions returns f64 values that are uniform in [0, 1).
func (n *node) drawFractions(sizes shape.Shape) *ir.Value {
	return n.times(n.Cast(n.shiftedRight(n.drawBits(sizes), 64-53), dtype.F64), 0x1p-53)
}
