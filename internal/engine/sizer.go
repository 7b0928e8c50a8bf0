package engine

import (
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

const (
	// firstSpanRows is small enough for rows of a megabyte.
	firstSpanRows = 256
	// mostSpanRows bounds the surprise when full blocks follow a long run of empty ones.
	mostSpanRows = 200_000
	// longestSpan bounds how long a migration waits for a worker's lock, and a round for its last span.
	longestSpan = 250 * time.Millisecond
)

// sizer learns how many of a table's rows make a span of the right duration.
type sizer struct {
	rows int64
	// overhead is what a span takes however small it is, as for the round trips to a distant source. It does
	// not count towards a span's duration, or spans would shrink to a row and still be too slow.
	overhead time.Duration
	// probes is set if the next span is to have one row, whose time is the overhead.
	probes bool
}

func spanDuration(tuning Tuning) time.Duration {
	return min(longestSpan, tuning.ScanCheckpointInterval/2)
}

// next returns the size of the next span.
func (z *sizer) next(tuning Tuning) int64 {
	if z.rows == 0 {
		z.rows = firstSpanRows
	}
	if z.probes {
		z.probes = false
		return 1
	}
	if tuning.ScanRate == 0 {
		return z.rows
	}
	allowed := float64(tuning.ScanRate) * spanDuration(tuning).Seconds() / float64(tuning.ScanWorkers)
	return max(1, int64(min(float64(z.rows), allowed)))
}

// spanTimes has how long a span took, and how much of that went into handing its rows on.
type spanTimes struct{ all, emitting time.Duration }

// observe takes the times of a span. Growth is gradual, since rows differ.
func (z *sizer) observe(task change.Task, stoppedShort bool, took spanTimes, tuning Tuning) {
	size, aim, growth := task.Span.Size, spanDuration(tuning), int64(4)
	if stoppedShort {
		size = task.Limit
	}
	inSource := took.all - took.emitting
	if task.Limit == 1 {
		// One row tells the overhead, and nothing of what more would take.
		if z.overhead, growth = inSource, 2; z.rows > 1 {
			return
		}
	}
	// A small span that is slow may have large rows, or more overhead than is known. One that is very quick has less.
	if size <= firstSpanRows && inSource-z.overhead > aim/2 || inSource < z.overhead/4 {
		z.probes = true
	}
	z.overhead = min(z.overhead, inSource)
	work := took.all - z.overhead
	// A source may round a span down to its blocks. Less than half is a remainder, which says little.
	if size < z.rows/2 && work < aim {
		return
	}
	fitting := float64(size) * float64(aim) / float64(max(work, time.Microsecond))
	z.rows = max(1, int64(min(fitting, float64(growth*z.rows), mostSpanRows)))
}

// fairShare shrinks the last spans of a part, so that the workers finish together.
func fairShare(task change.Task, tuning Tuning) int64 {
	const leastShare = 8192
	return min(task.Limit, max(leastShare, task.Span.Size/int64(2*tuning.ScanWorkers)))
}
