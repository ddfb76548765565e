package machine

import (
	"math"
	"slices"
)

const (
	sharedStart = 1024 // as on sm_90, so that no kernel relies on starting at 0
	sharedGap   = 128  // forbidden bytes after each static variable
)

// A stamp says when, and by which lane, a cell was touched. The clock ticks whenever a warp resumes or
// synchronises. Warps run one at a time from barrier to barrier, so the time also tells the warp.
type stamp uint64

const (
	severalLanes       = 32 // in place of a lane
	atomically         = 64 // a flag
	tick         stamp = 128
	// These stand in place of a write, and are later than any.
	copyInFlight stamp = math.MaxUint64
	forbidden    stamp = math.MaxUint64 - 1
)

// cell is the history of the smallest piece of shared memory that the kernel accesses.
type cell struct {
	write stamp // the latest
	read  stamp // the first that a later write could race with
}

// sharedMemory is a block's shared memory, with its race detector. Two accesses race if one writes, they come from
// different threads, and no barrier or bar.warp.sync lies between them.
type sharedMemory struct {
	data      []byte
	cells     []cell
	cellShift uint
	// The times of the block's start, its last barrier, the running warp's resumption and its last synchronisation.
	start, barrier, resumed, now stamp
}

// reset prepares for a launch.
func (s *sharedMemory) reset(k *Kernel, dynamic int) {
	size := k.sharedEnd + dynamic
	s.cellShift = k.cellShift
	s.data = slices.Grow(s.data[:0], size)[:size]
	cells := (size + 1<<s.cellShift - 1) >> s.cellShift
	s.cells = slices.Grow(s.cells[:0], cells)[:cells]
	clear(s.cells)
	for _, gap := range k.sharedGaps {
		for i := (gap[0] + 1<<s.cellShift - 1) >> s.cellShift; i < gap[1]>>s.cellShift; i++ {
			s.cells[i].write = forbidden
		}
	}
}

func (s *sharedMemory) syncWarp()    { s.now += tick }
func (s *sharedMemory) resumeWarp()  { s.syncWarp(); s.resumed = s.now }
func (s *sharedMemory) passBarrier() { s.resumeWarp(); s.barrier = s.now }
func (s *sharedMemory) startBlock()  { s.passBarrier(); s.start = s.now }

// locate returns the bytes at an address and their cells.
func (s *sharedMemory) locate(lane int, address uint64, size int) ([]byte, []cell) {
	offset := address - sharedStart
	if offset >= uint64(len(s.data)) || int(offset)+size > len(s.data) {
		fail(lane, "out of bounds: %d bytes at offset %d of shared memory", size, int64(offset))
	}
	from, to, shift := int(offset), int(offset)+size, s.cellShift&63
	return s.data[from:to], s.cells[from>>shift : to>>shift]
}

func (s *sharedMemory) access(u use, lane int, address uint64, size int) []byte {
	data, cells := s.locate(lane, address, size)
	switch u {
	case reading:
		s.read(cells, lane, s.now+stamp(lane))
	case writing:
		s.write(cells, lane, s.now+stamp(lane))
	default:
		s.update(cells, lane)
	}
	return data
}

// races reports whether nothing orders an earlier access before this one.
func (s *sharedMemory) races(earlier, me stamp) bool {
	return earlier >= s.barrier && (earlier < s.resumed || earlier >= s.now && earlier&^atomically != me)
}

// settled reports whether a read of the cells needs no check and changes no history, which holds for most.
func (s *sharedMemory) settled(cells []cell) bool {
	for _, c := range cells {
		if c.write-s.start >= s.barrier-s.start || c.read-s.barrier >= s.resumed-s.barrier && c.read != s.now+severalLanes {
			return false
		}
	}
	return true
}

func (s *sharedMemory) read(cells []cell, lane int, me stamp) {
	for i := range cells {
		c := &cells[i]
		if c.write-s.start >= s.barrier-s.start { // not written in this block before its last barrier
			s.checkWritten(c.write, lane)
			s.checkOrdered(c.write, me, lane, "a read of what another thread wrote")
		}
		switch {
		case c.read-s.barrier < s.resumed-s.barrier: // another warp's read outranks this one
		case c.read < s.now:
			c.read = me
		case c.read != me:
			c.read = s.now + severalLanes
		}
	}
}

func (s *sharedMemory) write(cells []cell, lane int, me stamp) {
	for i := range cells {
		c := &cells[i]
		if c.write >= s.barrier || c.read >= s.barrier {
			s.checkOrdered(c.write, me, lane, "a write over what another thread wrote")
			s.checkOrdered(c.read, me, lane, "a write over what another thread read")
		}
		c.write = me
	}
}

// update records an atomic operation, which cannot race with another.
func (s *sharedMemory) update(cells []cell, lane int) {
	for i := range cells {
		c, me := &cells[i], s.now+stamp(lane)
		s.checkWritten(c.write, lane)
		s.checkOrdered(c.read, me, lane, "an atomic update of what another thread read or wrote")
		switch {
		case c.write&atomically == 0 || c.write >= forbidden:
			s.checkOrdered(c.write, me, lane, "an atomic update of what another thread wrote")
			if c.write >= s.barrier { // other threads' updates still race with that write
				c.read = max(c.read, c.write)
			}
			c.write = me | atomically
		case !s.races(c.write, me):
			c.write = me | atomically
		case c.write >= s.now: // otherwise another warp's update outranks this one
			c.write = s.now + severalLanes | atomically
		}
	}
}

func (s *sharedMemory) checkWritten(write stamp, lane int) {
	if write < s.start {
		fail(lane, "read of unwritten shared memory")
	}
}

func (s *sharedMemory) checkOrdered(earlier, me stamp, lane int, what string) {
	switch {
	case !s.races(earlier, me):
	case earlier == forbidden:
		fail(lane, "out of bounds: past the end of a variable in shared memory")
	case earlier == copyInFlight:
		fail(lane, "unwritten shared memory: a cp.async to it has not been waited for")
	default:
		fail(lane, "shared-memory race: %s, with no barrier between", what)
	}
}
