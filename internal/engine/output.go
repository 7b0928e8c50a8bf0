package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

// outputState is what the output's tables amount to.
type outputState int

const (
	// partial tables are in the middle of a transaction or a scan, or may be.
	partial outputState = iota
	// consistent tables are as the source had them at one moment, and the output knows it.
	consistent
	// resolved tables are consistent, and have not changed since the last resolved timestamp.
	resolved
	// failed is final. What the output holds may no longer match the checkpoint, which must not be stored.
	failed
)

// beginOutput readies the output for a checkpoint that has a place.
func (p *pipeline) beginOutput() error {
	p.cp.Exact, p.untouched = false, p.cp.Owed.untouched()
	if err := p.call(func(ctx context.Context) error { return p.out.Begin(ctx, p.cp) }); err != nil {
		return err
	}
	p.conn.Release(p.cp.Place.Position)
	p.report()
	if tables, ok := p.out.(change.TableKeeper); ok {
		p.keeper = newKeeper(tables, p.call)
	}
	if err := p.keeper.describe(p.cp.Accepted()); err != nil {
		return err
	}
	return p.keeper.tellScans(p.cp)
}

// write is the ordered point. The delivery may be nil if the batch is not yet prepared.
func (p *pipeline) write(batch *change.Batch, delivery change.Delivery) (err error) {
	if len(batch.Rows) > 0 && batch.Rows[0].For != change.Newcomers && batch.Rows[0].Updated.Compare(p.cp.Resolved) <= 0 {
		return fmt.Errorf("a bug in spanfeed: a message of %q at %v is not past the resolved timestamp %v",
			batch.Rows[0].Schema.Topic, batch.Rows[0].Updated, p.cp.Resolved)
	}
	if delivery == nil {
		if delivery, err = p.out.Prepare(batch); err != nil {
			return err
		}
	}
	if p.outState = partial; batch.Consistent {
		p.outState = consistent
	}
	if err := p.call(delivery); err != nil {
		return err
	}
	p.count(batch)
	batch.Recycle()
	return nil
}

// commit flushes the output and stores the checkpoint, and only then lets the source's log go.
func (p *pipeline) commit() error {
	defer p.respite.earn(time.Now())
	if err := p.call(func(ctx context.Context) error { return p.out.Commit(ctx, p.cp) }); err != nil {
		return err
	}
	p.unstored = 0
	p.conn.Release(p.cp.Place.Position)
	p.report()
	return nil
}

// resolve stores a tick as the resolved timestamp, and then announces it. No scan may be owed to the members.
func (p *pipeline) resolve(tick change.Timestamp) error {
	if p.outState == partial {
		if err := p.write(&change.Batch{Consistent: true}, nil); err != nil {
			return err
		}
	}
	p.cp.Resolved, p.cp.Exact, p.cp.foundEmpty = tick, p.config.UntilResolved, nil
	if err := p.commit(); err != nil {
		return err
	}
	if err := p.call(func(ctx context.Context) error { return p.out.Resolve(ctx, tick) }); err != nil {
		return err
	}
	p.outState = resolved
	p.engine.stallLimit.resolved()
	p.engine.keylessStallLimit.resolved()
	p.keeper.resolved()
	return nil
}

// call makes one call of the output.
func (p *pipeline) call(f func(context.Context) error) error {
	defer p.watchForStall()()
	err := f(p.outCtx)
	if err == nil {
		return nil
	}
	p.outState = failed
	if errors.Is(err, context.Canceled) && p.outCtx.Err() != nil {
		return context.Cause(p.outCtx)
	}
	return err
}
