package tensorio_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	path := filepath.Join(dir, "scores.pb")
	if err := tensorio.WriteFile(path, tensor.Of([]float32{0.25, 0.75}, 1, 2), "scores"); err != nil {
		log.Fatal(err)
	}
	t, name, err := tensorio.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name, t)
	// Output: scores f32[1,2] [0.25 0.75]
}

func ExampleReadAll() {
	request := strings.NewReader(`{"ids": [[101, 2023, 102]], "scale": 2}`)
	types := map[string]dtype.Type{"ids": dtype.I32, "scale": dtype.F32}
	tensors, err := tensorio.ReadAll(request, tensorio.JSON, tensorio.WithTypes(types))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensors["ids"])
	if err := tensorio.WriteAll(os.Stdout, tensorio.JSON, tensors); err != nil {
		log.Fatal(err)
	}
	// Output:
	// i32[1,3] [101 2023 102]
	// {"ids":[[101,2023,102]],
	//  "scale":2.0}
}

func ExampleWithCSV() {
	const text = "1,234\n5,678\n"
	_, _, err := tensorio.Read(strings.NewReader(text), tensorio.CSV)
	fmt.Println(err)
	t, _, err := tensorio.Read(strings.NewReader(text), tensorio.CSV, tensorio.WithCSV(tensorio.DecimalComma))
	fmt.Println(t, err)
	// Output:
	// line 1: "1,234" may be one number or two: give the CSV hint "decimal-comma" for one, or "decimal-point" for two
	// f64[2,1] [1.234 5.678] <nil>
}
