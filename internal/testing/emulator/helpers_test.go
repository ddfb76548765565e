package emulator_test

import (
	"strings"
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/oneshot"
)

// must is for setting up, which no test expects to fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func open(config emulator.Config) (*emulator.Emulator, driver.Context) {
	e := emulator.New(config)
	return e, must(e.Open(0))
}

// run loads a module into a fresh emulator and runs one kernel.
func run(ptx, kernel string, call oneshot.Call) error {
	_, c := open(emulator.Config{MaxSteps: 1 << 20})
	m, err := c.LoadModule(ptx)
	if err != nil {
		return err
	}
	return oneshot.Run(c, m, kernel, call)
}

func buffers[T any](slices ...[]T) [][]byte {
	all := make([][]byte, len(slices))
	for i, s := range slices {
		all[i] = oneshot.Bytes(s)
	}
	return all
}

// kernel wraps a body, which starts on line 10. There, %t is the thread, %out the address of its word in the one
// buffer, and %s the address of its word in the 256 shared bytes of tile.
func kernel(body string) string {
	return `.version 7.1
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.visible .entry k(.param .u64 out) {
	.reg .b32 %t, %s, %r<8>; .reg .b64 %out, %d<4>; .reg .pred %p<4>; .reg .b16 %h<2>;
	.shared .align 16 .b8 tile[256]; .local .align 4 .b8 stack[8];
	mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, 4, %out;
	mov.u32 %s, tile; mad.lo.u32 %s, %t, 4, %s;
` + body + "\n}"
}
