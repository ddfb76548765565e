package limits_test

import (
	"errors"
	"fmt"

	"github.com/kn/kn"
	"github.com/kn/kn/limits"
)

func Example() {
	for _, fileBytes := range []int64{100, 1 << 20} {
		model, err := kn.Open("../examples/embed/colours.onnx", kn.WithLimits(limits.Set{FileBytes: fileBytes}))
		switch {
		case errors.Is(err, limits.ErrExceeded):
			fmt.Println(fileBytes, "bytes: refused")
		case err != nil:
			fmt.Println(err)
		default:
			fmt.Println(fileBytes, "bytes: opened")
			model.Close()
		}
	}
	// Output:
	// 100 bytes: refused
	// 1048576 bytes: opened
}
