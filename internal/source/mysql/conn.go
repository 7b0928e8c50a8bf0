package mysql

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/source/mysql/binlog"
	"github.com/spanfeed/spanfeed/internal/source/mysql/catalog"
	"github.com/spanfeed/spanfeed/internal/source/mysql/scan"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
	"github.com/spanfeed/spanfeed/internal/source/mysql/stream"
)

type conn struct {
	db      *server.Server
	tracker *catalog.Tracker
	scanner *scan.Scanner
	// stream is nil under ScanOnly.
	stream *stream.Stream
	start  change.Place
	// head is the last that was read, or the start.
	head atomic.Uint64
}

func (s source) Open(ctx context.Context, opts change.Options) (change.Conn, error) {
	db, err := server.Connect(ctx, s.address, opts.Waiting)
	if err != nil {
		return nil, err
	}
	c := &conn{db: db, tracker: newTracker(db, opts)}
	c.scanner = &scan.Scanner{Server: db, Tracker: c.tracker, Detailed: opts.Detailed}
	if err := c.open(ctx, opts); err != nil {
		_ = c.Close() // It never fails.
		return nil, err
	}
	return c, nil
}

// open takes its place before it reads the catalog, so that the stream has every statement that the catalog lacks.
func (c *conn) open(ctx context.Context, opts change.Options) error {
	if opts.Mode != change.ScanOnly {
		if err := c.startStream(ctx, opts); err != nil {
			return err
		}
	}
	tables, err := c.tracker.Catalog(ctx, opts.Accepted)
	if err != nil {
		return err
	}
	if !opts.Claimed || opts.Exact {
		for _, finding := range c.tracker.Findings() {
			opts.Log.Warn(finding.What, "fix", finding.Fix)
		}
	}
	return opts.Approve(ctx, tables)
}

func notReady(finding change.Finding) error {
	return fault.Usage.Errorf("the source is not ready: %s", finding.What).Advise("%s", finding.Fix)
}

func (c *conn) startStream(ctx context.Context, opts change.Options) error {
	obstacles, err := c.db.Obstacles(ctx)
	if err != nil {
		return err
	} else if len(obstacles) > 0 {
		return notReady(obstacles[0])
	}
	from, err := c.takePlace(ctx, opts)
	if err != nil {
		return err
	}
	c.stream, err = stream.Open(ctx, stream.Config{Server: c.db, Tracker: c.tracker, Before: opts.Before, Detailed: opts.Detailed}, from)
	if mayNotReplicate(err) {
		return notReady(c.db.MayNotReplicate())
	} else if err != nil {
		return err
	}
	if c.start = c.stream.Place(); opts.Resume != nil {
		c.start = *opts.Resume
	} else if err := c.stream.AwaitEarlier(ctx); err != nil {
		return err
	}
	c.head.Store(uint64(c.start.Position))
	return nil
}

// takePlace starts a new stream where all before is visible. A commit that was not would be neither in the stream nor in the scan.
func (c *conn) takePlace(ctx context.Context, opts change.Options) (from stream.Proof, err error) {
	if opts.Resume != nil {
		if from, err = stream.ParseProof(*opts.Resume, c.db.UUID); err == nil {
			c.tracker.Resume(from.Position, from.History, opts.Accepted)
		}
		return from, err
	}
	c.tracker.Start()
	for err == nil && (from.Position == 0 || !binlog.Resumable(from.Position)) {
		from.Spot, err = c.db.AwaitVisible(ctx, from.Position+1)
	}
	return from, err
}

func (c *conn) Start() change.Place { return c.start }

// LogExpiry implements [change.Expirer].
func (c *conn) LogExpiry() time.Duration { return c.db.Expiry }

func (c *conn) Next(ctx context.Context) (change.Chunk, error) { return c.stream.Next(ctx) }

func (c *conn) Head(ctx context.Context) (change.Head, error) {
	now, err := c.db.Now(ctx)
	if err != nil || c.stream == nil {
		return change.Head{Time: now}, err
	}
	last := change.Position(c.head.Load())
	head, visible, err := c.db.Probe(ctx)
	if err != nil {
		return change.Head{}, err
	} else if head.Position < last {
		return change.Head{}, fault.HistoryChanged.Errorf("the binlog has gone back to %s: it was reset", head)
	}
	c.head.Store(uint64(head.Position))
	c.stream.Expect(head.Position)
	return change.Head{Position: head.Position, Time: now, Sees: server.Sees(visible.Position)}, nil
}

func (c *conn) Catalog(ctx context.Context, accepted []change.Table) (change.Catalog, error) {
	if c.stream != nil {
		if silent, err := c.db.IsSilentReplica(ctx); err != nil {
			return change.Catalog{}, err
		} else if silent {
			return change.Catalog{}, fault.HistoryChanged.Errorf("the server has become a replica that does not log what it applies").
				Advise("Restart it with log_slave_updates=ON, or follow its source instead.")
		}
	}
	return c.tracker.Catalog(ctx, accepted)
}

func (c *conn) Snapshot(ctx context.Context) (change.Snapshot, error) {
	if err := c.db.LoadCollations(ctx); err != nil {
		return nil, err
	} else if c.stream == nil {
		return c.scanner.Export(ctx)
	}
	visible, err := c.db.TryVisible(ctx)
	if err != nil {
		return nil, err
	}
	return c.scanner.Round(visible.Position), nil
}

func (c *conn) Release(position change.Position) { c.tracker.Release(position) }

func (c *conn) Close() error {
	c.scanner.Close()
	if c.stream != nil {
		c.stream.Close()
	}
	c.db.Close()
	return nil
}
