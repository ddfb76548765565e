package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/kn/kn/text/tokenizer"
)

func Example() {
	t, err := tokenizer.Parse([]byte(`{
		"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "hello": 1, "world": 2}}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	encoding, err := t.Encode("hello new world", tokenizer.Options{Offsets: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(encoding.IDs, encoding.Offsets)
	fmt.Println(t.Decode(encoding.IDs, true))
	// Output:
	// [1 0 2] [{0 5} {6 9} {10 15}]
	// hello ? world
}
