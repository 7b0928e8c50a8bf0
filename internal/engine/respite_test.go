package engine

import (
	"context"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

// distant takes a whole checkpoint interval to read its catalog.
type distant struct {
	*connection
	catalogs *[]time.Time
}

func (d distant) Catalog(ctx context.Context, accepted []change.Table) (change.Catalog, error) {
	time.Sleep(time.Second)
	*d.catalogs = append(*d.catalogs, time.Now())
	return d.connection.Catalog(ctx, accepted)
}

func TestRowsGetTheirShareOfTheTime(t *testing.T) {
	const rows, transactions, slow = 5000, 2000, 1100 * time.Millisecond
	const scanAlone = rows / spanRows * spanTime
	slowSink := func(s *story) { s.slowCommit, s.tuning.ScanCheckpointInterval = slow, 100*time.Millisecond }
	slowSource := func(s *story) {
		s.wrap = func(c *connection) change.Conn { return distant{c, new([]time.Time)} }
	}
	for name, slowDown := range map[string]func(*story){"a slow sink": slowSink, "a slow source": slowSource} {
		t.Run("a scan beside "+name, func(t *testing.T) {
			tell(t, rows, func(s *story) {
				slowDown(s)
				began := time.Now()
				s.start()
				s.catchUp()
				if took := time.Since(began); took > 4*scanAlone {
					s.Errorf("it took %v, and takes %v alone", took, scanAlone)
				}
				s.stop()
			})
		})
	}
	t.Run("a backlog beside a slow sink", func(t *testing.T) {
		tell(t, 1, func(s *story) {
			s.start()
			s.catchUp()
			s.stop()
			for key := range transactions {
				s.db.write(key, "new")
			}
			s.slow, s.slowCommit = 10*time.Millisecond, slow
			began := time.Now()
			s.start()
			s.catchUp()
			if took, alone := time.Since(began), transactions*s.slow; took > 3*alone {
				s.Errorf("it took %v, and takes %v alone", took, alone)
			}
			s.stop()
		})
	})
}

func TestSlowSpanCheckpointsLeaveRoomForTheCatalog(t *testing.T) {
	tell(t, 20_000, func(s *story) {
		var catalogs []time.Time
		s.wrap = func(c *connection) change.Conn { return distant{c, &catalogs} }
		s.slowCommit, s.tuning.ScanCheckpointInterval = 700*time.Millisecond, 100*time.Millisecond
		s.start()
		s.pass(time.Minute)
		s.stop()
		// The ends of rounds alone would make it 11.
		if len(catalogs) < 15 {
			s.Errorf("the catalog was read %d times in a minute", len(catalogs))
		}
	})
}

// watched counts the readings of its head.
type watched struct {
	*connection
	heads *int
}

func (w watched) Head(ctx context.Context) (change.Head, error) {
	*w.heads++
	return w.connection.Head(ctx)
}

func TestSlowSpanCheckpointsLeaveAnExportRoomToLookAtItsSource(t *testing.T) {
	tell(t, 10_000, func(s *story) {
		heads := 0
		s.wrap = func(c *connection) change.Conn { return watched{c, &heads} }
		s.config.ScanOnly, s.slowCommit, s.tuning.ScanCheckpointInterval = true, 700*time.Millisecond, 100*time.Millisecond
		s.start()
		s.pass(30 * time.Second)
		s.stop()
		if heads < 10 {
			s.Errorf("the head was read %d times in half a minute", heads)
		}
	})
}
