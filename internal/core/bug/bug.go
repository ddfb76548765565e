// Package bug marks the errors that are kn's own fault. A service gets them in place of a panic, and tests and
// fuzzers fail on them.
package bug

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Err is the error, for [errors.Is], when kn has broken one of its own rules.
var Err = errors.New("internal error")

// Errorf returns an error that is [Err].
func Errorf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", Err, fmt.Errorf(format, args...))
}

// Panicked describes what recover returned. Called by the deferred function, it shows the stack of the panic.
func Panicked(problem any) error { return Errorf("panic: %v\n%s", problem, debug.Stack()) }

// Catch, when deferred, turns a panic into an error.
func Catch(err *error) {
	if problem := recover(); problem != nil {
		*err = Panicked(problem)
	}
}
