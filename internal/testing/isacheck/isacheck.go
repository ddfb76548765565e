// Package isacheck compares two CUDA drivers instruction by instruction. With a GPU as one and the emulator as the
// other, it shows whether what passes on the emulator means anything.
package isacheck

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kn/kn/internal/cuda/driver"
)

// formsPerModule keeps compilations few, and a refused module small enough to try again form by form.
const formsPerModule = 64

// Report is the outcome of a comparison.
type Report struct {
	Forms       int // of instructions
	Results     int // that were compared
	Differences []Difference
}

// Difference is a form on which the drivers disagree.
type Difference struct {
	Form  string
	Count int
	First string // the operands and both results, or why a driver refused the form
}

func (r Report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d instruction forms, %d results compared, %d forms differ\n",
		r.Forms, r.Results, len(r.Differences))
	for _, d := range r.Differences {
		fmt.Fprintf(&text, "  %s: %d differences, first %s\n", d.Form, d.Count, d.First)
	}
	return text.String()
}

// Compare runs every form on device 0 of both drivers, over hard operands and others drawn from the seed.
// An error means that the comparison could not be finished; disagreement is in the report.
func Compare(hardware, emulator driver.Driver, seed uint64) (Report, error) {
	return compare(hardware, emulator, Forms(), seed)
}

func compare(hardware, emulator driver.Driver, forms []Form, seed uint64) (report Report, err error) {
	var contexts [2]driver.Context
	for i, d := range []driver.Driver{hardware, emulator} {
		if contexts[i], err = d.Open(0); err != nil {
			return report, err
		}
		defer func() { err = errors.Join(err, contexts[i].Close()) }()
	}
	for batch := range slices.Chunk(forms, formsPerModule) {
		if err := report.add(contexts, batch, seed); err != nil {
			return report, err
		}
	}
	return report, nil
}

func (r *Report) add(contexts [2]driver.Context, forms []Form, seed uint64) error {
	operands := make([]Operands, len(forms))
	for i, f := range forms {
		operands[i] = f.operands(seed)
	}
	var emulated [][]uint64
	measured, err := Evaluate(contexts[0], forms, operands)
	if err == nil {
		emulated, err = Evaluate(contexts[1], forms, operands)
	}
	switch {
	case err == nil:
		for i, f := range forms {
			r.judge(f, operands[i], measured[i], emulated[i])
		}
	case !errors.Is(err, driver.ErrJIT):
		return err
	case len(forms) == 1:
		r.Forms++
		r.Differences = append(r.Differences, Difference{forms[0].Name, 1, err.Error()})
	default:
		for i := range forms {
			if err := r.add(contexts, forms[i:i+1], seed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Report) judge(f Form, operands Operands, measured, emulated []uint64) {
	r.Forms++
	d := Difference{Form: f.Name}
	for i := range measured {
		a, b, c := operands[0][i], operands[1][i], operands[2][i]
		if f.defined != nil && !f.defined(a, b) {
			continue
		}
		r.Results++
		if !f.agree(measured[i], emulated[i]) {
			if d.Count++; d.Count == 1 {
				d.First = fmt.Sprintf("for %#x: hardware %#x, emulator %#x",
					[]uint64{a, b, c}[:len(f.Sources)], measured[i], emulated[i])
			}
		}
	}
	if d.Count > 0 {
		r.Differences = append(r.Differences, d)
	}
}

// agree wants equal bits, but for a NaN's payload and an approximation's error. Each side may be off by the bound.
func (f Form) agree(x, y uint64) bool {
	if element, pair := strings.CutSuffix(f.Result, "x2"); pair {
		f.Result = element
		return f.agree(x&0xffff, y&0xffff) && f.agree(x>>16, y>>16)
	}
	if x == y || !isFloat(f.Result) {
		return x == y
	}
	p, q := valueOf(x, f.Result), valueOf(y, f.Result)
	if math.IsNaN(p) && math.IsNaN(q) {
		return true
	}
	return f.bound != bound{} && math.Abs(p-q) <= 2*(f.bound.absolute+f.bound.relative*min(math.Abs(p), math.Abs(q)))
}
