// Package needs is for tests that depend on an outside tool or suite.
package needs

import (
	"os"
	"testing"
)

// Missing ends a test that cannot run without what, and says how to get it. The test is skipped, unless
// KN_REQUIRE_TOOLS=1 says that everything should have been installed, as it does in CI.
func Missing(t testing.TB, what, howToGetIt string) {
	t.Helper()
	if os.Getenv("KN_REQUIRE_TOOLS") == "1" {
		t.Fatalf("%s is required but missing: %s", what, howToGetIt)
	}
	t.Skipf("%s is missing: %s", what, howToGetIt)
}
