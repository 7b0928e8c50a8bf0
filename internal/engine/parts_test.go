package engine

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

func TestClockGrowsAndFollowsCommitTimes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var c wallClock
	for i := range int64(10_000) {
		before, committed := c.wall, 3*i+random.Int64N(40)-20
		wall := c.step(committed)
		if wall <= before || wall < committed || wall != committed && wall != before+1 {
			t.Fatalf("after %d, a commit at %d got %d", before, committed, wall)
		}
	}
	if before := c.wall; c.tick(time.Unix(0, 0)) != (change.Timestamp{Wall: before + 1}) {
		t.Error("a source's clock that runs back takes the feed's with it")
	}
}

func TestFloor(t *testing.T) {
	cp := Checkpoint{First: change.Timestamp{Wall: 5}}
	if cp.Floor() != cp.First {
		t.Errorf("before a resolved timestamp: %v", cp.Floor())
	}
	if cp.Resolved.Wall = 9; cp.Floor() != (change.Timestamp{Wall: 9, Logical: 1}) {
		t.Errorf("after one: %v", cp.Floor())
	}
}

func TestScanRequests(t *testing.T) {
	parts := []change.Part{{ID: "new"}}
	for kind, want := range map[requestKind]struct {
		parts   int
		started bool
	}{addRows: {2, true}, replaceRows: {1, false}, cancelScan: {}} {
		other := &Scan{Topic: "other"}
		owed := Owed{{Topic: topic, Replaces: true, Start: change.Timestamp{Wall: 1}, Parts: []*PartScan{{ID: "old"}}}, other}
		owed = owed.with([]scanRequest{{topic: topic, parts: parts, kind: kind}})
		scans := owed.byTopic()
		scan := scans[topic]
		switch {
		case scans["other"] != other || len(scans) != len(owed) || (scan == nil) != (kind == cancelScan):
			t.Errorf("kind %d leaves %v", kind, scans)
		case scan != nil && (len(scan.Parts) != want.parts || scan.started() != want.started || !scan.Replaces):
			t.Errorf("kind %d leaves %+v", kind, scan)
		}
	}
}

func TestReopenedExportMeasuresEveryPartAgain(t *testing.T) {
	done := change.Table{Topic: "done", Parts: []change.Part{{ID: "c"}}}
	owed := Owed{{Topic: "orders", Parts: []*PartScan{{ID: "b"}}}}.reopened([]change.Table{orders(), done})
	stale := map[string]bool{}
	for _, scan := range owed {
		for _, part := range scan.Parts {
			stale[part.ID] = part.stale
		}
	}
	if len(stale) != 3 || !stale["a"] || stale["b"] || !stale["c"] {
		t.Errorf("stale: %v", stale)
	}
}

func TestOwedSpansAreExactlyTheUnreadKeys(t *testing.T) {
	const size = 300
	for seed := range uint64(50) {
		random, part := rand.New(rand.NewPCG(seed, 0)), &PartScan{}
		scan, read := &Scan{Parts: []*PartScan{part}}, make([]bool, size)
		for scan.measured(part, []change.Span{keySpan(0, size)}); len(scan.Parts) > 0; {
			span := part.Spans[random.IntN(len(part.Spans))]
			from, to := bounds(span)
			cut := from + 1 + random.IntN(to-from)
			var rest *change.Span
			if cut < to {
				rest = new(keySpan(cut, to))
			}
			switch n := random.IntN(5); {
			case n == 0:
				part.join()
				if len(slices.CompactFunc(slices.Clone(part.Spans), func(a, b change.Span) bool { return a.From == b.To })) < len(part.Spans) {
					t.Fatalf("seed %d: neighbours are left in %v", seed, part.Spans)
				}
			case n < 4 && rest != nil:
				part.replace(span, keySpan(from, cut), *rest)
			default:
				scan.read(part, span, rest, int64(cut-from))
				copy(read[from:], slices.Repeat([]bool{true}, cut-from))
			}
			unowed := slices.Repeat([]bool{true}, size)
			for _, span := range part.Spans {
				from, to := bounds(span)
				clear(unowed[from:to])
			}
			if !slices.Equal(unowed, read) || scan.Done+scan.left() != size {
				t.Fatalf("seed %d: %d done, and %v owed", seed, scan.Done, part.Spans)
			}
		}
	}
}

func TestPacerKeepsToItsRateAndSavesNoneUp(t *testing.T) {
	const rate, mostRows = 1000, 100
	random, p := rand.New(rand.NewPCG(1, 0)), &pacer{}
	p.setRate(rate)
	for _, began := range []time.Time{time.Unix(0, 0), time.Unix(3600, 0)} {
		taken := 0
		for now := began; now.Sub(began) < 10*time.Second; {
			rows := 1 + random.IntN(mostRows)
			wait := p.take(rows, now)
			if now = now.Add(wait); wait == 0 {
				taken += rows
			}
		}
		if taken < 10*rate || taken > 10*rate+2*mostRows {
			t.Errorf("%d rows in ten seconds", taken)
		}
	}
	if p.setRate(0); p.take(1<<30, time.Time{})+p.take(1, time.Time{}) != 0 {
		t.Error("a wait with no limit")
	}
}

// lettersTogether groups the parts that are named by one letter.
type lettersTogether struct{}

func (lettersTogether) Group(parts []string) (string, []string) {
	members := slices.DeleteFunc(slices.Clone(parts), func(id string) bool { return len(id) > 1 })
	return strings.Join(members, "+"), members
}

func TestOnlyPartsWithNoProgressAreGrouped(t *testing.T) {
	spans := []change.Span{{From: "1", To: "2", Size: 1}}
	for name, c := range map[string]struct {
		parts []*PartScan
		want  []string
	}{
		"new":     {[]*PartScan{{ID: "a"}, {ID: "alone"}, {ID: "b"}, {ID: "c", Measured: true, Spans: spans}}, []string{"alone", "c", "a+b"}},
		"one":     {[]*PartScan{{ID: "a"}, {ID: "b", Measured: true, stale: true}}, []string{"a", "b"}},
		"done":    {[]*PartScan{{ID: "a", Measured: true, stale: true}, {ID: "b", Measured: true, stale: true}}, []string{"a+b"}},
		"resumed": {[]*PartScan{{ID: "a+b", Measured: true, stale: true, Spans: spans}, {ID: "a", Measured: true, stale: true}, {ID: "b", Measured: true, stale: true}}, []string{"a+b"}},
	} {
		scan := &Scan{Parts: c.parts}
		scan.group(lettersTogether{})
		var got []string
		for _, part := range scan.Parts {
			got = append(got, part.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the parts are %v, want %v", name, got, c.want)
		}
	}
}
