package imageio

import (
	"fmt"
	"image"
	"strings"

	"golang.org/x/image/draw"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/tensor"
)

// Tensor returns the image as a new, contiguous tensor. Resizing is bilinear, and averages all the pixels that fall
// within each new one, so that fine patterns do not alias.
func (m *Image) Tensor(spec Spec) (*tensor.Tensor, error) {
	if m == nil || m.pixels == nil {
		return nil, errNoPixels
	}
	spec, err := spec.complete(m.Size())
	if err != nil {
		return nil, err
	}
	// The work is done as the pixels are stored, and the result, which is usually far smaller, is turned.
	var size image.Point
	size.X, size.Y = m.orientation.sides(spec.Width, spec.Height)
	part := m.pixels.Bounds()
	if spec.Crop {
		part = middle(part, size)
	}
	what := fmt.Sprintf("an image of %dx%d pixels", spec.Width, spec.Height)
	if err := checkMemory(m.limits, what, workingMemory(part.Size(), size, spec)); err != nil {
		return nil, err
	}
	stored, err := array.New(spec.DType, size.Y, size.X, len(spec.Channels))
	if err != nil {
		return nil, err
	}
	colors := resize(m.colors(spec.Background), part, size)
	opacity := colors
	if strings.Contains(spec.Channels, "A") && spec.Background == nil && !m.Opaque() {
		opacity = resize(m.opacity(), part, size)
	}
	fill(stored, &spec, colors, opacity)
	t := arrange(m.orientation.upright((*tensor.Tensor)(array.Wrap(stored, nil))), spec.Layout)
	if err := t.Err(); err != nil {
		return nil, err
	}
	return t, nil
}

// middle returns the largest rectangle in the middle of whole that has the proportions of size.
func middle(whole image.Rectangle, size image.Point) image.Rectangle {
	part := image.Pt(
		min(inProportion(whole.Dy(), size.X, size.Y), whole.Dx()), min(inProportion(whole.Dx(), size.Y, size.X), whole.Dy()))
	corner := whole.Min.Add(whole.Size().Sub(part).Div(2))
	return image.Rectangle{corner, corner.Add(part)}
}

func workingMemory(from, to image.Point, spec Spec) float64 {
	width, height, channels := float64(to.X), float64(to.Y), float64(len(spec.Channels))
	resizing := 8 * width * height
	if from != to {
		// The scaler keeps four f64 for each pixel of an image with only its width changed, and a table for each axis.
		resizing += 32*width*float64(from.Y) + 80*(width+height+float64(from.X)+float64(from.Y))
	}
	if strings.Contains(spec.Channels, "A") {
		resizing *= 2
	}
	return resizing + width*channels*(8+2*height*float64(spec.DType.Size()))
}

func resize(source image.Image, part image.Rectangle, size image.Point) *image.RGBA64 {
	resized := image.NewRGBA64(image.Rectangle{Max: size})
	if part.Size() == size {
		draw.Draw(resized, resized.Rect, source, part.Min, draw.Src)
	} else {
		draw.BiLinear.Scale(resized, resized.Rect, source, part, draw.Src, nil)
	}
	return resized
}

// fill writes the rows, columns and channels of out. If opacity is not colors itself, it holds the opacity as grey.
func fill(out array.Array, spec *Spec, colors, opacity *image.RGBA64) {
	channels, cast := len(spec.Channels), elem.Cast(spec.DType, dtype.F64)
	row := make([]float64, colors.Rect.Dx()*channels)
	for y := range colors.Rect.Dy() {
		for x := range colors.Rect.Dx() {
			pixel := colors.RGBA64At(x, y)
			for c, letter := range []byte(spec.Channels) {
				level := float64(full)
				switch letter {
				case 'R':
					level = float64(pixel.R)
				case 'G':
					level = float64(pixel.G)
				case 'B':
					level = float64(pixel.B)
				case 'L': // in integers, so that a grey pixel keeps its level exactly
					level = float64(299*int(pixel.R)+587*int(pixel.G)+114*int(pixel.B)) / 1000
				case 'A':
					if opacity != colors {
						level = float64(opacity.RGBA64At(x, y).R)
					}
				}
				row[x*channels+c] = spec.value(c, level)
			}
		}
		cast(out.Index(y).Bytes(), elem.Bytes(row), nil, nil)
	}
}

// arrange copies a tensor of rows, columns and channels into a layout.
func arrange(t *tensor.Tensor, layout string) *tensor.Tensor {
	axes := "HWC"
	if !strings.Contains(layout, "C") {
		t, axes = t.Index(2, 0), "HW"
	}
	if strings.Contains(layout, "N") {
		t, axes = t.Broadcast(append([]int{1}, t.Dims()...)...), "N"+axes
	}
	order := make([]int, len(layout))
	for i, letter := range layout {
		order[i] = strings.IndexRune(axes, letter)
	}
	return t.Permute(order...).Clone()
}
