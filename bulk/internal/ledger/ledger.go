// Package ledger keeps the folder that a job writes to, so that the job can stop at any moment and go on later.
//
// A part's name says which rows of which input it has, so the rename that makes it whole is also the record that it
// is done. Beside the parts, one file says what made them.
package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/kn/kn/internal/atomicfile"
)

// Readers of Parquet folders skip what starts with an underscore.
const (
	stateName     = "_kn_bulk.json"
	lockName      = "_kn_lock"
	successName   = "_SUCCESS"
	draftPrefix   = "_kn_draft-"
	rejectsPrefix = "_kn_rejects-"
)

// An Input is a file, or some of the images of a folder.
type Input struct {
	// ID is 16 hexadecimal digits that change with the contents. No two inputs have the same.
	ID string
	// Paths are the absolute ones that the user gave for it. The first is stored.
	Paths []string
	Rows  int64
	// IsBlank says that it has not even columns.
	IsBlank bool
}

// A Ledger is a folder that this process alone writes to.
type Ledger struct {
	folder, extension string
	lock              *flock.Flock
	inputs            []Input
	parts             [][]Span // of each input
	hasRejects        map[string]bool
}

// Open makes the folder if need be, and takes from it the parts of inputs that have changed. It refuses, and changes
// nothing, if the folder has other parts that these inputs and this recipe would not give.
func Open(folder string, recipe Recipe, inputs []Input, takesRejects bool) (*Ledger, error) {
	if len(inputs) > mostInputs {
		return nil, fmt.Errorf("there are over %d inputs", mostInputs)
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return nil, err
	}
	l := &Ledger{folder: folder, extension: recipe.Format, inputs: inputs, parts: make([][]Span, len(inputs))}
	l.lock, l.hasRejects = flock.New(l.path(lockName), flock.SetPermissions(0o666)), map[string]bool{}
	if isOurs, err := l.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", folder, err)
	} else if !isOurs {
		return nil, fmt.Errorf("another job is writing to %s", folder)
	}
	if err := l.takeStock(recipe, takesRejects); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Close lets other jobs have the folder.
func (l *Ledger) Close() error { return l.lock.Unlock() }

func (l *Ledger) path(name string) string { return filepath.Join(l.folder, name) }

// takeStock works in an order that is safe to stop at any step.
func (l *Ledger) takeStock(recipe Recipe, takesRejects bool) error {
	found, err := inspect(l.folder, recipe)
	if err != nil {
		return err
	}
	now := state{Version: version, Recipe: recipe, Inputs: map[string]string{}}
	positions, isGiven := map[string]int{}, map[string]bool{}
	for i, input := range l.inputs {
		now.Inputs[input.ID], positions[input.ID] = input.Paths[0], i
		for _, path := range input.Paths {
			isGiven[path] = true
		}
	}
	var stale []string
	moves := map[string]string{}
	for _, p := range found.parts {
		i, isCurrent := positions[p.id]
		switch path := found.Inputs[p.id]; {
		case !isCurrent && !isGiven[path]:
			return fmt.Errorf("%s has %s, whose input %q is not among these: give that too, or write to another folder",
				l.folder, p.name(), path)
		case !isCurrent:
			stale = append(stale, p.name())
			continue
		case found.others[p.rejectsName()] && !takesRejects:
			return fmt.Errorf("the parts in %s leave out bad rows, and %w", l.folder, ErrNeedsRejects)
		case i != p.input:
			moves[p.name()] = l.part(i, p.Span).name()
		}
		l.parts[i], l.hasRejects[p.rejectsName()] = append(l.parts[i], p.Span), found.others[p.rejectsName()]
	}
	isDone := len(stale)+len(moves) == 0
	for i := range l.inputs {
		if err := checkSpans(l.parts[i], l.inputs[i].Rows); err != nil {
			return fmt.Errorf("the parts of %s in %s %w: write to another folder", l.inputs[i].Paths[0], l.folder, err)
		}
		isDone = isDone && len(l.Missing(i)) == 0
	}

	if !isDone {
		stale = slices.Insert(stale, 0, successName)
	}
	for name := range found.others {
		if strings.HasPrefix(name, draftPrefix) || strings.HasPrefix(name, rejectsPrefix) && !l.hasRejects[name] {
			stale = append(stale, name)
		}
	}
	for _, name := range stale {
		if err := os.Remove(l.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	atomicfile.SyncFolder(l.folder)
	for from, to := range moves {
		if err := os.Rename(l.path(from), l.path(to)); err != nil {
			return err
		}
	}
	return l.save(stateName, now.encode())
}

// ErrNeedsRejects is the error when rows would be missing with no record of it.
var ErrNeedsRejects = errors.New("a file for those must be given again")

// save leaves a file alone if it has these contents.
func (l *Ledger) save(name string, contents []byte) error {
	if old, err := os.ReadFile(l.path(name)); err == nil && slices.Equal(old, contents) {
		return nil
	}
	draft, err := l.NewDraft()
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := draft.Write(contents); err != nil {
		return err
	}
	return draft.Commit(name)
}

// NewDraft starts a part, or its list of rejects.
func (l *Ledger) NewDraft() (*atomicfile.Draft, error) {
	return atomicfile.NewDraft(l.folder, draftPrefix)
}

func (l *Ledger) part(input int, rows Span) part {
	return part{input, rows, l.inputs[input].ID, l.extension}
}

// Commit makes a draft the part for some rows of an input. Its rejects, which may be nil, go first: without their part
// they are cleared away, whereas a part without them would have lost rows.
func (l *Ledger) Commit(input int, rows Span, contents, rejects *atomicfile.Draft) error {
	p := l.part(input, rows)
	if rejects != nil {
		if err := rejects.Commit(p.rejectsName()); err != nil {
			return err
		}
	}
	if err := contents.Commit(p.name()); err != nil {
		return err
	}
	l.parts[input], l.hasRejects[p.rejectsName()] = append(l.parts[input], rows), rejects != nil
	return nil
}

// Missing returns the rows of an input that no part has. One with only columns needs an empty part, to show them.
func (l *Ledger) Missing(input int) (missing []Span) {
	next, rows := int64(0), l.inputs[input].Rows
	for _, span := range sorted(l.parts[input]) {
		if span.Start > next {
			missing = append(missing, Span{next, span.Start})
		}
		next = span.End
	}
	if next < rows || len(l.parts[input]) == 0 && !l.inputs[input].IsBlank {
		missing = append(missing, Span{next, rows})
	}
	return missing
}

// Rejects returns the files of an input's rejects, in order.
func (l *Ledger) Rejects(input int) (paths []string) {
	for _, span := range sorted(l.parts[input]) {
		if name := l.part(input, span).rejectsName(); l.hasRejects[name] {
			paths = append(paths, l.path(name))
		}
	}
	return paths
}

// Finish marks the folder as complete.
func (l *Ledger) Finish() error { return l.save(successName, nil) }
