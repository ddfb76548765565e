package syntax

import (
	"bytes"
	"strings"
	"testing"
)

func TestInitialValuesAreLittleEndian(t *testing.T) {
	m, err := Parse(sample)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range [][]byte{{1, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 3, 0, 0, 0}, {0, 0, 0, 0x3f}} {
		if v := m.Variables[i]; !bytes.Equal(v.Initial, want) || v.Size != len(want) {
			t.Errorf("got %+v, want the bytes %v", v, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		".entry k .maxntid 99999999, 99999999, 999 {}": "no block has the extent",
		".entry k .reqntid 0 {}":                       "no block has the extent",
		".shared .align 4 .pred p;":                    "only be a register",
		".global .u32 a[2] = {1, 2, 3};":               "more initial values than elements",
		".global .f32 a = 1.5;":                        "not of the variable's type",
		".global .f32 a = 1;":                          "not of the variable's type",
		".global .f64 a = 0f3F000000;":                 "not of the variable's type",
		".entry k { .reg .b32 %r<2>, %r<3>; }":         "%r is declared twice",
		".entry k { ld.u32 a, [b+1.5]; }":              "must be an integer",
		".entry k " + strings.Repeat("{", 200):         "nested more than",
	} {
		if _, err := Parse(header + text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", text, err, want)
		}
	}
}

// A second spelling would get a second index, and so be another register.
func TestARegisterHasOneSpelling(t *testing.T) {
	m, err := Parse(header + ".entry k { .reg .b32 %r<20>; op %r1, %r01, %r10, %r20; }")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []Kind{Register, Name, Register, Name} {
		if o := m.Kernels[0].Instructions[0].Operands[i]; o.Kind != want {
			t.Errorf("%s is of kind %d, want %d", o.Name, o.Kind, want)
		}
	}
}
