package imageio_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"log"

	"github.com/kn/kn/imageio"
	"github.com/kn/kn/limits"
)

// A service prepares an upload for a model that was trained on ImageNet.
func Example() {
	var upload bytes.Buffer
	if err := png.Encode(&upload, image.NewGray(image.Rect(0, 0, 640, 480))); err != nil {
		log.Fatal(err)
	}

	photo, err := imageio.Decode(&upload, imageio.WithLimits(limits.Set{FileBytes: 20 << 20, MemoryBytes: 1 << 30}))
	if err != nil {
		log.Fatal(err)
	}
	input, err := photo.Tensor(imageio.Spec{
		Width: 224, Height: 224, Crop: true,
		Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(photo)
	fmt.Println(input.DType(), input.Dims())
	// Output:
	// 640x480 grey PNG
	// f32 [1 3 224 224]
}
