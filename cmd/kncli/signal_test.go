//go:build unix

package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

const asProgram = "KNCLI_TEST_ARGUMENTS"

func TestCtrlCEndsWorkThatHeedsNoContext(t *testing.T) {
	if line := os.Getenv(asProgram); line != "" {
		os.Args = words(line)
		main()
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	enterCase(t)
	child := exec.CommandContext(t.Context(), self, "-test.run", "^"+t.Name()+"$")
	child.Env = append(os.Environ(), asProgram+"=kncli run MODEL -i a=- -o out")
	var stderr strings.Builder
	child.Stderr = &stderr
	stdin, err := child.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("under an emulator, the test binary cannot start itself")
	} else if err != nil {
		t.Fatal(err)
	}
	// This is more than a pipe holds, so once it is written the child is reading, and waits for the rest.
	if _, err := stdin.Write(append([]byte("[1,"), bytes.Repeat([]byte(" "), 2<<20)...)); err != nil {
		t.Error(err)
	}
	if err := child.Process.Signal(os.Interrupt); err != nil {
		t.Error(err)
	}
	err = child.Wait()
	if child.ProcessState.ExitCode() != statusInterrupted || stderr.String() != "kncli: interrupted\n" {
		t.Errorf("got %v and %q", err, stderr.String())
	}
	if left, _ := os.ReadDir("."); len(left) != 2 {
		t.Errorf("the folder holds %v, besides the two cases", left)
	}
}
