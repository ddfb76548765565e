package demo

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"strings"
)

// side is the width and the height of an image.
const side = 24

// An Image holds the ink of each pixel, from 0 to 1, row by row.
type Image []float32

// A stroke is a straight line between two points of the complex plane.
type stroke struct{ from, to complex128 }

func (s stroke) distance(point complex128) float64 {
	along := min(max(real((point-s.from)/(s.to-s.from)), 0), 1)
	return cmplx.Abs(s.from + complex(along, 0)*(s.to-s.from) - point)
}

func polygon(corners int) []stroke {
	strokes, turn := make([]stroke, corners), 2*math.Pi/float64(corners)
	for i := range strokes {
		strokes[i] = stroke{cmplx.Rect(1, turn*float64(i)), cmplx.Rect(1, turn*float64(i+1))}
	}
	return strokes
}

// outlines holds each figure within the unit circle.
var outlines = map[string][]stroke{
	"circle": polygon(48), "square": polygon(4), "triangle": polygon(3), "cross": {{-1, 1}, {-1i, 1i}},
}

// Draw returns one of the [Figures] at a random place, size and angle.
func Draw(figure string, random *rand.Rand) Image {
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	const middle, penReach = (side - 1) / 2.0, 1.3
	center := complex(middle+between(-1, 1), middle+between(-1, 1))
	radius := between(8, 10)
	pose := cmplx.Rect(radius, between(0, 2*math.Pi))

	image := make(Image, side*side)
	for i := range image {
		point := (complex(float64(i%side), float64(i/side)) - center) / pose
		for _, s := range outlines[figure] {
			image[i] = max(image[i], float32(min(penReach-radius*s.distance(point), 1)))
		}
	}
	return image
}

// String shows the image as text, with two rows of pixels to a line.
func (image Image) String() string {
	const shades = " .:+#"
	var text strings.Builder
	for row := 0; row < side; row += 2 {
		line := make([]byte, side)
		for column := range line {
			ink := (image[row*side+column] + image[(row+1)*side+column]) / 2
			line[column] = shades[min(int(ink*float32(len(shades))), len(shades)-1)]
		}
		text.WriteString(strings.TrimRight(string(line), " ") + "\n")
	}
	return text.String()
}
