package main

import (
	"strings"
	"testing"
)

func TestInspectPTX(t *testing.T) {
	enterCase(t)
	got := succeed(t, "inspect", "--ptx", "one/model.onnx")
	if !strings.HasPrefix(got, `// "sub f32[batch,2]"`+"\n.version") || !strings.Contains(got, "sub.rn.f32") {
		t.Errorf("got %s", got)
	}
}

func TestCUDARunsOnAGPUOrNotAtAll(t *testing.T) {
	enterCase(t)
	devices, test := kncli(t.Context(), "devices"), kncli(t.Context(), "test", "both", "--backend", "cuda")
	if devices.status == statusDone {
		if usable := !strings.Contains(devices.stdout, "too old"); usable && test.status != statusDone {
			t.Errorf("with %s got %+v", devices.stdout, test)
		}
		return
	}
	if devices.status != statusFailed || devices.stderr == "" || test != devices {
		t.Errorf("devices gave %+v, and a run %+v", devices, test)
	}
}
