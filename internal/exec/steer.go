package exec

import "github.com/kn/kn/internal/core/backend"

// A steered engine adds a model's options to what it tells the optimizer.
type steered struct {
	backend.Engine
	onlyLower bool
	room      *int // the memory that constants may still be folded into
}

func steer(options Options, memoryLimit int) steered {
	const share = 8 // a pass holds all that it has folded, and its keys for finding duplicates, until it ends
	room := memoryLimit / share
	return steered{backend.EngineOf(options.Backend), options.Unoptimized, &room}
}

func (s steered) Target() backend.Target {
	target := s.Engine.Target()
	target.OnlyLower = target.OnlyLower || s.onlyLower
	target.MayFold = func(bytes int) bool {
		if bytes > *s.room {
			return false
		}
		*s.room -= bytes
		return true
	}
	return target
}
