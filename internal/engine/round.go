package engine

import (
	"context"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

// maxExcludedBytes bounds the keys that a round remembers. Past it, the round ends.
const maxExcludedBytes = 16 << 20

// round is the reading of owed spans under one snapshot. Its methods, but for
// work and close, belong to the pipeline's goroutine, and accept a nil round.
type round struct {
	snapshot change.Snapshot
	// stamp is the Updated of the round's rows. It is zero until the round's barrier completes.
	stamp change.Timestamp
	// detail is that of its rows, if the output keeps tables.
	detail *change.Detail
	// deadline, unless it is zero, is when it stops handing out spans.
	deadline time.Time
	// audience is those for whom it reads.
	audience change.Audience
	// keyless is nil unless it reads a keyless table.
	keyless *keylessRound

	// excluded has, for each topic being read, the keys that the stream has
	// delivered and the snapshot may not know of. Their scanned rows are left out.
	excluded      map[string]map[string]struct{}
	excludedBytes int

	// unmeasured and unread are the jobs that no worker has yet.
	unmeasured, unread []job
	running            int
	results            chan result
	// held is a result that waits for the stream to reach its position.
	held *result
	// abandoned is set if the round was closed while the output stalled.
	abandoned bool

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

// job is a part to measure, or a span to read.
type job struct {
	scan *Scan
	part *PartScan
	task change.Task
	// measure is set in the first case, and remeasure too if owed are spans of an earlier snapshot.
	measure, remeasure bool
	owed               []change.Span
}

// result is a batch of a job's rows or, if it has none, the job's end.
type result struct {
	job job

	batch    *change.Batch
	delivery change.Delivery
	position change.Position
	turn     turn

	spans []change.Span
	rest  *change.Span
	rows  int64
	took  spanTimes
	err   error
}

func newRound(ctx context.Context, snapshot change.Snapshot, owed Owed) *round {
	r := &round{snapshot: snapshot, excluded: map[string]map[string]struct{}{}, results: make(chan result, 8)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	for _, scan := range owed {
		r.excluded[scan.Topic] = nil
	}
	return r
}

func (r *round) awaitsStamp() bool { return r != nil && r.stamp.IsZero() }

func (r *round) reads(topic string) bool {
	if r == nil {
		return false
	}
	_, ok := r.excluded[topic]
	return ok
}

// misses reports whether the round's rows may be older than a streamed transaction.
func (r *round) misses(id change.TxnID) bool {
	return r != nil && (id == 0 || !r.snapshot.Sees(id))
}

// exclude leaves a key out of the round, and returns false if there are too many.
func (r *round) exclude(topic string, key []byte) bool {
	const entryOverhead = 48
	if !r.reads(topic) {
		return true
	}
	keys := r.excluded[topic]
	if keys == nil {
		keys = map[string]struct{}{}
		r.excluded[topic] = keys
	}
	if _, ok := keys[string(key)]; !ok {
		keys[string(key)] = struct{}{}
		r.excludedBytes += len(key) + entryOverhead
	}
	return r.excludedBytes <= maxExcludedBytes
}

// filter takes the excluded rows out of a batch, and reports whether there were any.
func (r *round) filter(topic string, batch *change.Batch) bool {
	keys := r.excluded[topic]
	if len(keys) == 0 {
		return false
	}
	all := batch.Rows
	batch.Rows = all[:0]
	for _, row := range all {
		if _, ok := keys[string(row.Key)]; !ok {
			batch.Rows = append(batch.Rows, row)
		}
	}
	return len(batch.Rows) < len(all)
}

// ready returns the channel of results, or nil if none can be taken now.
func (r *round) ready() <-chan result {
	if r == nil || r.held != nil {
		return nil
	}
	return r.results
}

// holds reports whether a held result can be taken at this position of the stream.
func (r *round) holds(position change.Position) bool {
	return r != nil && r.held != nil && r.held.position <= position
}

func (r *round) unhold() result {
	held := *r.held
	r.held = nil
	return held
}

// open reports whether the round has more to hand out.
func (r *round) open() bool {
	return r != nil && !r.stamp.IsZero() && len(r.unmeasured)+len(r.unread) > 0 &&
		(r.deadline.IsZero() || time.Now().Before(r.deadline))
}

func (r *round) over() bool {
	return r != nil && (r.abandoned || !r.stamp.IsZero() && r.running == 0 && !r.open())
}

func (r *round) enqueue(scan *Scan, part *PartScan, table *change.Table) {
	j := job{scan: scan, part: part, task: change.Task{Table: table, Part: part.ID}}
	if !part.Measured || part.stale {
		j.measure, j.remeasure, j.owed = true, part.stale, part.Spans
		r.unmeasured = append(r.unmeasured, j)
		return
	}
	for _, j.task.Span = range part.Spans {
		r.unread = append(r.unread, j)
	}
}

// next takes a job off the queue. Measuring comes first, so that the size of the scan is known early.
func (r *round) next(tuning Tuning) job {
	if len(r.unmeasured) > 0 {
		j := r.unmeasured[0]
		r.unmeasured = r.unmeasured[1:]
		return j
	}
	j := r.unread[0]
	j.task.Limit = j.scan.sizer.next(tuning)
	if head, tail, ok := r.snapshot.Split(j.task.Span, fairShare(j.task, tuning)); ok {
		j.part.replace(j.task.Span, head, tail)
		j.task.Span, r.unread[0].task.Span = head, tail
	} else {
		r.unread = r.unread[1:]
	}
	return j
}

// work does a job, in a goroutine of its own.
func (r *round) work(j job, out Output, pace *pacer, reclaim func()) {
	end, began := result{job: j}, time.Now()
	switch {
	case j.remeasure:
		end.spans, end.err = r.snapshot.Remeasure(r.ctx, j.task.Table, j.task.Part, j.owed)
	case j.measure:
		end.spans, end.err = r.snapshot.Measure(r.ctx, j.task.Table, j.task.Part)
	default:
		end.rest, end.err = r.snapshot.Read(r.ctx, j.task, func(batch *change.Batch, position change.Position) error {
			defer func(since time.Time) { end.took.emitting += time.Since(since) }(time.Now())
			end.rows += int64(len(batch.Rows))
			if err := pace.wait(r.ctx, len(batch.Rows)); err != nil {
				return err
			}
			r.stampRows(batch.Rows)
			delivery, err := out.Prepare(batch)
			if err != nil {
				return err
			}
			turn := turnOf(batch)
			defer turn.await(r.ctx, reclaim)
			return r.send(result{job: j, batch: batch, delivery: delivery, position: position, turn: turn})
		})
	}
	end.took.all = time.Since(began)
	_ = r.send(end) // It fails only if the round has ended.
}

func (r *round) stampRows(rows []change.Row) {
	for i := range rows {
		row := &rows[i]
		if row.Updated, row.For = r.stamp, r.audience; row.Detail == nil {
			row.Detail = r.detail
		} else if r.detail != nil {
			row.Detail.Position = r.detail.Position
		}
	}
}

func (r *round) send(res result) error {
	select {
	case r.results <- res:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// close drops whatever has not been taken. Those spans stay owed.
func (r *round) close() {
	r.closing.Do(func() {
		r.cancel()
		r.workers.Wait()
		r.snapshot.Close()
	})
}
