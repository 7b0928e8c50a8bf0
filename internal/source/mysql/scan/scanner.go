// Package scan reads tables in ranges of their keys.
//
// Beside a stream, no transaction is ever open. Each page of a span is one short SELECT, which is
// read into memory before any of it goes on. So a slow sink holds no lock, and a migration waits for one page at most.
// An export reads one snapshot on one connection, a table at a time.
package scan

import (
	"context"
	"strconv"
	"sync"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/source/mysql/catalog"
	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
)

// Scanner makes the snapshots of one connection.
type Scanner struct {
	Server  *server.Server
	Tracker *catalog.Tracker
	// Detailed is as in [change.Options].
	Detailed bool

	spare sparePool

	mu sync.Mutex
	// pageRows has, by topic, how many rows make a page.
	pageRows map[string]int64
}

// Close hangs up. No snapshot may be open.
func (s *Scanner) Close() { s.spare.keep(nil) }

// estimate returns the server's guess at the number of a table's rows.
func (s *Scanner) estimate(ctx context.Context, conn *protocol.Conn, topic string) (count int64, _ error) {
	rows, err := conn.Query(ctx, "SELECT table_name, table_rows FROM information_schema.tables WHERE table_schema = "+
		protocol.QuoteText(s.Server.Schema)+" AND table_name = "+protocol.QuoteText(topic))
	for _, row := range rows {
		if row[0] == topic {
			count, _ = strconv.ParseInt(row[1], 10, 64)
		}
	}
	return count, err
}

// restOf returns what is left of a span after some rows, the last of which is at a bound.
func (p *plan) restOf(span change.Span, at, to bound, read int64) *change.Span {
	if rest := p.span(at, to, max(span.Size-read, read)); rest.From != rest.To {
		return &rest
	}
	return nil
}
