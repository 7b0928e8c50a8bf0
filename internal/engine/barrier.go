package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/clock"
)

// roundLength is how long a round hands out spans, unless span checkpoints are
// rarer. It keeps snapshots young, and makes the flush that starts a round negligible.
const roundLength = 5 * time.Second

// barrier is a head of the log that the stream has yet to pass.
type barrier struct {
	head   change.Head
	raised time.Time
	// asked is the last call of Sync that came before it.
	asked uint64
	// starts are the scans whose cause came before it. Its tick is their Start.
	starts []*Scan
}

// barriers keeps track of a session's barriers, of which one is raised at a time.
type barriers struct {
	pending *barrier
	// wanted is set if the next should not wait for the checkpoint interval.
	wanted bool
	retry  *time.Timer
	// asked is the last call of Sync that one was raised for.
	asked uint64
}

func (b *barriers) want() { b.wanted = true }

// wantLater is for when a barrier has just been of no use.
func (b *barriers) wantLater() { b.retry.Reset(retryPause) }

func (b *barriers) due() bool { return b.wanted && b.pending == nil }

func (s *session) passedBarrier() bool {
	b := s.barriers.pending
	return b != nil && s.stop == change.Boundary && s.cp.Place.Position >= b.head.Position
}

func (s *session) raiseBarrier(ctx context.Context) error {
	if err := s.restartKeyless(); err != nil {
		return err
	}
	b := &barrier{raised: time.Now(), starts: s.cp.allOwed().unstarted()}
	_, b.asked = s.engine.requests()
	s.barriers.asked, s.barriers.wanted, s.respite.skippedHead = b.asked, false, false
	if s.state == following && s.round == nil && len(s.cp.allOwed()) > 0 && len(b.starts) == 0 {
		if err := s.prepareRound(ctx); err != nil {
			return err
		}
	}
	// The head is read after the snapshot, so that it is past all that the snapshot sees.
	head, err := s.readHead(ctx)
	if err != nil {
		return err
	}
	b.head, s.barriers.pending = head, b
	return nil
}

// prepareRound takes a snapshot that sees every delivered transaction. A commit
// that waits for a standby is streamed before it is visible, so this may take a
// few tries. The stream pauses meanwhile, or a busy one might never be caught up with.
func (s *session) prepareRound(ctx context.Context) error {
	const longestPause = 64 * time.Millisecond
	scans, keyless := s.nextRound()
	if len(scans) == 0 {
		return nil
	}
	for pause := time.Millisecond; ; pause *= 2 {
		snapshot, err := s.conn.Snapshot(ctx)
		if err != nil {
			return err
		}
		if s.cp.Unseen = slices.DeleteFunc(s.cp.Unseen, snapshot.Sees); len(s.cp.Unseen) == 0 {
			s.round = newRound(ctx, snapshot, scans)
			s.round.keyless, s.round.audience = keyless, s.cp.audienceOf(scans[0])
			return nil
		}
		snapshot.Close()
		if pause > longestPause {
			s.scanWait.set(notYetVisible(s.cp.Unseen[0]))
			return nil
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func notYetVisible(id change.TxnID) string {
	return fmt.Sprintf("transaction %d, which is committed but not yet visible, as while it waits for a standby", id)
}

func (s *session) readHead(ctx context.Context) (change.Head, error) {
	defer s.respite.earn(time.Now())
	head, err := s.conn.Head(ctx)
	if err == nil && head.Sees != nil {
		s.sees = head.Sees
		s.cp.Unseen = slices.DeleteFunc(s.cp.Unseen, head.Sees)
	}
	return head, err
}

// completeBarrier checks the catalog, ticks for whatever needs a timestamp, and plans the next barrier.
func (s *session) completeBarrier(ctx context.Context) error {
	b, was := s.barriers.pending, s.state
	if err := s.checkCatalog(ctx); err != nil {
		return err
	}
	if err := s.admitNewcomers(); err != nil {
		return err
	}
	if err := s.refreshKeyless(); err != nil {
		return err
	}
	s.barriers.pending = nil
	// A scan that only adds rows needs no later barrier, and starts before the stream brings any.
	starts := slices.Concat(b.starts, s.cp.allOwed().unstartedAdditions())
	if err := s.useBarrier(b, starts); err != nil {
		return err
	}
	switch {
	case s.complete() && s.outState == resolved && s.cp.Joining == nil:
		s.reportCaughtUp(b.raised)
		s.engine.answerUpTo(b.asked)
	case s.round != nil:
	case was != following || len(starts) > 0:
		s.barriers.want()
	default:
		s.barriers.wantLater()
	}
	return nil
}

// checkCatalog accepts the catalog at a barrier, which decides the session's state.
func (s *session) checkCatalog(ctx context.Context) error {
	r, err := s.acceptCatalog(ctx)
	if err != nil {
		return err
	}
	if s.state = following; r.waiting != "" {
		return nil
	}
	s.inspection.unexplained = false
	if r.changed {
		s.router.reset(s.cp.Accepted())
	}
	if len(r.requests) > 0 {
		// Chunks that are still on their way may lack the rows of a table that is new to
		// the source. A barrier brings them in, so that the round's snapshot must see them.
		s.state = catchingUp
		s.barriers.want()
	}
	return nil
}

// useBarrier gives the barrier's tick to whatever waits for one.
func (s *session) useBarrier(b *barrier, starts []*Scan) error {
	switch {
	case s.round.awaitsStamp():
		err := s.startRound(s.tick(b.head.Time), s.cp.Place.Position)
		if s.round.keyless == nil {
			s.round.deadline = time.Now().Add(max(roundLength, s.tuning.ScanCheckpointInterval))
		}
		return err
	case len(starts) > 0:
		return s.startScans(starts, s.tick(b.head.Time))
	case s.resolveDue():
		if err := s.resolve(s.tick(b.head.Time)); err != nil {
			return err
		}
		if s.resolvedAt, s.refreshed = time.Now(), false; s.config.UntilResolved {
			s.state = finished
		}
	case s.unstored != 0:
		return s.commit()
	}
	return nil
}

func (s *session) resolveDue() bool {
	// The one resolved timestamp of a run that has an end is for every sink.
	if !s.complete() || s.config.UntilResolved && s.cp.Joining != nil {
		return false
	}
	return s.outState != resolved || time.Since(s.resolvedAt) >= s.config.IdleResolve
}

// complete reports whether the members' tables lack nothing that the stream has passed.
func (s *session) complete() bool {
	return len(s.cp.Owed) == 0 && s.catalogWait.cause == "" && !s.inspection.unexplained
}
