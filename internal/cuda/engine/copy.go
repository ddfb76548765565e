package engine

import (
	"cmp"
	"runtime"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx"
)

// A lane's pinned memory is within these bounds, since the system cannot page it out. Larger copies go directly.
const leastStaged, mostStaged = 64 << 10, 256 << 20

// A staging is the pinned memory through which copies pass. They are faster so, and the host need not wait for them.
// It starts with a copy of the fault record, and each later byte serves one copy between two waits.
type staging struct {
	pinned    []byte
	used      int
	wanted    int  // the most that would have been used, with room for every copy
	isCapped  bool // by the model's limit
	downloads []download
	unpinned  [ptx.FaultBytes]byte
}

// A download is on its way to pinned memory, and goes on to its place after the next wait.
type download struct{ dst, staged []byte }

var firstStaged = kernels.AlignUp(ptx.FaultBytes)

func (s *staging) hasRecord() bool { return len(s.pinned) >= ptx.FaultBytes }

func (s *staging) record() []byte {
	if !s.hasRecord() {
		return s.unpinned[:]
	}
	return s.pinned[:ptx.FaultBytes]
}

// take returns nil if there is no room.
func (s *staging) take(size int) []byte {
	start := max(s.used, firstStaged)
	if size <= mostStaged {
		s.wanted = max(s.wanted, min(start+size, mostStaged))
	}
	if start+size > len(s.pinned) {
		return nil
	}
	s.used = kernels.AlignUp(start + size)
	return s.pinned[start:][:size]
}

// finish is called when the device is idle.
func (s *staging) finish(succeeded bool) {
	for i := 0; succeeded && i < len(s.downloads); i++ {
		copy(s.downloads[i].dst, s.downloads[i].staged)
	}
	clear(s.downloads)
	s.used, s.downloads = 0, s.downloads[:0]
}

// stage returns pinned memory for a copy, or nil. If there is too little it waits, and gets what the model can spare.
func (l *lane) stage(w *backend.Workspace, size int) ([]byte, error) {
	if staged := l.take(size); staged != nil || l.engine.pinned == nil || l.isCapped || size > mostStaged {
		return staged, nil
	}
	err, had := l.wait(), len(l.pinned)
	if roomy := min(max(l.wanted+l.wanted/2, leastStaged), mostStaged); err == nil && roomy > had {
		err = w.Replace(had, had, roomy, func(size int) (err error) {
			if l.isCapped = size < roomy; size > had {
				if err = l.freePinned(); err == nil {
					l.pinned, err = l.engine.pinned.AllocPinned(size)
				}
			}
			return err
		})
	}
	return l.take(size), err
}

func (l *lane) freePinned() error {
	pinned := l.pinned
	if l.pinned = nil; pinned == nil {
		return nil
	}
	return l.engine.pinned.FreePinned(pinned)
}

// Copy implements backend.Device.
func (e *engine) Copy(w *backend.Workspace, dst, src backend.Buffer) error {
	l, err := e.enter(w)
	if err != nil {
		return err
	}
	defer e.inUse.RUnlock()
	to, from := driver.Ptr(dst.Address()), driver.Ptr(src.Address())
	if to != 0 && from != 0 {
		l.begin()
		return e.device.CopyOnDevice(l.stream, to, from, src.Len())
	}
	staged, err := l.stage(w, src.Len())
	if err != nil {
		return err
	}
	if staged == nil {
		return l.copyDirectly(dst, src)
	}
	if l.begin(); to == 0 {
		l.downloads = append(l.downloads, download{dst.Bytes(), staged})
		return e.device.CopyToHost(l.stream, staged, from)
	}
	// The device takes each piece while the next is being staged.
	const piece = 4 << 20
	for start := 0; err == nil && start < len(staged); start += piece {
		part := staged[start:min(start+piece, len(staged))]
		copy(part, src.Bytes()[start:])
		err = e.device.CopyToDevice(l.stream, to+driver.Ptr(start), part)
	}
	return err
}

// copyDirectly waits first, because a copy of pageable memory would do the waiting, and spin.
func (l *lane) copyDirectly(dst, src backend.Buffer) error {
	err, device := l.wait(), l.engine.device
	switch {
	case err != nil:
		return err
	case dst.Address() == 0:
		err = device.CopyToHost(l.stream, dst.Bytes(), driver.Ptr(src.Address()))
	default:
		err = device.CopyToDevice(l.stream, driver.Ptr(dst.Address()), src.Bytes())
	}
	err = cmp.Or(err, device.Synchronize(l.stream))
	runtime.KeepAlive(dst)
	runtime.KeepAlive(src)
	return err
}
