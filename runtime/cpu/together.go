package cpu

import (
	"cmp"
	"context"
	"slices"
)

// Runs in a backend.Party go through their steps side by side, each in its own memory and at its own sizes. A product of
// few rows waits on its weights, so each chunk of those is read once and used for every run.

// sharedChunkBytes is the most weights in such a chunk, which must stay in the second-level cache.
const sharedChunkBytes = 192 << 10

// A guest is a run that is ready to start.
type guest struct {
	*bound
	run *run
	err error
}

func runTogether(all []any) {
	var others []any
	var guests []*guest
	for _, work := range all {
		if g := work.(*guest); g.program == all[0].(*guest).program {
			guests = append(guests, g)
		} else {
			others = append(others, g)
		}
	}
	team := guests[0].team
	team.running.Add(1)
	defer team.running.Add(-1)
	l := &lockstep{team: team, host: &run{ctx: context.Background(), workers: make([]worker, len(team.lanes))}}
	for i := range l.host.workers {
		l.host.workers[i].run, l.host.workers[i].index = l.host, i
	}
	l.crew = make([]*worker, len(team.lanes)*len(guests))
	l.eachTask.run, l.jointTask.run = l.runGuest, l.runJointly
	for l.unit = range guests[0].units {
		l.runUnit(guests)
	}
	for _, g := range guests {
		if failure := l.host.failure.Load(); failure != nil {
			g.err = cmp.Or(g.err, *failure)
		}
	}
	if len(others) > 0 {
		runTogether(others)
	}
}

type lockstep struct {
	team *team
	host *run // only lends its threads
	crew []*worker

	unit, task          int // the second is the shared one, or -1
	group               []*guest
	eachTask, jointTask task
}

func (l *lockstep) tasksOf(g *guest) []task { return g.units[l.unit].tasks }

func (l *lockstep) runUnit(guests []*guest) {
	// A prompt among single tokens has other tasks, and goes by itself.
	first := slices.IndexFunc(guests, func(g *guest) bool {
		tasks := l.tasksOf(g)
		return len(tasks) > 0 && tasks[len(tasks)-1].sharesWeights
	})
	model, isProduct := guests[max(first, 0)].units[l.unit], first >= 0
	l.group = l.group[:0]
	for _, g := range guests {
		tasks := l.tasksOf(g)
		isSmall := !slices.ContainsFunc(tasks, func(t task) bool { return t.chunks > len(l.team.lanes)*chunksPerThread })
		isLike := slices.EqualFunc(tasks, model.tasks, func(a, b task) bool { return a.chunks == b.chunks && a.sharesWeights == b.sharesWeights })
		switch {
		case g.err != nil:
		case isProduct && isLike, !isProduct && isSmall:
			l.group = append(l.group, g)
		default:
			for i := 0; i < len(tasks) && g.err == nil; i++ {
				g.err = g.runTask(&tasks[i], g.run)
			}
		}
	}
	if len(l.group) == 0 {
		return
	}
	if l.eachTask.chunks, l.task = len(l.group), -1; isProduct {
		l.task = len(model.tasks) - 1
	}
	if l.team.do(&l.eachTask, l.host); isProduct {
		l.jointTask.chunks = model.tasks[l.task].chunks
		l.team.do(&l.jointTask, l.host)
	}
	for _, g := range l.group {
		if failure := g.run.failure.Load(); failure != nil {
			g.err = l.tasksOf(g)[0].step.Source.Wrap(*failure)
		}
	}
}

// runGuest does all of one run's part of the unit on one thread, but for a product that is shared.
func (l *lockstep) runGuest(w *worker, guest int) {
	g := l.group[guest]
	tasks := l.tasksOf(g)
	if l.task >= 0 {
		tasks = tasks[:l.task]
	}
	for i := range tasks {
		for chunk := range tasks[i].chunks {
			g.run.workers[w.index].do(&tasks[i], chunk)
		}
	}
}

func (l *lockstep) runJointly(w *worker, chunk int) {
	crew := l.crew[w.index*len(l.group):][:0]
	first := &l.tasksOf(l.group[0])[l.task]
	for _, g := range l.group {
		if t, own := &l.tasksOf(g)[l.task], &g.run.workers[w.index]; t == first && t.joinRows != nil && !own.stopped() {
			crew = append(crew, own)
		} else {
			own.do(t, chunk)
		}
	}
	if len(crew) > 0 {
		first.joinRows(crew, chunk)
	}
}
