package simd

// GroupedLanes must divide the channels of a grouped window.
const GroupedLanes = 8

// Grouped returns the float32 kernel for a [Window] like a Depthwise one, but whose channels mix within groups of the
// given width. It returns nil if a product does those as well. Each tap has that many times the weights: see GroupedPlace.
func (s *Set) Grouped(width int) func(*Window) { return s.grouped[width] }

// GroupedPlace returns where, among a tap's weights, the one from an input channel of its group to an output lies.
func GroupedPlace(width, input, output int) int {
	const quad = 4
	turn, half := (output-input)&(quad-1), output%GroupedLanes/quad
	return (output/GroupedLanes*width+input/quad*quad+turn)*GroupedLanes + half*quad + input%quad
}
