package main

import (
	"encoding/hex"
	"errors"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/tensor"
)

// imageFlags say how an image becomes a tensor.
type imageFlags struct {
	mean, std  numbersFlag
	pixelMax   float64
	bgr, crop  bool
	background string
	layout     string

	used bool
	// openSides is the --dim flags that would set the sides that the model left to an image.
	openSides []string
}

var imageFlagNames = []string{"mean", "std", "pixel-max", "bgr", "crop", "background", "layout"}

func (f *imageFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.Var(&f.mean, "mean", "subtract `X,Y,Z` from an image's channels, or one number from all")
	flags.Var(&f.std, "std", "then divide the channels by `X,Y,Z`, or all by one number")
	flags.Float64Var(&f.pixelMax, "pixel-max", 0,
		"make pixels go from 0 to `X`, before --mean (default: 1 for floats, 255 for integers)")
	flags.BoolVar(&f.bgr, "bgr", false, "order an image's channels as blue, green, red")
	flags.BoolVar(&f.crop, "crop", false, "take the middle of an image instead of stretching it")
	flags.StringVar(&f.background, "background", "", "put `COLOR` behind a transparent image: white, black or RRGGBB")
	flags.StringVar(&f.layout, "layout", "", "the `ORDER` of an image input's axes: "+joined(feed.Layouts))
	completeWith(command, "mean", cobra.NoFileCompletions)
	completeWith(command, "std", cobra.NoFileCompletions)
	completeWith(command, "pixel-max", oneOf("1", "255"))
	completeWith(command, "background", oneOf("white", "black"))
	completeWith(command, "layout", oneOf(feed.Layouts...))
}

func (f *imageFlags) check() error {
	if f.layout != "" && !slices.Contains(feed.Layouts, strings.ToUpper(f.layout)) {
		return fmt.Errorf("--layout %q is not one of %s", f.layout, joined(feed.Layouts))
	}
	_, err := parseColor(f.background)
	return err
}

// checkUsed keeps a user from believing that a tensor file was normalised.
func (f *imageFlags) checkUsed(command *cobra.Command) error {
	if i := slices.IndexFunc(imageFlagNames, command.Flags().Changed); i >= 0 && !f.used {
		return fmt.Errorf("--%s is for images, but no input is one", imageFlagNames[i])
	}
	return nil
}

func parseColor(text string) (color.Color, error) {
	switch strings.ToLower(text) {
	case "":
		return nil, nil
	case "white":
		return color.White, nil
	case "black":
		return color.Black, nil
	}
	rgb, err := hex.DecodeString(strings.TrimPrefix(text, "#"))
	if err != nil || len(rgb) != 3 {
		return nil, fmt.Errorf("--background %q is not white, black, or six hexadecimal digits such as 808080", text)
	}
	return color.NRGBA{R: rgb[0], G: rgb[1], B: rgb[2], A: 0xff}, nil
}

func (f *feeder) fitImage(port kn.Port, source *feed.Source) (*tensor.Tensor, error) {
	defer working(f.command, "resizing %s", source.Name)()
	f.image.used = true
	spec, err := f.image.options(f.sizes).Spec(port.Shape, port.DType, port.AnyRank)
	if err != nil {
		return nil, withLayoutHint(err)
	}
	t, err := source.Image.Tensor(spec)
	if err != nil {
		return nil, err
	}
	f.note(port, "%s is a %v", source.Name, source.Image)
	for _, step := range f.image.steps(port, source.Image, spec, t) {
		f.note(port, "%s", step)
	}
	return t, nil
}

func withLayoutHint(err error) error {
	if errors.Is(err, feed.ErrLayout) {
		return fmt.Errorf("%w with --layout", err)
	}
	return err
}

func (f *imageFlags) options(sizes sizeFlag) feed.ImageOptions {
	background, _ := parseColor(f.background) // check has seen it
	return feed.ImageOptions{
		Layout: strings.ToUpper(f.layout), Sizes: sizes, Crop: f.crop, BGR: f.bgr,
		PixelMax: f.pixelMax, Mean: f.mean, Std: f.std, Background: background,
	}
}

// steps says what was done to an image.
func (f *imageFlags) steps(port kn.Port, picture *imageio.Image, spec imageio.Spec, t *tensor.Tensor) (steps []string) {
	if !picture.Opaque() && f.background != "" {
		steps = append(steps, "blended it with the background "+f.background)
	} else if !picture.Opaque() && !strings.Contains(spec.Channels, "A") {
		steps = append(steps, "dropped its alpha channel (--background would blend it)")
	}
	return append(steps, f.describeSize(port, picture, spec, t), f.describeValues(spec, t))
}

// describeSize also notes the sides that the model left open.
func (f *imageFlags) describeSize(port kn.Port, picture *imageio.Image, spec imageio.Spec, t *tensor.Tensor) string {
	h, w := strings.Index(spec.Layout, "H"), strings.Index(spec.Layout, "W")
	width, height := picture.Size()
	newWidth, newHeight := t.Dims()[w], t.Dims()[h]
	sizing := fmt.Sprintf("resized it to %dx%d", newWidth, newHeight)
	switch sameProportions := width*newHeight == height*newWidth || spec.Width == 0 || spec.Height == 0; {
	case width == newWidth && height == newHeight:
		sizing = "kept its size"
	case sameProportions:
	case spec.Crop:
		sizing = "cropped its middle and " + sizing
	default:
		sizing += ", stretching it (--crop would keep its proportions)"
	}
	var open []string
	for _, side := range []struct{ axis, size int }{{h, spec.Height}, {w, spec.Width}} {
		if name, isSymbol := port.Shape[side.axis].Name(); isSymbol && side.size == 0 {
			open = append(open, "--dim "+name+"=N")
		}
	}
	if open = slices.Compact(open); len(open) > 0 {
		sizing += fmt.Sprintf(" (%s would set another)", strings.Join(open, " "))
		f.openSides = append(f.openSides, open...)
	}
	return sizing
}

func (f *imageFlags) describeValues(spec imageio.Spec, t *tensor.Tensor) string {
	channels := spec.Channels
	if channels == "L" {
		channels = "grey"
	}
	values := fmt.Sprintf("made %s %s: %s from 0 to %v", spec.Layout, describe(t), channels, spec.PixelMax)
	if len(f.mean) > 0 {
		values += fmt.Sprint(", minus ", f.mean)
	}
	if len(f.std) > 0 {
		values += fmt.Sprint(", divided by ", f.std)
	}
	if len(f.mean)+len(f.std) == 0 && spec.DType.IsFloat() {
		values += ", with no --mean or --std"
	}
	return values
}
