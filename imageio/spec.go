package imageio

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// A Spec describes the tensor that a model takes. The zero Spec is f32[1,3,height,width] at the image's own size,
// with red, green and blue from 0 to 1.
type Spec struct {
	// Layout has a letter for each axis: H for the rows, W for the columns and, if wanted, C for the channels and N for
	// a batch of one. The default is "NCHW".
	Layout string
	// Channels has a letter for each channel: R, G, B, A for opacity, or L for grey (0.299 R + 0.587 G + 0.114 B).
	// The default is "RGB", or "L" if the layout has no C.
	Channels string
	// Width and Height are the size to resize to. If one is 0, it keeps the image's proportions.
	Width, Height int
	// Crop takes the largest part from the middle that has the proportions of Width and Height. Without it, the whole
	// image is stretched.
	Crop bool
	// Background shows through where the image is transparent. Without one, the colours are taken as they are stored.
	Background color.Color
	// DType is the element type, by default f32. Integers are rounded to the nearest.
	DType dtype.Type
	// PixelMax is the value of a channel at its brightest, before Mean and Std. The default is 1 for a float type,
	// and 255 for an integer one.
	PixelMax float64
	// Mean is subtracted from each value, and the result is divided by Std. Each has a number for every channel, in the
	// order of Channels, or one for all. The defaults are 0 and 1.
	Mean, Std []float64
}

// complete checks s, and fills in its defaults for an image of the given size.
func (s Spec) complete(width, height int) (Spec, error) {
	s.Layout, s.DType = cmp.Or(s.Layout, "NCHW"), cmp.Or(s.DType, dtype.F32)
	hasChannels := strings.Contains(s.Layout, "C")
	if s.Channels == "" {
		s.Channels = map[bool]string{true: "RGB", false: "L"}[hasChannels]
	}
	if s.PixelMax == 0 {
		s.PixelMax = map[bool]float64{true: 1, false: 255}[s.DType.IsFloat()]
	}
	switch {
	case !spelledFrom(s.Layout, "NCHW") || !strings.Contains(s.Layout, "H") || !strings.Contains(s.Layout, "W"):
		return s, fmt.Errorf("the layout %q must have H and W, and may have N and C, once each", s.Layout)
	case !spelledFrom(s.Channels, "RGBAL"):
		return s, fmt.Errorf("the channels %q must be among R, G, B, A and L, once each", s.Channels)
	case !hasChannels && len(s.Channels) > 1:
		return s, fmt.Errorf("the layout %s has no C to hold the channels %s", s.Layout, s.Channels)
	case s.Width < 0 || s.Height < 0:
		return s, fmt.Errorf("an image cannot be resized to %dx%d", s.Width, s.Height)
	case !s.DType.IsFloat() && !s.DType.IsInt():
		return s, fmt.Errorf("an image cannot be made of %v elements", s.DType)
	case !(s.PixelMax > 0):
		return s, fmt.Errorf("the brightest value is %v, but must be above 0", s.PixelMax)
	}
	switch {
	case s.Width == 0 && s.Height == 0:
		s.Width, s.Height = width, height
	case s.Width == 0:
		s.Width = inProportion(s.Height, width, height)
	case s.Height == 0:
		s.Height = inProportion(s.Width, height, width)
	}
	var err error
	if s.Mean, err = s.perChannel("mean", s.Mean, 0); err != nil {
		return s, err
	}
	if s.Std, err = s.perChannel("standard deviation", s.Std, 1); err != nil {
		return s, err
	}
	return s, s.checkRange()
}

func spelledFrom(word, letters string) bool {
	for _, letter := range word {
		if !strings.ContainsRune(letters, letter) || strings.Count(word, string(letter)) > 1 {
			return false
		}
	}
	return true
}

// inProportion returns side * numerator / denominator as a number of pixels.
func inProportion(side, numerator, denominator int) int {
	return int(min(max(math.Round(float64(side)*float64(numerator)/float64(denominator)), 1), math.MaxInt>>1))
}

func (s Spec) perChannel(what string, given []float64, usual float64) ([]float64, error) {
	if len(given) == 0 {
		given = []float64{usual}
	}
	if len(given) != 1 && len(given) != len(s.Channels) {
		return nil, fmt.Errorf("the %s has %d values, but the channels are %s", what, len(given), s.Channels)
	}
	values := make([]float64, len(s.Channels))
	for c := range values {
		if values[c] = given[c%len(given)]; math.IsNaN(values[c]) || math.IsInf(values[c], 0) {
			return nil, fmt.Errorf("the %s cannot be %v", what, values[c])
		}
	}
	return values, nil
}

// value returns the element for a level from 0 to full in channel c.
func (s *Spec) value(c int, level float64) float64 {
	value := (level*s.PixelMax/full - s.Mean[c]) / s.Std[c]
	if s.DType.IsInt() {
		return math.Round(value)
	}
	return value
}

// checkRange looks at black and white and not at the pixels, so that a Spec serves for every image or for none.
func (s Spec) checkRange() error {
	for c := range s.Channels {
		if s.Std[c] <= 0 {
			return fmt.Errorf("the standard deviation is %v, but must be above 0", s.Std[c])
		}
		black, white := s.value(c, 0), s.value(c, full)
		for _, value := range []float64{black, white} {
			stored := elem.ScalarOf(value).Cast(s.DType).Float()
			if math.IsInf(stored, 0) || math.IsNaN(stored) || s.DType.IsInt() && stored != value {
				return fmt.Errorf("the values would go from %.6g to %.6g, which %v cannot hold", black, white, s.DType)
			}
		}
	}
	return nil
}
