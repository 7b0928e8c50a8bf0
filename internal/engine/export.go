package engine

import (
	"context"
	"errors"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/clock"
)

// export reads the tables with no stream, under one snapshot if nothing gets in
// the way. No transaction is ever delivered, so it may tick without a barrier.
type export struct{ *pipeline }

func (x export) run(ctx context.Context) error {
	if x.cp.Place != nil {
		x.cp.Owed.touchAll()
	} else if err := x.takePlace(ctx); err != nil {
		return err
	}
	if err := x.beginOutput(); err != nil {
		return err
	}
	err := x.readAll(ctx)
	if err == nil || x.outState == failed {
		return err
	}
	return x.commitLast(ctx, causeOf(ctx, err))
}

func (x export) readAll(ctx context.Context) error {
	for len(x.cp.Owed) > 0 {
		if err := x.tryRound(ctx); err != nil {
			return err
		}
	}
	head, err := x.conn.Head(ctx)
	if err != nil {
		return err
	}
	if err := x.resolve(x.tick(head.Time)); err != nil {
		return err
	}
	x.reportCaughtUp(time.Now())
	return nil
}

// tryRound reads what is owed under a new snapshot. The catalog is checked only
// before that, since an export is of the tables as its snapshot has them.
func (x export) tryRound(ctx context.Context) error {
	r, err := x.acceptCatalog(ctx)
	if err != nil {
		return err
	}
	if r.waiting != "" {
		return clock.Sleep(ctx, retryPause)
	}
	if x.cp.Snapshots > 0 && len(x.cp.Owed) > 0 {
		x.cp.Owed = x.cp.Owed.reopened(x.cp.Accepted())
	}
	if err := x.startOwedScans(ctx); err != nil || len(x.cp.Owed) == 0 {
		return err
	}

	snapshot, err := x.conn.Snapshot(ctx)
	if err != nil {
		return err
	}
	x.round = newRound(ctx, snapshot, x.cp.Owed)
	defer x.closeRound()
	x.cp.Snapshots++
	head, err := x.conn.Head(ctx)
	if err != nil {
		return err
	}
	if err := x.startRound(x.tick(head.Time), head.Position); err != nil {
		return err
	}
	return x.readRound(ctx)
}

func (x export) startOwedScans(ctx context.Context) error {
	scans := x.cp.Owed.unstarted()
	if len(scans) == 0 {
		return nil
	}
	head, err := x.conn.Head(ctx)
	if err != nil {
		return err
	}
	return x.startScans(scans, x.tick(head.Time))
}

func (x export) readRound(ctx context.Context) (err error) {
	for err == nil && x.round != nil && !x.round.over() && !x.hungUp() {
		x.dispatch()
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case res := <-x.round.ready():
			err = x.take(ctx, res)
		case <-x.highWaterTimer.C:
			x.highWaterTimer.Reset(clock.UntilBeat(x.tuning.CheckpointInterval))
			err = x.beat(ctx, true)
		case <-x.spanTimer.C:
			x.spanTimer.Reset(clock.UntilBeat(x.tuning.ScanCheckpointInterval))
			err = x.beat(ctx, x.respite.skippedHead)
		case <-x.engine.wake:
			x.retune()
		}
	}
	return err
}

// take ends only the round for an error that another may not meet.
func (x export) take(ctx context.Context, res result) error {
	switch {
	case errors.Is(res.err, change.ErrTableBusy):
		x.waitForTable(res)
		return clock.Sleep(ctx, retryPause)
	case errors.Is(res.err, change.ErrSpansMoved):
		// The keys may be addresses, which have all changed.
		return x.oweNow(replacing(res.job.task.Table, "it was rewritten"))
	}
	return x.takeResult(res)
}

// beat stores the spans that are done. It has no use for the head, but reading that shows a source that has gone or was restored.
func (x export) beat(ctx context.Context, readsHead bool) error {
	if x.respite.lasts() {
		x.respite.skippedHead = readsHead
		return nil
	}
	if readsHead {
		began := time.Now()
		if _, err := x.conn.Head(ctx); err != nil {
			return err
		}
		x.respite.earn(began)
		x.respite.skippedHead = false
	}
	if x.unstored == 0 {
		return nil
	}
	return x.commit()
}
