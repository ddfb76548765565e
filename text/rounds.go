package text

import (
	"slices"
	"sync"
	"time"

	"github.com/kn/kn"
)

// rounds lets the generations that are under way take their steps together. A round has a token for each that is ready, and
// a piece of one prompt. They join and leave between rounds.
type rounds struct {
	mutex   sync.Mutex
	active  int
	waiting []*turn
	isBusy  bool
	// awaited counts those that were in the last round, and have neither come back nor left.
	awaited int
	round   int
	nudge   chan struct{}
}

type turn struct {
	kn.Step
	isPrompt bool
	member   *member
	done     chan error
}

// A member is one generation.
type member struct {
	*rounds
	lastRound int
}

const (
	mostInRound = 32
	// grace is how long a round waits for a member that is still sampling. A slow reader must not hold up the others.
	grace = 2 * time.Millisecond
	// A prompt goes in pieces of so many tokens, which bounds its memory, and the wait of others for their next token.
	pieceAlone, pieceInCompany = 512, 64
)

func (r *rounds) join() *member {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.active++
	return &member{r, -1}
}

func (m *member) leave() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.active--
	m.report()
}

// report says that the next round need not wait for m.
func (m *member) report() {
	if m.lastRound == m.round {
		m.awaited--
	}
	m.lastRound = -1
	select {
	case m.nudge <- struct{}{}:
	default:
	}
}

func (m *member) pieceSize() int {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.active == 1 {
		return pieceAlone
	}
	return pieceInCompany
}

// take returns when the step is done.
func (m *member) take(step kn.Step, isPrompt bool) error {
	t := &turn{step, isPrompt, m, make(chan error, 1)}
	m.mutex.Lock()
	if m.report(); m.active == 1 {
		m.mutex.Unlock()
		return kn.RunTogether(step)[0]
	}
	if m.waiting = append(m.waiting, t); !m.isBusy {
		m.isBusy = true
		go m.serve()
	}
	m.mutex.Unlock()
	select {
	case err := <-t.done:
		return err
	case <-step.Context.Done():
		if m.withdraw(t) {
			return step.Context.Err()
		}
		return <-t.done
	}
}

func (r *rounds) withdraw(t *turn) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	before := len(r.waiting)
	r.waiting = slices.DeleteFunc(r.waiting, func(other *turn) bool { return other == t })
	return len(r.waiting) < before
}

// serve runs rounds until nobody is waiting.
func (r *rounds) serve() {
	for turns := r.next(); turns != nil; turns = r.next() {
		steps := make([]kn.Step, len(turns))
		for i, t := range turns {
			steps[i] = t.Step
		}
		for i, err := range kn.RunTogether(steps...) {
			turns[i].done <- err
		}
	}
}

func (r *rounds) next() (turns []*turn) {
	deadline := time.After(grace)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for isLate := false; r.awaited > 0 && !isLate; r.mutex.Lock() {
		r.mutex.Unlock()
		select {
		case <-r.nudge:
		case <-deadline:
			isLate = true
		}
	}
	r.round++
	hasPrompt := false
	r.waiting = slices.DeleteFunc(r.waiting, func(t *turn) bool {
		if len(turns) == mostInRound || t.isPrompt && hasPrompt {
			return false
		}
		turns, hasPrompt, t.member.lastRound = append(turns, t), hasPrompt || t.isPrompt, r.round
		return true
	})
	r.awaited, r.isBusy = len(turns), turns != nil
	return turns
}
