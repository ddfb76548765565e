package cuda_test

import (
	"errors"
	"testing"

	"github.com/kn/kn/runtime/cuda"
)

// This holds on any machine: with a GPU or without one.
func TestOpenAgreesWithDevices(t *testing.T) {
	devices, listErr := cuda.Devices()
	want := cuda.ErrNoDevice
	for _, kind := range []error{cuda.ErrNoDriver, cuda.ErrOldDriver} {
		if errors.Is(listErr, kind) {
			want = kind
		}
	}
	if b, err := cuda.Open(len(devices), nil, cuda.WithTF32()); b != nil || !errors.Is(err, want) {
		t.Errorf("beyond the last device: got %v, want %v", err, want)
	}
	for i, d := range devices {
		b, err := cuda.Open(i)
		if (err == nil) != (d.Err == nil) || b.Close() != nil {
			t.Errorf("%+v opened with %v", d, err)
		}
	}
}
