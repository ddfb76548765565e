// Package runtime defines the [Backend] that each package below it provides: cpu, cuda and ref.
// There is no need to import it, as kn.Backend is the same type.
package runtime

import "github.com/kn/kn/internal/core/backend"

// Backend is a place where models run. One may serve any number of models and goroutines.
type Backend backend.Handle

// Name returns a short name, such as "cpu".
func (b *Backend) Name() string {
	if engine := backend.EngineOf(b); engine != nil {
		return engine.Name()
	}
	return "none"
}

// Close frees what the backend holds. Close its models first. It may be repeated.
func (b *Backend) Close() error {
	if engine := backend.EngineOf(b); engine != nil {
		return engine.Close()
	}
	return nil
}
