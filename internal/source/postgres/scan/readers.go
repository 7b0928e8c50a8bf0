package scan

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/clock"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/pgclient"
)

const (
	// fewestReaders is one connection for the snapshot, and one for a worker.
	fewestReaders = 2
	// longestIdle is how long the connections outlast a scan that has ended or stalls.
	longestIdle = 2 * time.Second
	// longestRefusal allows for a backend that is just leaving, or a client that comes and goes.
	longestRefusal = 3 * time.Second
)

// readerPool keeps the connections of a scan from one span and round to the next.
// Where the server has few to spare, the workers take turns.
type readerPool struct {
	connect func(context.Context) (*pgclient.Wire, error)
	log     *slog.Logger
	warning sync.Once

	mu sync.Mutex
	// idle has the longest unused first, so that none is left to the server's timeout.
	idle []*pgclient.Wire
	// open counts the connections that are idle, taken or being made. No more are made once it is at limit.
	open, limit int
	// changed is closed and replaced when one is given back.
	changed chan struct{}
	closer  *time.Timer
}

func newReaderPool(connect func(context.Context) (*pgclient.Wire, error), log *slog.Logger) *readerPool {
	p := &readerPool{connect: connect, log: log, limit: fewestReaders, changed: make(chan struct{})}
	p.mu.Lock() // The timer's function reads closer.
	defer p.mu.Unlock()
	p.closer = time.AfterFunc(longestIdle, p.closeIdle)
	return p
}

// share leaves half of the connections that the scan could have to the application.
func (p *readerPool) share(free int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = max(fewestReaders, (free+p.open)/2)
}

// take returns a connection, and waits for another worker's if there can be no more.
func (p *readerPool) take(ctx context.Context) (*pgclient.Wire, error) {
	var (
		backoff   clock.Backoff
		refusedAt time.Time
	)
	for {
		w, err := p.reserve(ctx)
		if w != nil || err != nil {
			return w, err
		}
		if w, err = p.connect(ctx); err == nil {
			return w, nil
		}
		refused := pgclient.HasCode(err, pgclient.TooManyConnections)
		switch enough := p.unreserve(refused); {
		case !refused:
			return nil, err
		case enough:
			continue
		case refusedAt.IsZero():
			refusedAt = time.Now()
		case time.Since(refusedAt) > longestRefusal:
			return nil, fault.Passing.Errorf("a scan needs two more connections, one for its snapshot and one to read: %w", err).
				Advise("Raise max_connections, or the CONNECTION LIMIT of the role or the database.")
		}
		if err := clock.Sleep(ctx, backoff.Next()); err != nil {
			return nil, err
		}
	}
}

// reserve waits for an idle connection, or for room to make one, and then returns nil.
func (p *readerPool) reserve(ctx context.Context) (*pgclient.Wire, error) {
	p.mu.Lock()
	for len(p.idle) == 0 && p.open >= p.limit {
		changed, workers := p.changed, p.limit-1
		p.mu.Unlock()
		p.warning.Do(func() {
			p.log.Warn("scanning with fewer workers, since the server has few connections to spare", "workers", workers)
		})
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		p.mu.Lock()
	}
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		p.open++
		return nil, nil
	}
	w := p.idle[0]
	p.idle = p.idle[1:]
	return w, nil
}

// unreserve notes that a connection could not be made, and reports whether the others are enough.
func (p *readerPool) unreserve(refused bool) (enough bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open--; refused {
		p.limit = max(fewestReaders, p.open)
	}
	p.signal()
	return p.open >= fewestReaders
}

// give takes a connection back. One whose work did not end may be in any state, and is closed.
func (p *readerPool) give(w *pgclient.Wire, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if ended && p.open <= p.limit {
		p.idle = append(p.idle, w)
		p.closer.Reset(longestIdle)
	} else {
		w.Close()
		p.open--
	}
	p.signal()
}

func (p *readerPool) signal() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *readerPool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closer.Stop()
	for _, w := range p.idle {
		w.Close()
	}
	p.idle, p.open = nil, p.open-len(p.idle)
}
