package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
)

// round is a snapshot beside a stream. It is only a position that each of its queries sees all up to.
type round struct {
	*Scanner
	visible change.Position
	pool    *pool
	// cuts has those that the server has found, by the bound before each.
	cuts sync.Map
}

// cut is a bound that has some rows between it and the one before.
type cut struct {
	to   string
	rows int64
}

// Round returns a snapshot that sees all before a position.
func (s *Scanner) Round(visible change.Position) change.Snapshot {
	return &round{Scanner: s, visible: visible, pool: s.spare.take(s.Server)}
}

func (r *round) Sees(id change.TxnID) bool { return server.Sees(r.visible)(id) }

func (r *round) Close() { r.spare.keep(r.pool) }

func (r *round) Measure(ctx context.Context, table *change.Table, part string) (spans []change.Span, _ error) {
	p, err := r.planFor(table, part)
	if err != nil {
		return nil, err
	}
	err = r.pool.use(ctx, func(conn *protocol.Conn) error {
		rows, err := r.estimate(ctx, conn, table.Topic)
		if err != nil || !p.isCounted() {
			spans = []change.Span{p.span(nil, nil, rows)}
			return err
		}
		ends, err := conn.QueryRow(ctx, fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s)%s", p.parts[0].ordered(), p.from))
		switch {
		case err != nil || ends[0] == "":
		case distance(ends[:1], ends[1:]) == nil:
			return change.ErrTableBusy
		default:
			spans = []change.Span{p.between(ends[0], ends[1], rows)}
		}
		return err
	})
	return spans, r.explain(err)
}

func (*round) Remeasure(context.Context, *change.Table, string, []change.Span) ([]change.Span, error) {
	return nil, errors.ErrUnsupported
}

func (r *round) Split(span change.Span, size int64) (head, tail change.Span, ok bool) {
	middle := cut{cutCounted(span, size), size}
	if asked, found := r.cuts.LoadAndDelete(span.From); found {
		middle, _ = asked.(cut)
	}
	head, tail = change.Span{From: span.From, To: middle.to, Size: middle.rows}, change.Span{From: middle.to, To: span.To, Size: max(span.Size-middle.rows, 1)}
	return head, tail, middle.to != "" && middle.to != span.To
}

func (r *round) Read(ctx context.Context, task change.Task, emit change.Emit) (*change.Span, error) {
	p, err := r.planFor(task.Table, task.Part)
	if err != nil {
		return nil, err
	}
	from, to, err := p.bounds(task.Span)
	if err != nil {
		return nil, err
	}
	// The size of a span is a guess, and a few rows more are not worth another task.
	if task.Span.Size <= task.Limit {
		task.Limit += task.Limit/4 + 1
	}
	at, read := from, int64(0)
	for read < task.Limit {
		page, err := r.readPage(ctx, p, at, to, task.Limit-read)
		for i := 0; i < len(page.batches) && err == nil; i++ {
			err = emit(page.batches[i], page.head)
		}
		if at, read = page.last, read+page.rows; err != nil || at == nil {
			return nil, r.explain(err)
		}
	}
	return p.restOf(task.Span, at, to, read), r.explain(r.lookAhead(ctx, p, at, to, task.Limit))
}

// lookAhead has the server find the next few cuts in a span, so that other workers can take those rows. That is for a key which
// is no integer, or whose integers lie too unevenly for arithmetic. Skipping rows costs the server a fraction of sending them.
func (r *round) lookAhead(ctx context.Context, p *plan, from, end bound, rows int64) error {
	const cuts, leastRows = 4, 4096
	if rows < leastRows || slices.ContainsFunc(p.parts, func(each part) bool { return each.Prefix > 0 }) {
		return nil
	}
	return r.pool.use(ctx, func(conn *protocol.Conn) (err error) {
		for i := 0; i < cuts && from != nil && err == nil; i++ {
			var to bound
			err = r.query(ctx, conn, &p.keys, fmt.Sprintf("%s%s LIMIT %d, 1", p.from, p.clauses(from, end), rows-1), func(cells [][]byte) error {
				to = p.boundOf(&p.keys, cells)
				span := p.span(from, to, rows)
				r.cuts.Store(span.From, cut{span.To, rows})
				return nil
			})
			from = to
		}
		return err
	})
}
