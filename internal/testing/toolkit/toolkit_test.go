package toolkit

import (
	"fmt"
	"strings"
	"testing"
)

// holding returns a kernel that keeps so many values alive, with at most 32 registers.
func holding(values int) string {
	var loads, stores strings.Builder
	for i := range values {
		fmt.Fprintf(&loads, "ld.volatile.global.b32 %%r%d, [%%p+%d];\n", i, 4*i)
		fmt.Fprintf(&stores, "st.volatile.global.b32 [%%p+%d], %%r%d;\n", 4*i, values-1-i)
	}
	return ".version 7.1\n.target sm_80\n.address_size 64\n.visible .entry hold(.param .u64 p) .maxnreg 32 {\n" +
		".reg .b32 %r<100>; .reg .b64 %p; ld.param.u64 %p, [p];\n" + loads.String() + stores.String() + "ret;\n}"
}

func TestAssembleReportsSpills(t *testing.T) {
	for values, spills := range map[int]bool{4: false, 100: true} {
		usages, err := Assemble(t, holding(values))
		if err != nil || len(usages) != len(Architectures) {
			t.Fatalf("%d values: %v, %v", values, usages, err)
		}
		for _, u := range usages {
			if u.Kernel != "hold" || u.Registers == 0 || u.SpilledBytes > 0 != spills {
				t.Errorf("%d values: %+v", values, u)
			}
		}
	}
}

func TestAssembleReturnsTheLog(t *testing.T) {
	_, err := Assemble(t, strings.Replace(holding(1), "ret;", "frobnicate;", 1))
	if err == nil || !strings.Contains(err.Error(), "frobnicate") {
		t.Errorf("got %v", err)
	}
}
