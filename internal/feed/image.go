package feed

import (
	"errors"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/shape"
)

// Layouts are the orders of axes in which an input can take an image. Those with channels come first.
var Layouts = []string{"NCHW", "NHWC", "CHW", "HWC", "NHW", "HW"}

// ErrLayout is the error when the user has to say which axis is which.
var ErrLayout = errors.New("the layout must be given")

var channelsByCount = map[int]string{1: "L", 3: "RGB", 4: "RGBA"}

// ImageOptions are what a user says of how an image becomes a tensor.
type ImageOptions struct {
	Layout     string
	Sizes      map[string]int
	Crop, BGR  bool
	PixelMax   float64
	Mean, Std  []float64
	Background color.Color
}

// Spec returns how to make an image into an input of this shape and type.
func (o ImageOptions) Spec(want shape.Shape, t dtype.Type, anyRank bool) (imageio.Spec, error) {
	if anyRank {
		return imageio.Spec{}, errors.New("the model states no shape to fit an image to: give a tensor file")
	}
	spec, err := ImageSpec(want, o.Layout, o.Sizes)
	if err != nil {
		return spec, err
	}
	spec.DType, spec.Crop, spec.PixelMax, spec.Mean, spec.Std, spec.Background = t, o.Crop, o.PixelMax, o.Mean, o.Std, o.Background
	if o.BGR {
		spec.Channels = strings.Replace(spec.Channels, "RGB", "BGR", 1)
	}
	if spec.PixelMax == 0 && t.IsFloat() {
		spec.PixelMax = 1
		if given := slices.Concat(o.Mean, o.Std); len(given) > 0 && slices.Max(given) > 2 {
			return spec, fmt.Errorf("%v in --mean or --std suggests pixels from 0 to 255, but they go from 0 to 1: "+
				"add --pixel-max 255, or --pixel-max 1 to insist", slices.Max(given))
		}
	} else if spec.PixelMax == 0 {
		spec.PixelMax = 255
	}
	return spec, nil
}

// ImageSpec returns the layout, channels and size that an image must have for an input. A side that the model leaves
// open is 0. If layout is "", it is the only one that the shape points to. The sizes give values to symbols.
func ImageSpec(want shape.Shape, layout string, sizes map[string]int) (imageio.Spec, error) {
	given := map[string]shape.Size{}
	for name, n := range sizes {
		given[name] = shape.Fixed(n)
	}
	settled := make(shape.Shape, len(want))
	for axis, size := range want {
		settled[axis] = size.Substitute(given)
	}
	if layout != "" {
		return specFor(settled, layout)
	}

	var possible, likely []string
	strips := 0
	for _, layout := range Layouts {
		if _, err := specFor(settled, layout); err != nil {
			continue
		}
		if !isStrip(want, layout) {
			possible = append(possible, layout)
		} else {
			strips++
		}
		// A fixed number of channels outweighs a stack of grey images.
		if pointsTo(want, layout) && (strings.Contains(layout, "C") || len(likely) == 0) {
			likely = append(likely, layout)
		}
	}
	switch {
	case len(likely) == 1:
		return specFor(settled, likely[0])
	case len(likely) > 1:
		return imageio.Spec{}, fmt.Errorf("%v could be %s, so %w", want, strings.Join(likely, " or "), ErrLayout)
	case len(possible) > 0:
		return imageio.Spec{}, fmt.Errorf("%v does not look like an image; if it is one (%s), %w",
			want, strings.Join(possible, " or "), ErrLayout)
	case strips > 0:
		return imageio.Spec{}, fmt.Errorf("%v does not look like an image, since it has no axes for both height and "+
			"width: if it takes pixels in a row, save those as a tensor file", want)
	}
	return imageio.Spec{}, fmt.Errorf("%v is not the shape of one image, which is among %s, with 1, 3 or 4 channels",
		settled, strings.Join(Layouts, ", "))
}

// isStrip reports whether a layout would squeeze an image into one row or column. That is no way to feed [1,784].
func isStrip(want shape.Shape, layout string) bool {
	sides := []shape.Size{want[strings.Index(layout, "H")], want[strings.Index(layout, "W")]}
	return slices.ContainsFunc(sides, func(side shape.Size) bool { return side == shape.Fixed(1) || isBatch(side) })
}

// pointsTo reports whether a shape gives a reason to believe in a layout that it allows.
func pointsTo(want shape.Shape, layout string) bool {
	h, w, c := strings.Index(layout, "H"), strings.Index(layout, "W"), strings.Index(layout, "C")
	if slices.ContainsFunc([]shape.Size{want[h], want[w]}, func(s shape.Size) bool { return isBatch(s) || isChannel(s) }) {
		return false
	}
	if c >= 0 {
		_, fixed := want[c].Int()
		return fixed || isChannel(want[c])
	}
	// Without channels it may as well be text or sound: [batch,length,384], or [1,784].
	height, _ := want[h].Int()
	width, _ := want[w].Int()
	return height > 1 && width > 1 || named(want[h], "height", "h") && named(want[w], "width", "w")
}

func isChannel(size shape.Size) bool { return named(size, "channel", "c") }

func specFor(want shape.Shape, layout string) (imageio.Spec, error) {
	spec := imageio.Spec{Layout: layout, Channels: "L"}
	if len(layout) != len(want) {
		return spec, fmt.Errorf("the layout %s has %d axes, but %v has %d", layout, len(layout), want, len(want))
	}
	for axis, letter := range layout {
		n, fixed := want[axis].Int()
		switch {
		case !fixed && letter == 'C':
			spec.Channels = channelsByCount[3]
		case !fixed:
		case letter == 'N' && n != 1:
			return spec, fmt.Errorf("as %s, %v is a batch of %d images, not one", layout, want, n)
		case letter == 'C':
			if spec.Channels = channelsByCount[n]; spec.Channels == "" {
				return spec, fmt.Errorf("as %s, %v has %d channels, but an image has 1, 3 or 4", layout, want, n)
			}
		case n == 0:
			return spec, fmt.Errorf("%v has no room for a pixel", want)
		case letter == 'H':
			spec.Height = n
		case letter == 'W':
			spec.Width = n
		}
	}
	return spec, nil
}
