package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kn/kn"
	"github.com/kn/kn/hub"
)

func ExampleModel() {
	path, err := hub.Model(context.Background(), "hf://sentence-transformers/all-MiniLM-L6-v2",
		hub.WithNotices(func(text string) { log.Println(text) }))
	if err != nil {
		log.Fatal(err)
	}
	m, err := kn.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()
	fmt.Println(m.Inputs())
}
