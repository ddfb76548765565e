package imageio_test

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// convert returns the tensor's type, sizes and all its values.
func convert(t *testing.T, picture *imageio.Image, spec imageio.Spec) string {
	t.Helper()
	got, err := picture.Tensor(spec)
	if err != nil {
		return err.Error()
	}
	values, err := tensor.Data[float32](got.Cast(dtype.F32))
	if err != nil || !got.IsContiguous() {
		t.Fatalf("got %v, %v", got, err)
	}
	return fmt.Sprintf("%v%v %.5g", got.DType(), shape.FromInts(got.Dims()), values)
}

func TestSpecs(t *testing.T) {
	// One opaque pixel, and one that is a fifth opaque.
	pair := &image.NRGBA{Pix: []byte{255, 102, 0, 255, 51, 0, 204, 51}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}
	picture, u8 := decode(t, asPNG(t, pair)), dtype.U8
	for _, c := range []struct {
		spec imageio.Spec
		want string
	}{
		{imageio.Spec{}, "f32[1,3,1,2] [1 0.2 0.4 0 0 0.8]"},
		{imageio.Spec{Layout: "NHWC", DType: u8}, "u8[1,1,2,3] [255 102 0 51 0 204]"},
		{imageio.Spec{Layout: "HWC", Channels: "BGRA", DType: u8}, "u8[1,2,4] [0 102 255 255 204 0 51 51]"},
		{imageio.Spec{Layout: "WHC", DType: u8, Background: color.White}, "u8[2,1,3] [255 102 0 214 204 245]"},
		{imageio.Spec{Layout: "NHW", PixelMax: 255, DType: dtype.F64}, "f64[1,1,2] [136.12 38.505]"},
		{imageio.Spec{Layout: "CHW", Mean: []float64{1, 0, 0.5}, Std: []float64{0.5}}, "f32[3,1,2] [0 -1.6 0.8 0 -1 0.6]"},
		{imageio.Spec{Channels: "R", DType: dtype.I8, Mean: []float64{128}}, "i8[1,1,1,2] [127 -77]"},
		{imageio.Spec{Channels: "RA", Width: 1, DType: u8}, "u8[1,2,1,1] [153 153]"},
		{imageio.Spec{Channels: "R", Width: 4, Height: 1, DType: u8}, "u8[1,1,1,4] [255 204 102 51]"},

		{imageio.Spec{Layout: "NCH"}, "must have H and W"},
		{imageio.Spec{Layout: "HWW"}, "once each"},
		{imageio.Spec{Channels: "CMYK"}, "must be among"},
		{imageio.Spec{Layout: "HW", Channels: "RGB"}, "no C"},
		{imageio.Spec{Width: -1}, "cannot be resized"},
		{imageio.Spec{DType: dtype.Bool}, "of bool elements"},
		{imageio.Spec{PixelMax: math.NaN()}, "must be above 0"},
		{imageio.Spec{Mean: []float64{1, 2}}, "the mean has 2 values, but the channels are RGB"},
		{imageio.Spec{Mean: []float64{math.Inf(1)}}, "cannot be +Inf"},
		{imageio.Spec{Std: []float64{1, 0, 1}}, "deviation is 0"},
		{imageio.Spec{DType: u8, Mean: []float64{1}}, "from -1 to 254, which u8 cannot hold"},
		{imageio.Spec{DType: dtype.F16, PixelMax: 1e5}, "f16 cannot hold"},
	} {
		if got := convert(t, picture, c.spec); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.spec, got, c.want)
		}
	}
}

func TestKindsOfPixels(t *testing.T) {
	dot := image.Rect(5, 5, 6, 6)
	for _, c := range []struct {
		pixels     image.Image
		text, want string
	}{
		{&image.Gray16{Pix: []byte{1, 2}, Stride: 2, Rect: dot}, "1x1 16-bit grey image", "[258 258 258 65535]"},
		{&image.NRGBA64{Pix: []byte{0, 1, 0, 2, 0, 3, 0, 0}, Stride: 8, Rect: dot}, "1x1 16-bit image", "[1 2 3 0]"},
		{&image.CMYK{Pix: []byte{255, 0, 0, 0}, Stride: 4, Rect: dot}, "1x1 CMYK image", "[0 65535 65535 65535]"},
		{image.NewPaletted(dot, color.Palette{color.NRGBA{G: 1}}), "1x1 image", "[0 257 0 0]"},
		{&image.RGBA{Pix: []byte{51, 0, 0, 51}, Stride: 4, Rect: dot}, "1x1 image", "[65535 0 0 13107]"},
	} {
		picture, err := imageio.FromImage(c.pixels)
		if err != nil {
			t.Fatal(err)
		}
		got := convert(t, picture, imageio.Spec{Channels: "RGBA", DType: dtype.U16, PixelMax: 65535})
		if want := "u16[1,4,1,1] " + c.want; got != want || picture.String() != c.text {
			t.Errorf("%T: got %v and %s, want %s and %s", c.pixels, picture, got, c.text, want)
		}
	}
}

func TestProportions(t *testing.T) {
	picture := decode(t, asPNG(t, digits))
	for _, c := range []struct {
		spec imageio.Spec
		want string
	}{
		{imageio.Spec{Width: 6}, "u8[4,6]"},
		{imageio.Spec{Height: 6}, "u8[6,9]"},
		{imageio.Spec{Width: 1, Height: 2, Crop: true}, "u8[2,1] [2 5]"},
	} {
		c.spec.Layout, c.spec.DType = "HW", dtype.U8
		if got := convert(t, picture, c.spec); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s, want %s", c.spec, got, c.want)
		}
	}
}

func TestShrinkingDoesNotAlias(t *testing.T) {
	stripes := image.NewGray(image.Rect(0, 0, 90, 1))
	for x := 0; x < 90; x += 3 {
		stripes.Pix[x] = 255
	}
	got := convert(t, decode(t, asPNG(t, stripes)), imageio.Spec{Layout: "HW", Width: 10, DType: dtype.U8})
	if !strings.Contains(got, " 85 85 85 85 85 85 85 85 ") {
		t.Errorf("got %s, want a third of 255 away from the edges", got)
	}
}

func TestMisuse(t *testing.T) {
	for _, picture := range []*imageio.Image{nil, {}} {
		if _, err := picture.Tensor(imageio.Spec{}); err == nil || picture.String() != "no image" || !picture.Opaque() {
			t.Errorf("%v gave %v", picture, err)
		}
	}
	for _, pixels := range []image.Image{nil, &image.Gray{}} {
		if _, err := imageio.FromImage(pixels); err == nil {
			t.Errorf("%v was accepted", pixels)
		}
	}
	if _, err := imageio.Decode(nil); err == nil {
		t.Error("a nil reader was accepted")
	}
}

func BenchmarkPhotoTo224(b *testing.B) {
	picture, err := imageio.FromImage(image.NewYCbCr(image.Rect(0, 0, 4000, 3000), image.YCbCrSubsampleRatio420))
	for err == nil && b.Loop() {
		_, err = picture.Tensor(imageio.Spec{Width: 224, Height: 224})
	}
	if err != nil {
		b.Fatal(err)
	}
}
