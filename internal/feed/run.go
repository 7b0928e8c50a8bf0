package feed

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/state"
)

// Run runs the feed to its end. If ctx ends first, it flushes, stores a
// checkpoint and returns nil.
func (f *Feed) Run(ctx context.Context, store state.Store) (err error) {
	lease, err := f.acquire(ctx, store)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lease.Release()) }()
	stored, err := state.LoadRecord(ctx, store, f.spec.Name)
	if err != nil {
		return err
	}
	if f.isNew = stored == nil; !f.isNew {
		if stored.Service != nil {
			return fault.Usage.Errorf("the feed %q is one that servers run", f.spec.Name).
				Advise("\"spanfeed serve\" runs it. For a second feed, give another --name.")
		}
		if err := (Plan{Record: f.Record(), Sinks: f.sinks}).Redefine(stored, f.opts.Moved); err != nil {
			return err
		}
		f.Adopt(stored)
	}
	return f.RunLeased(ctx, store, lease)
}

// acquire takes the lease, and says so if that takes long, as in a bucket after a crash.
func (f *Feed) acquire(ctx context.Context, store state.Store) (state.Lease, error) {
	logCtx, stopLogging := context.WithCancel(ctx)
	var logging sync.WaitGroup
	logging.Go(func() { f.waits.Log(logCtx, f.log) })
	defer logging.Wait()
	defer stopLogging()
	defer f.waits.Begin("the lease of the process that last ran the feed to run out")()
	return store.Acquire(ctx, f.spec.Name)
}

// Adopt makes this the stored feed that a record describes. It comes before the feed runs.
func (f *Feed) Adopt(record *state.Record) {
	f.record.Store(record)
	f.recorded.Store(true)
}

// RunLeased is Run for a caller that holds the lease.
func (f *Feed) RunLeased(ctx context.Context, store state.Store, lease state.Lease) error {
	f.store, f.lease = store, lease
	if !f.served() {
		f.Apply(f.record.Load(), nil)
	}
	if last, _ := state.LoadReport(ctx, store, f.spec.Name); last != nil {
		f.recall(last)
	}
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	watchers.Go(func() { f.waits.Log(watchCtx, f.log) })
	watchers.Go(func() { f.watchStatus(watchCtx) })
	if f.mode() == change.Durable {
		watchers.Go(func() { f.watchRetention(watchCtx) })
		watchers.Go(func() { f.watchHarm(watchCtx) })
	}
	err := WithName(f.spec.Name, f.advise(f.runThroughLosses(ctx)))
	stopWatching()
	watchers.Wait()
	return f.finish(ctx, err)
}

// storeRecord stores the spec of this start. That of a served feed is in the store already.
func (f *Feed) storeRecord(ctx context.Context) error {
	if f.served() {
		return nil
	}
	mine := f.record.Load()
	err := state.Replace(ctx, f.store, f.spec.Name, func(record *state.Record) (*state.Record, error) {
		if record == nil {
			return mine, nil
		}
		record.Take(mine)
		return record, nil
	})
	if err == nil {
		f.recorded.Store(true)
	}
	return err
}

// finish stores how the run ended, and returns that.
func (f *Feed) finish(ctx context.Context, err error) error {
	stopped := ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	switch kind := fault.KindOf(err); {
	case stopped:
		err = nil
		f.setState(state.Paused, nil)
	case err == nil && f.spec.Export:
		f.setState(state.Succeeded, nil)
	case err == nil:
		f.setState(state.Paused, nil)
	case kind == fault.Decision || kind.LosesHistory():
		err = f.explainStop(err)
		f.setState(state.NeedsDecision, err)
	default:
		f.setState(state.Failed, err)
	}
	if (!f.begun.Load() || f.firstRefused) && !f.served() {
		if undone, undoErr := f.undoFirstStart(ctx); undone || undoErr != nil {
			return errors.Join(err, undoErr)
		}
	}
	f.storeReport(ctx, new(f.report()))
	return err
}

// refusesFirstRequest reports whether an error shows a mistake in a new feed's only sink. A
// webhook cannot be asked about its path and credentials before there is something to send.
func (f *Feed) refusesFirstRequest(err error) bool {
	return f.isNew && len(f.sinks) == 1 && f.Retries() == 0 && errors.Is(err, sink.ErrNothingAccepted)
}

// undoFirstStart removes a feed that never reached its sinks, so that a corrected command starts clean.
func (f *Feed) undoFirstStart(ctx context.Context) (undone bool, _ error) {
	if !f.recorded.Load() {
		return true, nil
	}
	p, err := state.LoadProgress(ctx, f.store, f.spec.Name)
	if err != nil {
		return false, nil //nolint:nilerr // The run has met that error too, and reports it.
	}
	// An export that is starting over has not begun either, but its sinks know it from the last time.
	if untouched := p.Run == 0 || f.isNew && p.Run == 1 && !p.Begun; !untouched && !f.firstRefused {
		return false, nil
	}
	if p.Claimed && f.mode() == change.Durable {
		if _, err := f.source.Drop(ctx, f.record.Load().Feed()); err != nil {
			return false, fault.Failed.Errorf("what the feed made in the source could not be removed: %w", err).
				Advise("Once the source can be reached:\n  spanfeed drop %s", fault.ShellWord(f.spec.Name))
		}
	}
	f.recorded.Store(false)
	return true, state.Erase(ctx, f.store, f.lease, f.spec.Name)
}
