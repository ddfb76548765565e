package isacheck

import (
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/internal/testing/toolkit"
)

func TestEmulatorAgreesWithItself(t *testing.T) {
	t.Parallel()
	e := emulator.New(emulator.Config{})
	report, err := Compare(e, e, 1)
	if err != nil || len(report.Differences) > 0 || report.Forms != len(Forms()) {
		t.Fatalf("%v\n%v", err, report)
	}
	if report.Results < report.Forms*operandCount*9/10 {
		t.Errorf("too little was compared: %v", report)
	}
	if live := e.Stats().Live; live != (emulator.Live{}) {
		t.Errorf("leaked %+v", live)
	}
	t.Log(report)
}

// altered is a driver that misreads some instructions.
type altered struct {
	driver.Driver
	changes *strings.Replacer
}

type alteredContext struct {
	driver.Context
	changes *strings.Replacer
}

func (a altered) Open(ordinal int) (driver.Context, error) {
	c, err := a.Driver.Open(ordinal)
	return alteredContext{c, a.changes}, err
}

func (a alteredContext) LoadModule(ptx string) (driver.Module, error) {
	return a.Context.LoadModule(a.changes.Replace(ptx))
}

func TestPlantedDifferencesAreFound(t *testing.T) {
	t.Parallel()
	noticed := map[string]string{
		"fma.rn.f32": "fma.rz.f32", "min.NaN.f32": "min.f32", "min.f16x2": "max.f16x2", "shr.s64": "shr.u64",
		"mul.rn.f32": "mul.ftz.f32", "setp.ltu.f64": "setp.lt.f64", "cvt.rzi.s32.f32": "cvt.rni.s32.f32",
		"sin.approx.f32": "tanh.approx.f32", "popc.b32": "unknown.b32", "vote.sync.uni.pred": "vote.sync.all.pred",
		"shfl.sync.down.b32": "shfl.sync.bfly.b32", "atom.shared.max.s32": "atom.shared.max.u32",
		"ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16":  "ldmatrix.sync.aligned.m8n8.x4.shared.b16",
		"mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32": "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32",
	}
	withinBounds := map[string]string{"rcp.approx.ftz.f32": "rcp.rm.ftz.f32"}
	var forms []Form
	var changes, want, got []string
	for _, f := range Forms() {
		if to := noticed[f.Name] + withinBounds[f.Name]; to != "" {
			forms, changes = append(forms, f), append(changes, f.Name, to)
		}
		if noticed[f.Name] != "" {
			want = append(want, f.Name)
		}
	}
	e := emulator.New(emulator.Config{})
	report, err := compare(altered{e, strings.NewReplacer(changes...)}, e, forms, 2)
	for _, d := range report.Differences {
		got = append(got, d.Form)
	}
	if err != nil || report.Forms != len(noticed)+len(withinBounds) || !slices.Equal(got, want) {
		t.Errorf("%v\n%vwant differences in %v", err, report, want)
	}
}

func TestKernelsAssemble(t *testing.T) {
	t.Parallel()
	forms := Forms()
	usages, err := toolkit.Assemble(t, moduleOf(forms))
	if err != nil || len(usages) != len(forms)*len(toolkit.Architectures) {
		t.Errorf("%d kernels of %d assembled: %v", len(usages), len(forms)*len(toolkit.Architectures), err)
	}
}
