// Api holds kn to the record of its API, in api.txt. It is a module of its own, so that users never download its tools.
//
//	go run -C tools/api .           # fail if the API differs from the record
//	go run -C tools/api . -update   # record compatible changes
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/tools/txtar"
)

func main() {
	log.SetFlags(0)
	update := flag.Bool("update", false, "rewrite the record, if the changes are compatible")
	force := flag.Bool("force", false, "rewrite the record, whatever the changes")
	flag.Parse()
	if err := run("../..", "api.txt", *update, *force); err != nil {
		log.Fatal(err)
	}
}

var (
	errIncompatible = errors.New("the API has changed incompatibly")
	errUnrecorded   = errors.New("the API differs from its record: run 'go run -C tools/api . -update'")
)

// run compares the module in the folder root with the record in a file.
func run(root, file string, update, force bool) error {
	module, current, err := describe(root)
	if err != nil {
		return err
	}
	if force {
		return os.WriteFile(file, current, 0o666)
	}
	recorded, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	broken, err := incompatibilities(module, recorded, root)
	switch {
	case err != nil:
		return err
	case broken != "":
		return fmt.Errorf("%w:\n%s", errIncompatible, broken)
	case update:
		return os.WriteFile(file, current, 0o666)
	case !bytes.Equal(recorded, current):
		return errUnrecorded
	}
	return nil
}

// incompatibilities unpacks a record as a module, and returns what apidiff says of the way from there to root.
func incompatibilities(module string, record []byte, root string) (string, error) {
	apidiff, err := output(".", "go", "tool", "-n", "apidiff")
	if err != nil {
		return "", err
	}
	old, err := os.MkdirTemp("", "api")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(old)
	archive := txtar.Parse(record)
	for i, file := range archive.Files {
		archive.Files[i].Data = withBodies(file.Data)
	}
	files, err := txtar.FS(archive)
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(old, files); err != nil {
		return "", err
	}
	exports := filepath.Join(old, "exports")
	if _, err := output(old, apidiff, "-m", "-w", exports, module); err != nil {
		return "", err
	}
	return output(root, apidiff, "-m", "-incompatible", exports, module)
}

func withBodies(declarations []byte) (source []byte) {
	for line := range strings.Lines(string(declarations)) {
		if strings.HasPrefix(line, "func ") {
			line = strings.TrimSpace(line) + " { panic(0) }\n"
		}
		source = append(source, line...)
	}
	return source
}

func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Dir, command.Stderr = dir, &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
