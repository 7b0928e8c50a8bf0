package engine

import (
	"context"
	"log/slog"
	"time"
)

// reviewCatalog compares the source's catalog with the accepted one, and changes nothing.
func (p *pipeline) reviewCatalog(ctx context.Context) (*review, error) {
	defer p.respite.earn(time.Now())
	catalog, err := p.conn.Catalog(ctx, p.cp.Accepted())
	if err != nil {
		return nil, err
	}
	return reviewCatalog(p.config, p.cp, catalog)
}

// acceptCatalog accepts the source's catalog, with whatever scans that owes, unless a table is waiting.
func (p *pipeline) acceptCatalog(ctx context.Context) (*review, error) {
	r, err := p.reviewCatalog(ctx)
	if err != nil {
		return nil, err
	}
	p.reportLeftOut(r.leftOut)
	if p.catalogWait.set(r.waiting); r.waiting != "" {
		return r, nil
	}
	for _, n := range r.notes {
		level := slog.LevelInfo
		if n.warning {
			level = slog.LevelWarn
		}
		p.config.Log.Log(ctx, level, n.text, "table", n.topic)
	}
	if r.changed {
		p.cp.Tables, p.cp.Shapes = r.tables, nil
		p.unstored |= streamPart
	}
	p.noteWrites(r.writes)
	if err := p.owe(r.requests); err != nil {
		return nil, err
	}
	return r, p.keeper.describe(p.cp.Accepted())
}

// owe changes which scans are owed. A round that is under way knows nothing of that, and ends.
func (p *pipeline) owe(requests []scanRequest) error {
	if len(requests) == 0 {
		return nil
	}
	if !p.round.outlasts(requests) {
		p.closeRound()
	}
	p.cp.Owed = p.cp.Owed.with(requests)
	p.cp.Joining.owe(requests)
	p.untouched = p.cp.Owed.untouched()
	p.unstored |= spansPart
	for _, request := range requests {
		for _, kept := range request.kept {
			p.cp.keep(request.topic, kept)
		}
		if request.kind != replaceRows {
			continue
		}
		if delete(p.cp.Kept, request.topic); len(request.lost) > 0 && p.config.PartitionRescan != nil {
			p.config.PartitionRescan(request.topic)
		}
	}
	return p.keeper.tellScans(p.cp)
}

// oweNow is owe for what shows between two checks of the catalog.
func (p *pipeline) oweNow(request scanRequest) error {
	// Whatever comes before a scan's start is answered by that scan, and is no news.
	if scan := p.cp.Owed.of(request.topic); request.summary() != "" && (scan == nil || scan.started()) {
		p.config.Log.Info(request.summary(), "table", request.topic)
	}
	return p.owe([]scanRequest{request})
}

// touch notes that a row of a part is about to be delivered.
func (p *pipeline) touch(part string) {
	delete(p.cp.foundEmpty, part)
	if len(p.untouched) == 0 {
		return
	}
	// A sweep at the scan's start will take any row that comes before that.
	if scan := p.untouched[part]; scan != nil && (!scan.Replaces || !scan.Start.IsZero()) {
		scan.touch(part)
		delete(p.untouched, part)
	}
}
