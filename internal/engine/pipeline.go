package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/clock"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// lastFlushGrace is how long the output may go on after the engine was told to stop.
const lastFlushGrace = 20 * time.Second

var errGraceOver = fmt.Errorf("the last flush did not finish in %v", lastFlushGrace)

// pipeline carries rows from one connection to the output, and keeps the
// checkpoint that describes them. It does nothing of its own accord: a [session]
// or an [export] says when, on one goroutine.
type pipeline struct {
	engine *Engine
	config *Config
	tuning Tuning
	conn   change.Conn
	// stopReading returns once nothing calls Next, and letGo once conn is closed.
	stopReading func()
	letGo       func(*round)

	// cp describes what has been delivered, whether or not it has been flushed.
	cp       *Checkpoint
	unstored checkpointParts
	// clock is ahead of cp.Wall while a transaction is half delivered.
	clock wallClock
	// The two timers are never reset by each other's checkpoints.
	highWaterTimer, spanTimer *time.Timer
	// While respite lasts and rows are waiting, their beats are left out.
	respite respite

	out Output
	// outCtx outlives the context of Run, so that stopping never cuts a flush short.
	outCtx   context.Context
	outState outputState
	// keeper is nil unless the output keeps tables, and until that has begun.
	keeper *keeper

	round *round
	pacer pacer
	// untouched has the scan of each part that one lists as untouched.
	untouched map[string]*Scan
	// writes has the [change.Table.Writes] of each keyless topic, from when the catalog was last accepted.
	writes map[string]string
	// catalogWait and scanWait are what keeps the catalog from being accepted, and a round from running.
	catalogWait, scanWait standingWait

	reporter reporter
	// cleanup is run last to first.
	cleanup []func()
}

// checkpointParts is a set of the halves of a checkpoint.
type checkpointParts uint8

const (
	streamPart checkpointParts = 1 << iota
	spansPart
)

func newPipeline(ctx context.Context, e *Engine, conn change.Conn, out Output, from *Checkpoint) *pipeline {
	p := &pipeline{engine: e, config: &e.config, conn: conn, out: out, cp: from, clock: wallClock{from.Wall}}
	p.stopReading, p.letGo = func() {}, p.newLetGo()
	p.tuning, _ = e.requests()
	p.pacer.setRate(p.tuning.ScanRate)
	p.highWaterTimer = p.newTimer()
	p.highWaterTimer.Reset(clock.UntilBeat(p.tuning.CheckpointInterval))
	p.spanTimer = p.newTimer()
	p.spanTimer.Reset(clock.UntilBeat(p.tuning.ScanCheckpointInterval))
	p.initWait(&p.catalogWait)
	p.initWait(&p.scanWait)

	outCtx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	grace := time.AfterFunc(lastFlushGrace, func() { cancel(errGraceOver) })
	grace.Stop()
	unwatch := context.AfterFunc(ctx, func() { grace.Reset(lastFlushGrace) })
	p.outCtx = outCtx
	p.cleanup = append(p.cleanup, func() { unwatch(); grace.Stop(); cancel(nil) })
	return p
}

// newTimer returns a timer that is not running, and that close will stop.
func (p *pipeline) newTimer() *time.Timer {
	timer := time.NewTimer(time.Hour)
	timer.Stop()
	p.cleanup = append(p.cleanup, func() { timer.Stop() })
	return timer
}

// initWait readies a wait that close will end.
func (p *pipeline) initWait(wait *standingWait) {
	wait.waits = p.config.Waits
	p.cleanup = append(p.cleanup, func() { wait.set("") })
}

func (p *pipeline) close() {
	p.closeRound()
	p.stopReading()
	for i := len(p.cleanup) - 1; i >= 0; i-- {
		p.cleanup[i]()
	}
}

// takePlace starts the feed at the head of the log. Nothing can be replayed from
// there, so this is the one tick that needs no barrier.
func (p *pipeline) takePlace(ctx context.Context) error {
	head, err := p.acceptFirstCatalog(ctx)
	if err != nil {
		return err
	}
	tick := p.tick(head.Time)
	if p.cp.First.IsZero() {
		p.cp.First = tick
	} else {
		// The coming sweeps must pass whatever was sent after the last checkpoint,
		// though a restored source's clock may be behind the one that stamped that.
		tick = p.tick(time.Now())
	}
	for _, scan := range p.cp.Owed.unstartedAdditions() {
		scan.start(tick)
	}
	p.cp.Place = new(p.conn.Start())
	return nil
}

// acceptFirstCatalog returns the head that was read just before. After a migration, a table may wait only for a later head.
func (p *pipeline) acceptFirstCatalog(ctx context.Context) (change.Head, error) {
	for tries := 3; ; tries-- {
		head, err := p.conn.Head(ctx)
		if err != nil {
			return head, err
		}
		switch r, err := p.acceptCatalog(ctx); {
		case err != nil || r.waiting == "":
			return head, err
		case tries == 1:
			return head, fault.Passing.Errorf("waiting for %s", r.waiting)
		}
	}
}

// tick returns a timestamp that must be stored before it is used.
func (p *pipeline) tick(now time.Time) change.Timestamp {
	tick := p.clock.tick(now)
	p.cp.Wall = tick.Wall
	return tick
}

// retune takes the engine's newest tuning, and returns its count of calls of Sync.
func (p *pipeline) retune() (asked uint64) {
	tuning, asked := p.engine.requests()
	if tuning.CheckpointInterval != p.tuning.CheckpointInterval {
		p.highWaterTimer.Reset(clock.UntilBeat(tuning.CheckpointInterval))
	}
	if tuning.ScanCheckpointInterval != p.tuning.ScanCheckpointInterval {
		p.spanTimer.Reset(clock.UntilBeat(tuning.ScanCheckpointInterval))
	}
	p.tuning = tuning
	p.pacer.setRate(tuning.ScanRate)
	return asked
}

// commitLast commits what was delivered before an error, and returns the error that matters more.
func (p *pipeline) commitLast(ctx context.Context, err error) error {
	p.closeRound()
	if commitErr := p.commit(); commitErr != nil && (ctx.Err() != nil || fault.KindOf(err) == fault.Passing || errors.Is(err, ErrHungUp)) {
		return commitErr
	}
	return err
}

// causeOf returns why ctx has ended, if it has, and else err.
func causeOf(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
