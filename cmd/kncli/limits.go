package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
)

// A limitFlag sets one field of a limits.Set.
type limitFlag struct {
	name, field, usage string
	inBytes            bool
	store              func(*limits.Set, int64)
}

var limitFlags = []limitFlag{
	{"max-file-size", "FileBytes", "refuse a file of over `SIZE`, such as 500MB or 2GiB (default 256GiB)", true,
		func(set *limits.Set, n int64) { set.FileBytes = n }},
	{"max-memory", "MemoryBytes", "refuse a file, or a model with its run, that needs over `SIZE` (default: all memory)", true,
		func(set *limits.Set, n int64) { set.MemoryBytes = n }},
	{"max-rank", "Rank", fmt.Sprintf("refuse a tensor of over `N` axes (default %d)", limits.Defaults().Rank), false,
		func(set *limits.Set, n int64) { set.Rank = int(n) }},
	{"max-nesting", "Nesting",
		fmt.Sprintf("refuse subgraphs and functions over `N` deep (default %d)", limits.Defaults().Nesting), false,
		func(set *limits.Set, n int64) { set.Nesting = int(n) }},
	{"max-nodes", "Nodes", fmt.Sprintf("refuse a model of over `N` nodes (default %d)", limits.Defaults().Nodes), false,
		func(set *limits.Set, n int64) { set.Nodes = int(n) }},
}

func addLimitFlags(root *cobra.Command, set *limits.Set) {
	for _, flag := range limitFlags {
		root.PersistentFlags().Var(&limitValue{flag, set}, flag.name, flag.usage)
		completeWith(root, flag.name, cobra.NoFileCompletions)
	}
}

// with returns set with this limit changed, if that is valid.
func (f limitFlag) with(set limits.Set, n int64) (quota.Limits, error) {
	f.store(&set, n)
	return quota.New(set)
}

type limitValue struct {
	limitFlag
	set *limits.Set
}

func (*limitValue) String() string { return "" }

func (v *limitValue) Type() string {
	if v.inBytes {
		return "size"
	}
	return "int"
}

func (v *limitValue) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	form := "a whole number above 0"
	if v.inBytes {
		n, err = humanize.ParseBytes(text)
		form = "a size above 0, such as 500MB or 2GiB"
	}
	// The library would drop the comma of 1,5GB.
	if err != nil || strings.Contains(text, ",") || n == 0 || n > math.MaxInt64 {
		return errors.New("it must be " + form)
	}
	if _, err := v.with(*v.set, int64(n)); err != nil {
		return err
	}
	v.store(v.set, int64(n))
	return nil
}

// withLimitHint adds, to the refusal of an amount, the flag that would let it pass.
func withLimitHint(err error) error {
	excess, isExcess := errors.AsType[*quota.Excess](err)
	if !isExcess {
		return err
	}
	for _, flag := range limitFlags {
		if flag.field != excess.Field {
			continue
		}
		raised, invalid := flag.with(limits.Set{}, excess.Amount)
		switch {
		case invalid != nil:
			return fmt.Errorf("%w; --%s cannot be raised that far", err, flag.name)
		case flag.field == "MemoryBytes" && raised.Set().MemoryBytes < excess.Amount:
			return fmt.Errorf("%w; this machine has %s, and --%s cannot be higher",
				err, humanize.IBytes(uint64(raised.Set().MemoryBytes)), flag.name)
		}
		return fmt.Errorf("%w; --%s raises the limit", err, flag.name)
	}
	return err
}
