package imageio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"io/fs"
	"math"

	"github.com/bep/imagemeta"

	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/core/quota"
)

type format struct {
	name     string
	metadata imagemeta.ImageFormat
	header   func(io.Reader) (image.Config, error)
	decode   func(io.Reader) (image.Image, error)
	// memory is the most that decode can allocate for an image with this header.
	memory func(image.Config) float64
}

// formats are keyed by [filekind.Kind.Format].
var formats = map[string]format{
	"png": {"PNG", imagemeta.PNG, png.DecodeConfig, png.Decode, pngMemory},
	"jpg": {"JPEG", imagemeta.JPEG, jpeg.DecodeConfig, jpeg.Decode, jpegMemory},
}

// pngMemory allows for what the header does not tell: a transparent colour gives even grey pixels four channels, and
// the passes of an interlaced image are a second copy. Each pass has two rows of its own.
func pngMemory(header image.Config) float64 {
	pixel := 4.0
	switch header.ColorModel {
	case color.Gray16Model, color.RGBA64Model, color.NRGBA64Model:
		pixel = 8
	}
	return 2 * pixel * float64(header.Width) * (float64(header.Height) + 4)
}

// jpegMemory allows for a progressive image, which keeps a 4-byte coefficient beside each sample, for blocks that
// reach past the edges, and for a conversion to RGB or CMYK.
func jpegMemory(header image.Config) float64 {
	const widestBlock = 32
	pixel := 3*5 + 4.0
	switch header.ColorModel {
	case color.GrayModel:
		pixel = 5
	case color.CMYKModel:
		pixel = 4*5 + 4
	}
	return pixel * float64(header.Width+widestBlock) * float64(header.Height+widestBlock)
}

// Decode reads a PNG or a JPEG, whichever r holds: grey, colour, palette or CMYK, with or without transparency, and
// for PNG of up to 16 bits. An EXIF orientation is applied. The error for another kind of image names that kind.
func Decode(r io.Reader, options ...Option) (*Image, error) {
	bounds, err := limitsFrom(options)
	if err != nil {
		return nil, err
	}
	kind, data, err := read(r, bounds)
	if err != nil {
		return nil, err
	}
	header, err := kind.header(bytes.NewReader(data))
	if err != nil {
		return nil, kind.explain(err)
	}
	if header.Width <= 0 || header.Height <= 0 {
		return nil, errNoPixels
	}
	what := fmt.Sprintf("a %s of %dx%d pixels", kind.name, header.Width, header.Height)
	if err := checkMemory(bounds, what, float64(len(data))+kind.memory(header)); err != nil {
		return nil, err
	}
	pixels, err := kind.decode(bytes.NewReader(data))
	if err != nil {
		return nil, kind.explain(err)
	}
	return &Image{pixels, kind.name, readOrientation(data, kind.metadata), bounds}, nil
}

// checkMemory takes a float, so that products of sizes from a file cannot wrap.
func checkMemory(bounds quota.Limits, what string, bytes float64) error {
	return bounds.CheckMemory(what, int64(min(bytes, math.MaxInt64/2)))
}

// read returns all that r holds, unless its first bytes or its length rule it out.
func read(r io.Reader, bounds quota.Limits) (format, []byte, error) {
	if r == nil {
		return format{}, nil, errors.New("the reader is nil")
	}
	check := func(size int64) error {
		if err := bounds.CheckFile("the image file", size); err != nil {
			return err
		}
		return bounds.CheckMemory("the image file", size)
	}
	if file, isFile := r.(fs.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			if err := check(info.Size()); err != nil {
				return format{}, nil, err
			}
		}
	}
	buffered := bufio.NewReader(io.LimitReader(r, max(min(bounds.Set().FileBytes, bounds.Set().MemoryBytes)+1,
		filekind.HeadBytes)))
	kind, err := identify(buffered)
	if err != nil {
		return format{}, nil, err
	}
	data, err := io.ReadAll(buffered)
	if err != nil {
		return format{}, nil, err
	}
	return kind, data, check(int64(len(data)))
}

func identify(r *bufio.Reader) (format, error) {
	seen, err := filekind.Peek(r)
	if kind, isKnown := formats[seen.Format]; isKnown || err != nil {
		return kind, err
	}
	if seen.What != "" {
		return format{}, seen.Refusal(map[filekind.Content]string{filekind.Image: "convert it to PNG or JPEG"})
	}
	start, _ := r.Peek(min(r.Buffered(), 12))
	return format{}, fmt.Errorf("this is neither a PNG nor a JPEG image: it starts with %q", start)
}

func (f format) explain(err error) error {
	if errors.As(err, new(jpeg.UnsupportedError)) || errors.As(err, new(png.UnsupportedError)) {
		return fmt.Errorf("this kind of %s cannot be read, so save it again as an ordinary one: %w", f.name, err)
	}
	return fmt.Errorf("the %s is damaged or cut short: %w", f.name, err)
}
