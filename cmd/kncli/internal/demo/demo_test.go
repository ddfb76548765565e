package demo_test

import (
	"math/rand/v2"
	"testing"

	"github.com/kn/kn/cmd/kncli/internal/demo"
)

func TestModelNamesWhatWasDrawn(t *testing.T) {
	model, err := demo.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	random := rand.New(rand.NewPCG(1, 2))
	for range 25 {
		for _, want := range demo.Figures {
			image := demo.Draw(want, random)
			got, probability, err := demo.Predict(t.Context(), model, image)
			if err != nil || got != want || !(probability > 0.5 && probability <= 1) {
				t.Fatalf("a %s was taken for %q with probability %v (error: %v):\n%v", want, got, probability, err, image)
			}
		}
	}
}
