package control

import (
	"context"
	"errors"
	"slices"

	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/state"
)

// Alter stores the definition in the place of the served feed that it was made from, which
// must not have changed since. A feed that had stopped goes on, and a paused one stays paused.
func (d Definition) Alter(ctx context.Context, store state.Store, from *state.Record) (outcome Outcome, err error) {
	err = editService(ctx, store, d.Name(), func(record *state.Record) error {
		if record.ID != from.ID || (Definition{record: from}).isNewTo(record) {
			return fault.Usage.Errorf("the feed %q was changed by another command meanwhile", d.Name()).Advise("Run this one again.")
		}
		if halt := record.Service.Halt; halt != nil && halt.State != state.Paused {
			record.Service.GoOn()
		}
		outcome = d.update(record)
		return nil
	})
	return outcome, err
}

// NoteFile notes which served feeds a server defines from a file, so that whoever alters one can be told. The others lose that note.
func NoteFile(ctx context.Context, store state.Store, path string, defined []string) error {
	names, err := state.Names(ctx, store)
	for i := 0; i < len(names) && err == nil; i++ {
		var record *state.Record
		if record, err = state.LoadRecord(ctx, store, names[i]); err != nil || record == nil || record.Service == nil {
			continue
		}
		if isIn := slices.Contains(defined, names[i]); isIn != (record.Service.File == path) {
			err = editService(ctx, store, names[i], func(r *state.Record) error {
				if r.Service.File = ""; isIn {
					r.Service.File = path
				}
				return nil
			})
		}
	}
	return err
}

// RemoveSinks takes sinks out of a feed that no server runs. Each is given by its address, and by its stored location if that is known.
func RemoveSinks(ctx context.Context, store state.Store, name string, addresses, locations []string) (err error) {
	lease, err := store.Acquire(ctx, name)
	if errors.Is(err, state.ErrHeld) {
		return fault.Usage.Errorf("%w", err).Advise("Stop that process first.")
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lease.Release()) }()
	return state.Edit(ctx, store, name, func(r *state.Record) error {
		r.Sinks = slices.DeleteFunc(r.Sinks, func(address string) bool { return slices.Contains(addresses, address) })
		r.Spec.Into = slices.DeleteFunc(r.Spec.Into, func(location string) bool { return slices.Contains(locations, location) })
		for _, address := range addresses {
			delete(r.Added, address)
		}
		if len(r.Sinks) == 0 {
			return fault.Usage.Errorf("that would leave the feed %q with no sink", name).
				Advise("Start it once with another --into beside the old one. Or remove the whole feed:\n  spanfeed drop %s", fault.ShellWord(name))
		}
		return nil
	})
}
