package imageio

import (
	"bytes"

	"github.com/bep/imagemeta"

	"github.com/kn/kn/tensor"
)

// An orientation is the way from stored pixels to upright ones: the axes are swapped first, and then reversed.
type orientation struct {
	swap, reverseRows, reverseColumns bool
	remark                            string
}

const byEXIF = " as its EXIF data says"

// orientations holds the values of EXIF's tag 274.
var orientations = map[uint16]orientation{
	2: {false, false, true, "mirrored" + byEXIF},
	3: {false, true, true, "turned 180°" + byEXIF},
	4: {false, true, false, "flipped top to bottom" + byEXIF},
	5: {true, false, false, "turned 90° clockwise and mirrored" + byEXIF},
	6: {true, false, true, "turned 90° clockwise" + byEXIF},
	7: {true, true, true, "turned 90° anticlockwise and mirrored" + byEXIF},
	8: {true, true, false, "turned 90° anticlockwise" + byEXIF},
}

// readOrientation leaves an image as it is stored if the tag is absent, out of range or unreadable, as viewers do.
func readOrientation(file []byte, format imagemeta.ImageFormat) (found orientation) {
	_, err := imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(file), ImageFormat: format, Sources: imagemeta.EXIF,
		// The thumbnail has a directory of its own, and may have another orientation.
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Namespace == "IFD0" && tag.Tag == "Orientation" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			switch value := tag.Value.(type) {
			case uint16:
				found = orientations[value]
			case uint32: // against the standard, but some phones write it
				found = orientations[uint16(min(value, 9))]
			}
			return imagemeta.ErrStopWalking
		},
	})
	if err != nil {
		return orientation{remark: "with damaged EXIF data that was ignored"}
	}
	return found
}

// sides converts a width and height between stored and upright, in either direction.
func (o orientation) sides(width, height int) (int, int) {
	if o.swap {
		return height, width
	}
	return width, height
}

// upright returns a view of a tensor of stored rows, columns and channels.
func (o orientation) upright(t *tensor.Tensor) *tensor.Tensor {
	if o.swap {
		t = t.Permute(1, 0, 2)
	}
	if o.reverseRows {
		t = t.Flip(0)
	}
	if o.reverseColumns {
		t = t.Flip(1)
	}
	return t
}
