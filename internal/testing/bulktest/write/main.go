// Write puts the models of package bulktest into a folder, for tests that are not in Go.
package main

import (
	"log"
	"os"

	"github.com/kn/kn/internal/testing/bulktest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: write FOLDER")
	}
	if err := bulktest.Save(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
