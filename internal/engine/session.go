package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/clock"
)

// state is how far a session's stream has come.
//
//	            barrier                 barrier
//	replaying ───────────► catchingUp ───────────► following ──► finished
//	                            ▲                      │
//	                            └──────────────────────┘
//	                              the catalog owes a scan
//
// A session begins in replaying after a crash, in catchingUp after an orderly
// stop, and in following if it takes a new place. One barrier may take it from
// replaying all the way to following.
type state int

const (
	// replaying may be delivering what an earlier connection has sent already. So a
	// checkpoint that ends it is not Exact.
	replaying state = iota
	// catchingUp takes no snapshot. One would grow old behind the backlog, or miss
	// a transaction that was decoded before the source knew of a new table.
	catchingUp
	// following reads whatever is owed, in rounds, and resolves when nothing is.
	following
	// finished has sent the one resolved timestamp that was asked for.
	finished
)

// session follows a connection's stream, and fits scans and ticks into it.
type session struct {
	*pipeline
	state state

	chunks <-chan arrival
	// stop is where in the log the rows that were delivered last end.
	stop   change.Stop
	router router
	// sees is the newest knowledge of what is visible.
	sees       func(change.TxnID) bool
	inspection inspection
	// streamWait stands while a barrier is overdue and the stream brings nothing.
	streamWait standingWait

	barriers barriers
	// putOff is set while a checkpoint that is due waits for the end of a transaction.
	putOff     bool
	resolvedAt time.Time
	// refreshed is set if keyless scans have fallen due since the last resolved timestamp.
	refreshed bool
	// setbacks are by topic.
	setbacks map[string]setbacks
}

// arrival is what one call of Next returned.
type arrival struct {
	chunk change.Chunk
	turn  turn
	err   error
}

func newSession(p *pipeline) *session {
	s := &session{
		pipeline:   p,
		barriers:   barriers{wanted: true, retry: p.newTimer()},
		inspection: inspection{due: p.newTimer()},
		setbacks:   map[string]setbacks{},
	}
	p.initWait(&s.streamWait)
	p.initWait(&s.inspection.wait)
	return s
}

func (s *session) run(ctx context.Context) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	err := s.loop(ctx)
	if err == nil || s.outState == failed {
		return err
	}
	if err = causeOf(ctx, err); !s.mayCommit() {
		return err
	}
	s.cp.Exact = s.state != replaying && s.clock.wall == s.cp.Wall
	return s.commitLast(ctx, err)
}

// begin gives a feed that has no place one, readies the output, and starts reading the log.
func (s *session) begin(ctx context.Context) error {
	s.cp.foundEmpty = nil
	switch {
	case s.cp.Place == nil:
		if err := s.takePlace(ctx); err != nil {
			return err
		}
		s.state = following
	case s.cp.Exact:
		s.state = catchingUp
	default:
		s.state = replaying
		s.cp.Owed.touchAll()
	}
	s.router.reset(s.cp.Accepted())
	if err := s.restartKeyless(); err != nil {
		return err
	}
	if err := s.beginOutput(); err != nil {
		return err
	}
	if !s.hungUp() {
		s.startReading(ctx)
	}
	return nil
}

func (s *session) startReading(ctx context.Context) {
	chunks := make(chan arrival, 2)
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx.Err() == nil {
			chunk, err := s.conn.Next(ctx)
			turn := turnOf(chunk.Batch)
			select {
			case chunks <- arrival{chunk, turn, err}:
				turn.await(ctx, s.config.Reclaim)
			case <-ctx.Done():
			}
			if err != nil {
				return
			}
		}
	})
	s.chunks = chunks
	s.stopReading = func() { cancel(); reading.Wait() }
}

func (s *session) loop(ctx context.Context) error {
	for {
		err := s.advance(ctx)
		if err != nil || s.state == finished {
			return err
		}
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case next := <-s.arrivals():
			err = s.receive(ctx, next)
		case <-s.inspection.due.C:
			err = s.inspect(ctx)
		case res := <-s.round.ready():
			err = s.take(res)
		case <-s.highWaterTimer.C:
			err = s.highWaterDue(ctx)
		case <-s.spanTimer.C:
			err = s.spansDue(ctx)
		case <-s.barriers.retry.C:
			s.barriers.want()
		case <-s.engine.wake:
			if s.retune() > s.barriers.asked {
				s.barriers.want()
			}
		}
		if err != nil {
			return err
		}
	}
}

// advance does whatever waits for no event.
func (s *session) advance(ctx context.Context) (err error) {
	for err == nil && s.state != finished {
		switch {
		case s.hungUp():
			err = ErrHungUp
		case s.barriers.due():
			err = s.raiseBarrier(ctx)
		case s.passedBarrier():
			err = s.completeBarrier(ctx)
		case s.round.holds(s.cp.Place.Position):
			err = s.take(s.round.unhold())
		case s.round.over():
			s.endRound()
		default:
			s.dispatch()
			return nil
		}
	}
	return err
}

// take holds back rows that are newer than the stream, and ends only the round
// for an error that another may not meet.
func (s *session) take(res result) error {
	switch {
	case res.position > s.cp.Place.Position:
		s.round.held = &res
	case errors.Is(res.err, change.ErrTableBusy):
		s.waitForTable(res)
		s.barriers.wantLater()
	case errors.Is(res.err, change.ErrSpansMoved) && res.job.scan.Keyless:
		return s.scanAgain(replacing(res.job.task.Table, "it was rewritten"))
	case errors.Is(res.err, change.ErrSpansMoved):
		s.endRound()
		s.config.Log.Info("the table was rewritten during its scan; reading it again", "table", res.job.scan.Topic)
		res.job.part.Measured, res.job.part.Spans = false, nil
		res.job.scan.Restarts, res.job.scan.Cause = res.job.scan.Restarts+1, "the table was rewritten"
		s.unstored |= spansPart
	default:
		return s.takeResult(res)
	}
	return nil
}

// endRound is followed by a barrier, for the next round or for a resolved timestamp.
func (s *session) endRound() {
	s.closeRound()
	s.barriers.want()
}

// highWaterDue raises a barrier, whose completion stores a checkpoint. If the
// last one is still ahead, the stream is in a backlog, and its progress is stored as it is.
func (s *session) highWaterDue(ctx context.Context) error {
	s.highWaterTimer.Reset(clock.UntilBeat(s.tuning.CheckpointInterval))
	switch {
	case s.respite.lasts() && (s.round != nil || s.barriers.pending != nil):
		// While a barrier is pending, this beat would not have raised one.
		s.respite.skippedHead = s.barriers.pending == nil
	case s.barriers.pending == nil:
		s.barriers.want()
	case s.unstored&streamPart != 0:
		return s.checkpoint(ctx)
	case s.inspection.held == nil:
		s.streamWait.set("the source to send the rest of its log")
	}
	return nil
}

func (s *session) spansDue(ctx context.Context) error {
	s.spanTimer.Reset(clock.UntilBeat(s.tuning.ScanCheckpointInterval))
	switch {
	case s.respite.lasts() && s.round != nil:
		// This beat is left out.
	case s.respite.skippedHead:
		s.barriers.want()
	case s.unstored&spansPart != 0:
		return s.checkpoint(ctx)
	}
	return nil
}

// checkpoint commits between barriers, having first shortened a long list of unseen transactions.
func (s *session) checkpoint(ctx context.Context) error {
	const fewUnseen = 64
	if s.putOff = !s.mayCommit(); s.putOff {
		return nil
	}
	if len(s.cp.Unseen) > fewUnseen {
		if _, err := s.readHead(ctx); err != nil {
			return err
		}
	}
	return s.commit()
}

// mayCommit is false while an output that keeps tables has half of a transaction.
func (s *session) mayCommit() bool { return s.keeper == nil || s.stop == change.Boundary }
