package isacheck

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/oneshot"
)

// Form is an instruction with its modifiers, set up to map at most three values to one in every thread.
type Form struct {
	Name    string
	Result  string   // a PTX type, such as "f32" or "pred"
	Sources []string // likewise
	// Body computes %d from %a, %b and %c. It may use the 32-bit %r0 to %r15, the predicate %p, %lane, the address
	// %slot of the thread's 16 bytes of shared memory, and the address %home of the global word that %a came from.
	Body string

	bound   bound
	defined func(a, b uint64) bool // whether the ISA says what the result is; nil for always
}

// bound is the error that the ISA allows an approximation.
type bound struct{ absolute, relative float64 }

// Instruction returns the form that is just one instruction.
func Instruction(mnemonic, result string, sources ...string) Form {
	body := mnemonic + " " + strings.Join([]string{"%d", "%a", "%b", "%c"}[:1+len(sources)], ", ") + ";"
	return Form{Name: mnemonic, Result: result, Sources: sources, Body: body}
}

// Operands holds the bits of a, b and c for each thread. Their common length is a multiple of 32.
type Operands [3][]uint64

func isFloat(t string) bool { return strings.Contains(t, "f") }

// widthOf returns the bits in a value of a type.
func widthOf(t string) int {
	element, pair := strings.CutSuffix(t, "x2")
	width, err := strconv.Atoi(strings.TrimLeft(element, "bfstu"))
	switch {
	case err != nil: // a predicate
		return 1
	case pair:
		return 2 * width
	}
	return width
}

// registerOf returns the type of a register for a value. There are no 8-bit instructions.
func registerOf(t string) string {
	if t == "pred" {
		return t
	}
	return fmt.Sprint("b", max(widthOf(t), 16))
}

const prologue = `(.param .u64 in0, .param .u64 in1, .param .u64 in2, .param .u64 out) {
	.reg .b32 %r<16>, %lane, %slot, %index;
	.reg .b64 %home, %at, %word;
	.reg .pred %p;
	.shared .align 16 .b8 tile[512];
	mov.u32 %lane, %tid.x;
	mov.u32 %slot, tile;
	mad.lo.u32 %slot, %lane, 16, %slot;
	mov.u32 %index, %ctaid.x;
	mad.lo.u32 %index, %index, 32, %lane;
`

func (f Form) writeKernel(text *strings.Builder, name string) {
	line := func(format string, args ...any) { fmt.Fprintf(text, "\t"+format+"\n", args...) }
	locate := func(register, parameter string) {
		line("ld.param.u64 %[1]s, [%s];\n\tmad.wide.u32 %[1]s, %%index, 8, %[1]s;", register, parameter)
	}
	fmt.Fprintf(text, "// %s\n.visible .entry %s%s", f.Name, name, prologue)
	locate("%home", "in0")
	for i, t := range f.Sources {
		register := "%" + "abc"[i:i+1]
		line(".reg .%s %s;", registerOf(t), register)
		locate("%at", fmt.Sprint("in", i))
		if t == "pred" {
			line("ld.global.b64 %%word, [%%at];\n\tsetp.ne.b64 %s, %%word, 0;", register)
		} else {
			line("ld.global.%s %s, [%%at];", registerOf(t), register)
		}
	}
	line(".reg .%s %%d;\n\t%s", registerOf(f.Result), f.Body)
	if f.Result == "pred" {
		line("selp.b64 %%word, 1, 0, %%d;")
	} else {
		line("cvt.u64.u%s %%word, %%d;", registerOf(f.Result)[1:])
	}
	locate("%at", "out")
	line("st.global.b64 [%%at], %%word;\n\tret;\n}")
}

func kernelName(i int) string { return fmt.Sprint("form", i) }

// moduleOf returns PTX with a kernel for each form.
func moduleOf(forms []Form) string {
	var text strings.Builder
	text.WriteString(".version 7.1\n.target sm_80\n.address_size 64\n")
	for i, f := range forms {
		f.writeKernel(&text, kernelName(i))
	}
	return text.String()
}

// Evaluate runs each form on its operands, in blocks of one warp, and returns the bits of the results.
func Evaluate(c driver.Context, forms []Form, operands []Operands) (results [][]uint64, err error) {
	m, err := c.LoadModule(moduleOf(forms))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.UnloadModule(m)) }()
	for i, f := range forms {
		out := make([]uint64, len(operands[i][0]))
		call := oneshot.Call{Shape: oneshot.Linear(len(out)/32, 32), Out: [][]byte{oneshot.Bytes(out)}}
		for _, values := range operands[i] {
			call.In = append(call.In, append([]byte(nil), oneshot.Bytes(values)...)) // an atomic changes its input
		}
		if err := oneshot.Run(c, m, kernelName(i), call); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		results = append(results, out)
	}
	return results, nil
}
