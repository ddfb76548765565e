package imageio

import (
	"image"
	"image/color"
)

// full is the highest level of a channel in package color.
const full = 0xffff

// A recolored image is an opaque view of another. Go's image packages multiply colours by their opacity, which would
// darken every transparent pixel, so transparency is settled before they see it.
type recolored struct {
	image.Image
	stored  func(x, y int) color.NRGBA64
	recolor func(color.NRGBA64) (r, g, b uint16)
}

func (recolored) ColorModel() color.Model { return color.RGBA64Model }

func (v recolored) At(x, y int) color.Color { return v.RGBA64At(x, y) }

func (v recolored) RGBA64At(x, y int) color.RGBA64 {
	r, g, b := v.recolor(v.stored(x, y))
	return color.RGBA64{R: r, G: g, B: b, A: full}
}

// colors returns the image made opaque: over the background, or as its colours are stored if that is nil.
func (m *Image) colors(background color.Color) image.Image {
	if m.Opaque() {
		return m.pixels
	}
	recolor := func(c color.NRGBA64) (r, g, b uint16) { return c.R, c.G, c.B }
	if background != nil {
		behind := unmultiplied(background)
		recolor = func(c color.NRGBA64) (r, g, b uint16) {
			return blend(c.R, behind.R, c.A), blend(c.G, behind.G, c.A), blend(c.B, behind.B, c.A)
		}
	}
	return recolored{m.pixels, storedColors(m.pixels), recolor}
}

// opacity returns an image that is white where m is opaque, and black where it is transparent.
func (m *Image) opacity() image.Image {
	return recolored{m.pixels, storedColors(m.pixels), func(c color.NRGBA64) (r, g, b uint16) { return c.A, c.A, c.A }}
}

func blend(front, behind, opacity uint16) uint16 {
	return uint16((uint32(front)*uint32(opacity) + uint32(behind)*uint32(full-opacity) + full/2) / full)
}

// storedColors spares the usual kinds of image an allocation for each pixel.
func storedColors(pixels image.Image) func(x, y int) color.NRGBA64 {
	switch pixels := pixels.(type) {
	case *image.NRGBA:
		return func(x, y int) color.NRGBA64 { return widen(pixels.NRGBAAt(x, y)) }
	case *image.NRGBA64:
		return pixels.NRGBA64At
	}
	return func(x, y int) color.NRGBA64 { return unmultiplied(pixels.At(x, y)) }
}

func unmultiplied(c color.Color) color.NRGBA64 {
	if stored, ok := c.(color.NRGBA); ok {
		return widen(stored) // a conversion would lose the colour of a transparent pixel
	}
	return color.NRGBA64Model.Convert(c).(color.NRGBA64)
}

func widen(c color.NRGBA) color.NRGBA64 {
	const step = full / 0xff
	return color.NRGBA64{R: uint16(c.R) * step, G: uint16(c.G) * step, B: uint16(c.B) * step, A: uint16(c.A) * step}
}
