//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kn/kn/internal/testing/bulktest"
)

const fileLimit = "KNCLI_TEST_LIMITS_FILES"

// startAsProgram runs the calling test in a new process, where becomeProgram makes it kncli.
func startAsProgram(t *testing.T, line string, stderr *strings.Builder, more ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), self, "-test.run", "^"+t.Name()+"$")
	child.Env, child.Stderr = append(append(os.Environ(), more...), asProgram+"=kncli "+line), stderr
	if err := child.Start(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("under an emulator, the test binary cannot start itself")
	} else if err != nil {
		t.Fatal(err)
	}
	return child
}

func becomeProgram() {
	if os.Getenv(fileLimit) != "" {
		_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096}) // or else the test fails
	}
	if line := os.Getenv(asProgram); line != "" {
		os.Args = words(line)
		main()
	}
}

// manyRows returns a table in which every hundredth row is bad, and the sums of the others.
func manyRows(count int) (rows, sums string) {
	var in, out strings.Builder
	for i := range count {
		if i%100 == 99 {
			in.WriteString(`{"x":[]}` + "\n")
			continue
		}
		fmt.Fprintf(&in, `{"x":[%d,1,2]}`+"\n", i)
		fmt.Fprintf(&out, `{"sum":%d.0}`+"\n", i+3)
	}
	return in.String(), out.String()
}

const summingLine = "bulk matrix.onnx a.jsonl b.jsonl --keep= --output sum --format jsonl --rejects bad.jsonl -o out"

func TestBulkKilledTwentyTimes(t *testing.T) {
	becomeProgram()
	bulktest.Enter(t)
	const count, line = 6000, summingLine + " --part-rows 30"
	rows, sums := manyRows(count)
	putTable(t, "a.jsonl", rows)
	putTable(t, "b.jsonl", rows)
	countParts := func() int { names, _ := filepath.Glob("out/part-*"); return len(names) }
	random := rand.New(rand.NewPCG(1, 2))
	for kills := 0; kills < 20; {
		var stderr strings.Builder
		before, child := countParts(), startAsProgram(t, line, &stderr)
		ended := make(chan bool, 1)
		go func() { ended <- child.Wait() == nil }()
		// Most are killed just after a new part, and the others as they start.
		for waits := random.IntN(4) > 0; waits && countParts() == before && len(ended) == 0; {
			time.Sleep(200 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		_ = child.Process.Kill() // it may have ended
		if hasFinished := <-ended; child.ProcessState.ExitCode() > 0 {
			t.Fatal(stderr.String())
		} else if !hasFinished {
			kills++
		} else if joinedParts(t, "out") != sums+sums || os.RemoveAll("out") != nil { // it was too quick, so begin again
			t.Fatal("the rows are not each there once")
		}
	}
	succeed(t, words(line)...)
	rejects, _ := os.ReadFile("bad.jsonl")
	if joinedParts(t, "out") != sums+sums || strings.Count(string(rejects), "\n") != 2*count/100 {
		t.Error("the rows and the rejects are not each there once")
	}
	if drafts, _ := filepath.Glob("out/_kn_draft*"); drafts != nil {
		t.Errorf("%q are left", drafts)
	}
}

// A limit on the size of files makes a write fail half way, as a full disk does.
func TestBulkOutOfRoom(t *testing.T) {
	becomeProgram()
	bulktest.Enter(t)
	few, fewSums := manyRows(50)
	many, manySums := manyRows(1000)
	putTable(t, "a.jsonl", few)
	putTable(t, "b.jsonl", many)
	var stderr strings.Builder
	child := startAsProgram(t, summingLine, &stderr, fileLimit+"=1")
	if _ = child.Wait(); child.ProcessState.ExitCode() != statusFailed || stderr.String() != "kncli: cannot write out: file too large\n" {
		t.Errorf("got %v and %q", child.ProcessState, stderr.String())
	}
	if left, _ := os.ReadDir("out"); joinedParts(t, "out") != fewSums || len(left) != 3 {
		t.Errorf("the folder has %v", left)
	}
	if r := kncli(t.Context(), words(summingLine)...); joinedParts(t, "out") != fewSums+manySums || !strings.Contains(r.stderr, "earlier runs: 50") {
		t.Errorf("with room again, got %+v", r)
	}
}
