package imageio_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/imageio"
	"github.com/kn/kn/internal/testing/needs"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func TestAgreesWithPillowAndTorchvision(t *testing.T) {
	python, dir := needs.Python(t), t.TempDir()
	if output, err := exec.Command(python, "testdata/pillow.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	expected, _ := filepath.Glob(filepath.Join(dir, "*.npy"))
	if len(expected) == 0 {
		t.Fatal("the script wrote no tensors")
	}
	// In levels of 255, on noise. Our resizing keeps 16 bits. Two JPEG decoders may differ by a level in each of Y, Cb
	// and Cr, which makes up to 1 + 1.772 in blue, and Pillow then rounds to 8 bits.
	tolerance, worst := map[string]float64{".png": 0.01, ".jpg": 3.3}, map[string]float64{}
	for _, path := range expected {
		want, _, err := tensorio.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		source := strings.TrimSuffix(path, ".npy")
		source = strings.TrimSuffix(source, filepath.Ext(source))
		file, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		spec := imageio.Spec{Layout: "CHW", Height: want.Dims()[1], Width: want.Dims()[2], PixelMax: 255}
		got, err := decode(t, file).Tensor(spec)
		if err != nil {
			t.Fatal(err)
		}
		kind, difference := filepath.Ext(source), largestDifference(got, want)
		if worst[kind] = max(worst[kind], difference); !(difference <= tolerance[kind]) {
			t.Errorf("%s: off by %.3g levels", filepath.Base(path), difference)
		}
	}
	t.Logf("the worst of %d tensors, in levels: %.3g", len(expected), []float64{worst[".png"], worst[".jpg"]})
}

func largestDifference(got, want *tensor.Tensor) (largest float64) {
	a, _ := tensor.Data[float32](got)
	b, _ := tensor.Data[float32](want)
	if len(a) != len(b) || len(a) == 0 {
		return math.Inf(1)
	}
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	return largest
}
