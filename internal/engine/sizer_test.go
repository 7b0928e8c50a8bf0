package engine

import (
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

// One sizer meets each source in turn, as a scan does whose rows or whose network change.
func TestSizerSettlesOnTheSpanDuration(t *testing.T) {
	tuning := Tuning{ScanWorkers: 2, ScanCheckpointInterval: 2 * time.Second}
	var z sizer
	for _, c := range []struct {
		roundTrips, perRow time.Duration
		least, most        int64
	}{
		{0, 10 * time.Microsecond, 25_000, 25_000},
		{0, time.Nanosecond, mostSpanRows, mostSpanRows},
		{0, time.Millisecond, 250, 252},
		{0, time.Minute, 1, 2},
		{time.Second, 10 * time.Microsecond, 25_000, 25_004},
		{3 * time.Second, 10 * time.Microsecond, 25_000, 25_004},
		{260 * time.Millisecond, time.Millisecond, 250, 252},
		{0, 10 * time.Microsecond, 25_000, 50_000},
	} {
		for range 40 {
			size, before := z.next(tuning), z.rows
			z.observe(change.Task{Span: change.Span{Size: size}, Limit: size}, false, spanTimes{all: c.roundTrips + time.Duration(size)*c.perRow}, tuning)
			if z.rows > 4*before {
				t.Errorf("a leap from %d to %d rows", before, z.rows)
			}
		}
		if z.rows < c.least || z.rows > c.most {
			t.Errorf("at %v a span and %v a row: %d rows, want %d to %d", c.roundTrips, c.perRow, z.rows, c.least, c.most)
		}
	}
}

func TestAWaitForTheSinkIsNoOverhead(t *testing.T) {
	tuning := Tuning{ScanWorkers: 2, ScanCheckpointInterval: 2 * time.Second}
	var z sizer
	for range 20 {
		size := z.next(tuning)
		z.observe(change.Task{Span: change.Span{Size: size}, Limit: size}, false, spanTimes{all: time.Second + time.Millisecond, emitting: time.Second}, tuning)
	}
	if z.rows != 1 {
		t.Errorf("spans have %d rows, which keeps a round's snapshot for as long as the sink takes for them", z.rows)
	}
}

func TestSizerIgnoresARemainderAndKeepsToTheRate(t *testing.T) {
	tuning := Tuning{ScanWorkers: 2, ScanCheckpointInterval: 2 * time.Second}
	z := sizer{rows: 1000}
	if z.observe(change.Task{Span: change.Span{Size: 3}}, false, spanTimes{all: 10 * time.Millisecond}, tuning); z.rows != 1000 {
		t.Errorf("a short remainder made it %d rows", z.rows)
	}
	for rate, want := range map[int64]int64{1: 1, 800: 100, 1 << 40: 1000} {
		if tuning.ScanRate = rate; z.next(tuning) != want {
			t.Errorf("at %d rows a second: %d rows, want %d", rate, z.next(tuning), want)
		}
	}
}

func TestSpansGrowThoughTheSourceRoundsThemDown(t *testing.T) {
	const rowsPerBlock = 57
	var z sizer
	tuning := Tuning{ScanWorkers: 2, ScanCheckpointInterval: time.Second}
	for range 10 {
		limit := z.next(tuning)
		size := limit / rowsPerBlock * rowsPerBlock
		z.observe(change.Task{Span: change.Span{Size: size}, Limit: limit}, false, spanTimes{all: time.Duration(size) * time.Microsecond}, tuning)
	}
	if got := z.next(tuning); got != mostSpanRows {
		t.Errorf("after ten quick spans, the next has %d rows", got)
	}
}
