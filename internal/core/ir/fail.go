package ir

import "fmt"

// Code that builds graphs is mostly arithmetic, which a test after every call would bury. So a bad operand unwinds
// to the nearest Try. Every exported entry point has one, and no failure reaches a user as a panic.

type failure struct{ err error }

// Failf abandons the graph that is being built. The format may wrap an error with %w.
func Failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Must returns value, or fails with err.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

// Try runs f, and returns the error with which it failed. Other panics pass through.
func Try(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = r.err
		default:
			panic(r)
		}
	}()
	f()
	return nil
}
