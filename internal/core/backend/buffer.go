package backend

import (
	"context"
	"unsafe"

	"github.com/kn/kn/internal/core/array"
)

// A Buffer is a run of bytes, in the host's memory or on a device. The zero Buffer is empty.
type Buffer struct {
	host    []byte
	address uint64
	size    int // on a device
}

// OnHost returns the buffer that is these bytes.
func OnHost(bytes []byte) Buffer { return Buffer{host: bytes} }

// OnDevice returns the buffer at an address, which is not 0.
func OnDevice(address uint64, size int) Buffer { return Buffer{address: address, size: size} }

// Bytes is nil for a buffer on a device.
func (b Buffer) Bytes() []byte { return b.host }

// Address is 0 for a buffer on the host.
func (b Buffer) Address() uint64 { return b.address }

// Len returns the size in bytes.
func (b Buffer) Len() int { return len(b.host) + b.size }

// Slice returns the part that starts at a byte and has a size.
func (b Buffer) Slice(start, size int) Buffer {
	if b.address != 0 {
		return OnDevice(b.address+uint64(start), size)
	}
	return OnHost(b.host[start:][:size:size])
}

// StartsWith reports whether two buffers begin at the same byte.
func (b Buffer) StartsWith(other Buffer) bool {
	return b.address == other.address && unsafe.SliceData(b.host) == unsafe.SliceData(other.host)
}

// A Device is all that a backend with memory of its own adds. The work of a run, its kernels too, is only queued, and
// is done in order. The device keeps that queue in the [Workspace.State].
type Device interface {
	// Allocate returns a buffer of a positive size.
	Allocate(w *Workspace, size int) (Buffer, error)
	// Free gives back a whole buffer, once the queued work is done. w is nil for one that no run is using.
	Free(w *Workspace, b Buffer)
	// Copy takes buffers of one positive size, at most one of them on the host. A source there may be reused at once,
	// but a destination is not certain before Wait.
	Copy(w *Workspace, dst, src Buffer) error
	// Wait finishes the queued work, and returns its first fault. With nothing queued it costs nothing.
	Wait(w *Workspace) error
}

// Copy copies all of src to the start of dst, as [Device.Copy] does.
func (w *Workspace) Copy(ctx context.Context, dst, src Buffer) error {
	if dst.address == 0 && src.address == 0 || src.Len() == 0 {
		return array.CopyBytesContext(ctx, dst.host, src.host)
	}
	return w.owner.Device.Copy(w, dst.Slice(0, src.Len()), src)
}

// Wait is [Device.Wait]. A run must call it before it ends, even if it has failed.
func (w *Workspace) Wait() error {
	if w.owner.Device == nil {
		return nil
	}
	return w.owner.Device.Wait(w)
}

func (w *Workspace) allocate(ctx context.Context, size int) (Buffer, error) {
	if w.owner.Device != nil {
		return w.owner.Device.Allocate(w, size)
	}
	bytes, err := array.AllocateContext(ctx, size)
	return OnHost(bytes), err
}

// free empties a buffer. That of the host is left to the collector.
func (o *Owner) free(w *Workspace, b *Buffer) {
	if b.address != 0 {
		o.Device.Free(w, *b)
	}
	*b = Buffer{}
}

// Grow is [Workspace.Replace] for a buffer of the backend, of which the first bytes are carried over.
func (w *Workspace) Grow(ctx context.Context, b *Buffer, size, roomy, carried int) error {
	return w.replace(b.Len(), size, roomy, carried > 0, func(size int) error {
		old := *b
		defer w.owner.free(w, &old)
		if *b = (Buffer{}); carried == 0 { // the old memory may serve for the new
			w.owner.free(w, &old)
		}
		grown, err := w.allocate(ctx, size)
		if err == nil && carried > 0 {
			err = w.Copy(ctx, grown, old.Slice(0, carried))
		}
		if err != nil {
			w.owner.free(w, &grown)
		}
		*b = grown
		return err
	})
}

// Free gives back a buffer that the workspace keeps.
func (w *Workspace) Free(b *Buffer) {
	w.kept -= b.Len()
	w.owner.free(w, b)
}

// Trade swaps a buffer of the workspace with one that an instance holds. The model's total stays as it is.
func (w *Workspace) Trade(kept, held *Buffer) {
	gain, o := kept.Len()-held.Len(), w.owner
	*kept, *held = *held, *kept
	o.mutex.Lock()
	defer o.mutex.Unlock()
	w.kept, o.heldBytes = w.kept-gain, o.heldBytes+gain
	o.setShare(w, w.share-gain)
}

// FreeHeld gives back a buffer that an instance has from a Trade.
func (o *Owner) FreeHeld(b *Buffer) {
	size := b.Len()
	o.free(nil, b)
	o.uncount(size)
}
