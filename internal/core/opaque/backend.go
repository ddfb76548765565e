// Package opaque holds what runtime.Backend is defined from, so that the engine can reach inside while users cannot.
package opaque

// An Engine is as much of a backend.Engine as users may call.
type Engine interface {
	Name() string
	Close() error
}

// Backend wraps an Engine.
type Backend struct{ engine Engine }

// Wrap returns a Backend that holds e.
func Wrap(e Engine) *Backend { return &Backend{e} }

// Engine returns nil if b is nil or zero.
func (b *Backend) Engine() Engine {
	if b == nil {
		return nil
	}
	return b.engine
}
