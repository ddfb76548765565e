package imageio_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/imageio"
	"github.com/kn/kn/limits"
)

// digits is 3 pixels wide and 2 high, with the levels 1 to 6.
var digits = &image.Gray{Pix: []byte{1, 2, 3, 4, 5, 6}, Stride: 3, Rect: image.Rect(0, 0, 3, 2)}

func asPNG(t testing.TB, pixels image.Image) []byte {
	var file bytes.Buffer
	if err := png.Encode(&file, pixels); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func asJPEG(t testing.TB, pixels image.Image) []byte {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, pixels, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func chunk(kind string, data []byte) []byte {
	body := append([]byte(kind), data...)
	return binary.BigEndian.AppendUint32(
		append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), body...), crc32.ChecksumIEEE(body))
}

const pngHeaderEnd, pngTrailer = 33, 12

// exif returns EXIF data whose only tag is the orientation, in each byte order.
func exif(orientation byte) [2][]byte {
	value := string([]byte{orientation})
	return [2][]byte{
		[]byte("MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + value + "\x00\x00\x00\x00\x00\x00"),
		[]byte("II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00" + value + "\x00\x00\x00\x00\x00\x00\x00"),
	}
}

func jpegWithEXIF(file, data []byte) []byte {
	segment := binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(8+len(data)))
	return slices.Concat(file[:2], segment, []byte("Exif\x00\x00"), data, file[2:])
}

func decode(t *testing.T, file []byte, options ...imageio.Option) *imageio.Image {
	t.Helper()
	picture, err := imageio.Decode(bytes.NewReader(file), options...)
	if err != nil {
		t.Fatal(err)
	}
	return picture
}

func TestOrientations(t *testing.T) {
	// From the standard: which side of the scene the first stored row is, and which the first stored column.
	for orientation, want := range []string{
		0: "u8[2,3] [1 2 3 4 5 6]", // not valid
		1: "u8[2,3] [1 2 3 4 5 6]", // top, left
		2: "u8[2,3] [3 2 1 6 5 4]", // top, right
		3: "u8[2,3] [6 5 4 3 2 1]", // bottom, right
		4: "u8[2,3] [4 5 6 1 2 3]", // bottom, left
		5: "u8[3,2] [1 4 2 5 3 6]", // left, top
		6: "u8[3,2] [4 1 5 2 6 3]", // right, top
		7: "u8[3,2] [6 3 5 2 4 1]", // right, bottom
		8: "u8[3,2] [3 6 2 5 1 4]", // left, bottom
		9: "u8[2,3] [1 2 3 4 5 6]", // not valid
	} {
		plain := asPNG(t, digits)
		for _, data := range exif(byte(orientation)) {
			for _, at := range []int{pngHeaderEnd, len(plain) - pngTrailer} {
				picture := decode(t, slices.Concat(plain[:at], chunk("eXIf", data), plain[at:]))
				if got := convert(t, picture, imageio.Spec{Layout: "HW", DType: dtype.U8}); got != want {
					t.Errorf("orientation %d, at byte %d: got %s, want %s", orientation, at, got, want)
				}
			}
		}
	}
	got := decode(t, jpegWithEXIF(asJPEG(t, digits), exif(6)[1])).String()
	if want := "2x3 grey JPEG, turned 90° clockwise as its EXIF data says"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// hugePNG is a header that promises far more pixels than the file holds.
func hugePNG(t testing.TB, side uint32) []byte {
	file := asPNG(t, digits)
	header := append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, side), side), 8, 0, 0, 0, 0)
	return slices.Concat(file[:8], chunk("IHDR", header), file[pngHeaderEnd:])
}

func TestDecodeNamesTheCause(t *testing.T) {
	whole, photo := asPNG(t, digits), asJPEG(t, digits)
	for _, c := range []struct{ file, report string }{
		{"", "empty"},
		{"GIF89a", "in the GIF format"},
		{"RIFF\x00\x00\x00\x00WEBPVP8 ", "in the WebP format"},
		{"\x00\x00\x00\x18ftypheic", "in the HEIC format"},
		{"<!DOCTYPE html>", "an HTML or XML page: a failed download"},
		{"BMI,age,height\n", `neither a PNG nor a JPEG image: it starts with "BMI,age,heig"`},
		{string(whole[:len(whole)-20]), "the PNG is damaged or cut short"},
		{string(photo[:len(photo)-20]), "the JPEG is damaged or cut short"},
		{string(bytes.Replace(photo, []byte("\xff\xc0"), []byte("\xff\xc9"), 1)), "this kind of JPEG cannot be read"},
		{string(hugePNG(t, 1<<24)), "a PNG of 16777216x16777216 pixels is too large"},
	} {
		if _, err := imageio.Decode(strings.NewReader(c.file)); err == nil || !strings.Contains(err.Error(), c.report) {
			t.Errorf("%.20q: got %v, want %q", c.file, err, c.report)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestLimits(t *testing.T) {
	file := asPNG(t, digits)
	megabyte := imageio.WithLimits(limits.Set{MemoryBytes: 1 << 20})
	fileBytes := func(n int) imageio.Option { return imageio.WithLimits(limits.Set{FileBytes: int64(n)}) }
	decode(t, file, fileBytes(len(file)), nil)
	for name, c := range map[string]struct {
		file   io.Reader
		option imageio.Option
	}{
		"a byte too long":  {bytes.NewReader(file), fileBytes(len(file) - 1)},
		"a tiny limit":     {bytes.NewReader(file), fileBytes(1)},
		"an endless file":  {io.MultiReader(bytes.NewReader(file), endless{}), megabyte},
		"too many pixels":  {bytes.NewReader(hugePNG(t, 2000)), megabyte},
		"too many in JPEG": {bytes.NewReader(asJPEG(t, image.NewGray(image.Rect(0, 0, 600, 600)))), megabyte},
	} {
		if _, err := imageio.Decode(c.file, c.option); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for _, spec := range []imageio.Spec{{Width: 1000}, {Width: 1 << 30, Height: 1 << 30}} {
		if _, err := decode(t, file, megabyte).Tensor(spec); !errors.Is(err, limits.ErrExceeded) {
			t.Errorf("%+v: got %v", spec, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	square := image.Rect(0, 0, 9, 9)
	palette := image.NewPaletted(square, color.Palette{color.NRGBA{R: 9}, color.White})
	for i, pixels := range []image.Image{digits, palette, image.NewNRGBA64(square), image.NewRGBA(square)} {
		file, data := asPNG(f, pixels), exif(byte(5 + i))[i%2]
		f.Add(slices.Concat(file[:pngHeaderEnd], chunk("eXIf", data), file[pngHeaderEnd:]), uint8(i), uint8(4))
		f.Add(jpegWithEXIF(asJPEG(f, pixels), data), uint8(7), uint8(i))
	}
	f.Fuzz(func(t *testing.T, file []byte, width, height uint8) {
		picture, err := imageio.Decode(bytes.NewReader(withValidChecksums(file)),
			imageio.WithLimits(limits.Set{MemoryBytes: 2 << 20}))
		if err != nil {
			return
		}
		spec := imageio.Spec{Layout: "HWC", Channels: "RGBA", Width: int(width % 16), Height: int(height % 16)}
		spec.Crop = width > 127
		got, err := picture.Tensor(spec)
		if errors.Is(err, limits.ErrExceeded) {
			return
		}
		if dims := got.Dims(); err != nil || spec.Height > 0 && dims[0] != spec.Height || got.Len() == 0 {
			t.Errorf("%v gave %v, %v for %+v", picture, got, err, spec)
		}
	})
}

// withValidChecksums lets the fuzzer's changes to a PNG get past the checksums of its chunks.
func withValidChecksums(file []byte) []byte {
	if !bytes.HasPrefix(file, []byte("\x89PNG")) || len(file) < 8 {
		return file
	}
	mended, rest := slices.Clone(file[:8]), file[8:]
	for len(rest) >= 12 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-12) {
		end := 8 + int(binary.BigEndian.Uint32(rest))
		mended, rest = append(mended, chunk(string(rest[4:8]), rest[8:end])...), rest[end+4:]
	}
	return append(mended, rest...)
}
