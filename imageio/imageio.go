// Package imageio turns PNG and JPEG images into the tensors that models take.
//
// [Decode] reads an image, and [Image.Tensor] resizes and normalises it. The result is what Pillow and torchvision
// give with bilinear resizing and the EXIF orientation applied, to within rounding and the differences between JPEG
// decoders. As there, colour profiles and gamma are ignored.
package imageio

import (
	"errors"
	"fmt"
	"image"
	"image/color"

	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// An Image is a picture that is ready to become a tensor. Any number of goroutines may use one at once.
type Image struct {
	pixels      image.Image // as stored, which need not be upright
	format      string
	orientation orientation
	limits      quota.Limits
}

// An Option changes how an image is read.
type Option func(*settings)

type settings struct{ limits limits.Set }

// WithLimits replaces the default limits. FileBytes bounds the file. MemoryBytes bounds the memory for decoding it,
// which is judged from its header, and the memory for making each tensor.
func WithLimits(set limits.Set) Option {
	return func(s *settings) { s.limits = set }
}

func limitsFrom(options []Option) (quota.Limits, error) {
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	return quota.New(s.limits)
}

var errNoPixels = errors.New("the image has no pixels")

// FromImage wraps pixels from elsewhere, such as a camera or another decoder, without copying them.
func FromImage(pixels image.Image, options ...Option) (*Image, error) {
	bounds, err := limitsFrom(options)
	if err != nil {
		return nil, err
	}
	if pixels == nil || pixels.Bounds().Empty() {
		return nil, errNoPixels
	}
	return &Image{pixels: pixels, format: "image", limits: bounds}, nil
}

// Size returns the width and height in pixels, with the image upright.
func (m *Image) Size() (width, height int) {
	if m == nil || m.pixels == nil {
		return 0, 0
	}
	return m.orientation.sides(m.pixels.Bounds().Dx(), m.pixels.Bounds().Dy())
}

// Opaque reports whether no pixel is transparent, even in part.
func (m *Image) Opaque() bool {
	if m == nil || m.pixels == nil {
		return true
	}
	if knows, ok := m.pixels.(interface{ Opaque() bool }); ok {
		return knows.Opaque()
	}
	bounds := m.pixels.Bounds()
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			if _, _, _, alpha := m.pixels.At(x, y).RGBA(); alpha != full {
				return false
			}
		}
	}
	return true
}

// String returns text for people, such as "480x640 grey JPEG, turned 90° clockwise as its EXIF data says".
func (m *Image) String() string {
	width, height := m.Size()
	if width == 0 {
		return "no image"
	}
	kind := ""
	switch m.pixels.ColorModel() {
	case color.GrayModel:
		kind = "grey "
	case color.Gray16Model:
		kind = "16-bit grey "
	case color.RGBA64Model, color.NRGBA64Model:
		kind = "16-bit "
	case color.CMYKModel:
		kind = "CMYK "
	}
	text := fmt.Sprintf("%dx%d %s%s", width, height, kind, m.format)
	if m.orientation.remark != "" {
		text += ", " + m.orientation.remark
	}
	return text
}
