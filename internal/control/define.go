package control

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/server/schedule"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/state"
)

// Definition is a feed that has been checked, and can be stored for a server to run.
type Definition struct {
	record *state.Record
	// Changes names the settings in which it differs from the stored feed, if there is one.
	Changes []string
}

// Name returns the feed's name.
func (d Definition) Name() string { return d.record.Spec.Name }

// Define checks a feed's source and sinks, and changes nothing. A schedule makes it a scheduled export.
func Define(ctx context.Context, store state.Store, plan feed.Plan, when *state.Schedule, opts feed.Options) (Definition, error) {
	record := *plan.Record
	if plan.HasSecret {
		return Definition{}, fault.Usage.Errorf("the feed %q has a literal password or secret, which is never stored", record.Spec.Name).
			Advise("Write '${VAR}' in its place, in single quotes, and set VAR here and for the server. PGPASSWORD and ~/.pgpass work too.")
	}
	plan.Record, record.Service = &record, &state.Service{Created: time.Now().UTC(), Schedule: when}
	stored, err := state.LoadRecord(ctx, store, record.Spec.Name)
	if err != nil {
		return Definition{}, err
	}
	definition := Definition{record: &record}
	if stored != nil {
		definition.Changes = stored.Spec.Differences(&record.Spec)
	}
	past, resumed, err := takeOver(ctx, store, stored, plan, opts.Moved)
	if err != nil {
		return Definition{}, err
	}
	if plan.Sinks, err = servedSinks(plan, when); err != nil {
		return Definition{}, err
	}
	return definition, feed.New(plan, opts).Check(ctx, resumed, past)
}

// IsStored reports whether servers run a feed just as a plan and a schedule have it.
func IsStored(ctx context.Context, store state.Store, plan feed.Plan, when *state.Schedule) (bool, error) {
	stored, err := state.LoadRecord(ctx, store, plan.Record.Spec.Name)
	if err != nil || stored == nil || stored.Service == nil {
		return false, err
	}
	return !Definition{record: &state.Record{Spec: plan.Record.Spec, Service: &state.Service{Schedule: when}}}.isNewTo(stored), nil
}

// takeOver gives a plan the id of the stored feed that it redefines, if there is one. It returns
// that feed's progress, and whether the plan's sinks must have what it has delivered.
func takeOver(ctx context.Context, store state.Store, stored *state.Record, plan feed.Plan, moved feed.Moved) (past *state.Progress, resumed bool, err error) {
	record := plan.Record
	if stored == nil {
		return &state.Progress{}, false, nil
	}
	if past, err = state.LoadProgress(ctx, store, record.Spec.Name); err != nil {
		return nil, false, err
	}
	// A sink that has moved must have what was delivered, unless a scan may fill it anew.
	resumed = past.Begun && !slices.Equal(stored.Sinks, record.Sinks) && !record.Spec.RescansOnLoss()
	if record.ID, record.Resyncs = stored.ID, stored.Resyncs; record.Spec.Export {
		past = &state.Progress{} // Each run starts anew.
	}
	return past, resumed, plan.Redefine(stored, moved)
}

// servedSinks returns sinks like those that a server would write.
func servedSinks(plan feed.Plan, when *state.Schedule) ([]sink.Target, error) {
	if plan.UsesStdout() {
		return nil, fault.Usage.Errorf("the feed %q has no sink but standard output, which a server does not have", plan.Record.Spec.Name).Advise("Give it --into.")
	}
	if when == nil {
		return plan.Sinks, nil
	}
	if _, err := schedule.Parse(when); err != nil {
		return nil, err
	}
	return sink.SubFolders(plan.Sinks, "check")
}

// Outcome is what storing a definition did.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
)

// Store stores the definition. A feed that "run" has made becomes a served one.
// One that is served already is refused, unless update is set. If that changes a feed that had stopped, it goes on.
func (d Definition) Store(ctx context.Context, store state.Store, update bool) (outcome Outcome, err error) {
	err = state.Replace(ctx, store, d.Name(), func(record *state.Record) (stored *state.Record, err error) {
		stored, outcome, err = d.replace(record, update)
		return stored, err
	})
	return outcome, err
}

// Try returns what Store would, and stores nothing.
func (d Definition) Try(ctx context.Context, store state.Store, update bool) (Outcome, error) {
	record, err := state.LoadRecord(ctx, store, d.Name())
	if err != nil {
		return "", err
	}
	_, outcome, err := d.replace(record, update)
	return outcome, err
}

func (d Definition) replace(record *state.Record, update bool) (*state.Record, Outcome, error) {
	switch {
	case record == nil:
		return d.record, Created, nil
	case record.ID != d.record.ID || record.Service != nil && !update:
		return nil, "", fault.Usage.Errorf("there is a feed named %q already", d.Name()).
			Advise("\"spanfeed alter\" changes a feed, and so does \"spanfeed create --file\". To replace it, remove it first:\n  spanfeed drop %s", fault.ShellWord(d.Name()))
	case record.Service == nil:
		record.Service = d.record.Service
		record.Take(d.record)
		return record, Created, nil
	}
	return record, d.update(record), nil
}

// isNewTo reports whether the definition differs from a served feed's.
func (d Definition) isNewTo(record *state.Record) bool {
	return !record.Spec.Equal(&d.record.Spec) || !reflect.DeepEqual(record.Service.Schedule, d.record.Service.Schedule)
}

func (d Definition) update(record *state.Record) Outcome {
	if !d.isNewTo(record) {
		return Unchanged
	}
	record.Take(d.record)
	record.Service.Schedule = d.record.Service.Schedule
	record.Service.Revision++
	// What stopped it was said of the old definition. One whose log was released stops again for that.
	if halt := record.Service.Halt; halt != nil && halt.State != state.Paused {
		record.Service.Halt = nil
	}
	return Updated
}
