package backend

import (
	"context"
	"sync"
	"time"
)

// A Party is runs that go through one model at the same time, so that a backend can read each weight once for all.
type Party struct {
	mutex   sync.Mutex
	members int
	meeting *meeting
}

type meeting struct {
	guests   []any
	complete chan struct{} // closed when nobody else is expected
	over     chan struct{}
}

type partyKey struct{}

// NewParty returns one with so many members, each of which must leave it.
func NewParty(members int) *Party { return &Party{members: members} }

// Join returns the context for a member's run.
func (p *Party) Join(ctx context.Context) context.Context {
	return context.WithValue(ctx, partyKey{}, p)
}

// PartyOf returns the party of a run, or nil.
func PartyOf(ctx context.Context) *Party {
	p, _ := ctx.Value(partyKey{}).(*Party)
	return p
}

// Leave says that a member's run has ended.
func (p *Party) Leave() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.members--
	p.closeIfComplete()
}

func (p *Party) closeIfComplete() {
	if m := p.meeting; m != nil && len(m.guests) >= p.members {
		p.meeting = nil
		close(m.complete)
	}
}

// patience bounds the wait for a member, which may itself be waiting for the memory that the others hold.
const patience = 20 * time.Millisecond

// Meet waits for the other members. The first to come then does the work that they have all brought.
func (p *Party) Meet(work any, do func(all []any)) {
	p.mutex.Lock()
	m, isHost := p.meeting, p.meeting == nil
	if isHost {
		m = &meeting{complete: make(chan struct{}), over: make(chan struct{})}
	}
	p.meeting, m.guests = m, append(m.guests, work)
	p.closeIfComplete()
	p.mutex.Unlock()
	if !isHost {
		<-m.over
		return
	}
	defer close(m.over)
	select {
	case <-m.complete:
	case <-time.After(patience):
		p.mutex.Lock()
		if p.meeting == m {
			p.meeting = nil
		}
		p.mutex.Unlock()
	}
	do(m.guests)
}
