package tokenizer

import "slices"

// A merger applies the merges of BPE: the lowest rank first, and of equal ones the leftmost.
type merger struct {
	links []link
	queue []uint64 // a heap of ranks, each with its place in the low half
}

// A link joins a token to its neighbours, and has its merge with the next, whose rank is none if there is no such.
type link struct {
	previous, next int32
	merge
}

// merge merges the tokens in place, and returns how many are left.
func (g *merger) merge(tokens []token, merges map[uint64]merge, banned idSet) int {
	n := int32(len(tokens))
	if n < 2 {
		return len(tokens)
	}
	g.links = slices.Grow(g.links[:0], len(tokens))[:n]
	links := g.links
	consider := func(at int32) {
		l := &links[at]
		if l.rank = none; l.next == n {
			return
		}
		if m, ok := merges[pairOf(tokens[at].id, tokens[l.next].id)]; ok && !banned.has(m.id) {
			l.merge = m
			g.push(pairOf(m.rank, at))
		}
	}
	for at := range n {
		links[at] = link{previous: at - 1, next: at + 1}
		consider(at)
	}
	for len(g.queue) > 0 {
		top := g.pop()
		at := int32(top)
		l := &links[at]
		if l.rank != int32(top>>32) {
			continue // one of the two has merged with another since
		}
		tokens[at] = token{l.id, tokens[at].size + tokens[l.next].size}
		links[l.next].rank = none
		if l.next = links[l.next].next; l.next < n {
			links[l.next].previous = at
		}
		consider(at)
		if l.previous >= 0 {
			consider(l.previous)
		}
	}
	count := 0
	for at := int32(0); at < n; at = links[at].next {
		tokens[count] = tokens[at]
		count++
	}
	return count
}

// The heap is written out because container/heap would allocate for each entry.

func (g *merger) push(entry uint64) {
	g.queue = append(g.queue, entry)
	queue, at := g.queue, len(g.queue)-1
	for ; at > 0 && queue[(at-1)/2] > entry; at = (at - 1) / 2 {
		queue[at] = queue[(at-1)/2]
	}
	queue[at] = entry
}

func (g *merger) pop() uint64 {
	queue, n := g.queue, len(g.queue)-1
	top, last, at := queue[0], queue[n], 0
	for child := 1; child < n; child = 2*at + 1 {
		if child+1 < n && queue[child+1] < queue[child] {
			child++
		}
		if last <= queue[child] {
			break
		}
		queue[at], at = queue[child], child
	}
	queue[at], g.queue = last, queue[:n]
	return top
}
