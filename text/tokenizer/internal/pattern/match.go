package pattern

import "unicode/utf8"

// What match returns in place of an end.
const (
	noMatch = -1
	stopped = -2 // out of steps or memory
)

const (
	// A search may hold this many frames, and framesPerByte more for each byte of the text.
	baseFrames    = 1 << 16
	framesPerByte = 8
)

// A frame is a way that is yet to be tried: the instruction pc at each place from at down to lowest.
// If pc is negative, then to come back to the frame means that the fork ^pc has failed at that place.
type frame struct{ pc, at, lowest int }

// match runs the program from the instruction pc at a place in the text, and returns where the match ends.
func (s *Searcher) match(pc, at int) int {
	base := len(s.stack)
	end := s.explore(pc, at, base)
	s.stack = s.stack[:base]
	return end
}

func (s *Searcher) explore(pc, at, base int) int {
	code, text := s.program.code, s.text
	for {
		if s.Steps--; s.Steps < s.floor {
			return stopped
		}
		switch in := &code[pc]; in.op {
		case opDone:
			return at
		case opJump:
			pc = in.target
			continue
		case opRun, opTake:
			end, count := in.set.Skip(text, at, in.most)
			s.Steps -= int64(count)
			if count < in.least {
				break
			}
			if in.op == opRun && count > in.least {
				lowest, _ := in.set.Skip(text, at, in.least)
				s.stack = append(s.stack, frame{pc + 1, previous(text, end), lowest})
			}
			pc, at = pc+1, end
			continue
		case opFork:
			if in.starts != nil && (at == len(text) || !in.starts[text[at]]) {
				pc = in.target
				continue
			}
			if len(s.stack) > baseFrames && len(s.stack)/framesPerByte > len(text) && !s.Unlimited {
				return stopped
			}
			if s.failed != nil {
				if word, bit := s.record(in.fork, at); *word&bit != 0 {
					break
				}
				s.stack = append(s.stack, frame{^in.fork, at, at})
			}
			s.stack = append(s.stack, frame{in.target, at, at})
			pc++
			continue
		case opAnchor:
			if in.holds(text, at) {
				pc++
				continue
			}
		case opAtomic, opLook:
			end := s.matchBack(pc+1, at, in.least)
			if end == stopped {
				return stopped
			}
			if (end == noMatch) == in.negated {
				if pc = in.target; in.op == opAtomic {
					at = end
				}
				continue
			}
		}
		if pc, at = s.backtrack(base); pc < 0 {
			return noMatch
		}
	}
}

// matchBack is match from some characters before at.
func (s *Searcher) matchBack(pc, at, characters int) int {
	s.Steps -= int64(characters)
	for range characters {
		if at == 0 {
			return noMatch
		}
		at = previous(s.text, at)
	}
	return s.match(pc, at)
}

// backtrack returns the next way to try among the frames above base, or a negative pc.
func (s *Searcher) backtrack(base int) (pc, at int) {
	for len(s.stack) > base {
		top := &s.stack[len(s.stack)-1]
		if pc, at = top.pc, top.at; at > top.lowest {
			top.at = previous(s.text, at)
		} else {
			s.stack = s.stack[:len(s.stack)-1]
		}
		if pc >= 0 {
			return pc, at
		}
		word, bit := s.record(^pc, at)
		*word |= bit
	}
	return -1, 0
}

func (s *Searcher) record(fork, at int) (word *uint64, bit uint64) {
	i := int64(at)*int64(s.program.forks) + int64(fork)
	return &s.failed[i/64], 1 << (i % 64)
}

// previous returns the start of the character that ends at end.
func previous(text string, end int) int {
	for end--; end > 0 && !utf8.RuneStart(text[end]); {
		end--
	}
	return end
}
