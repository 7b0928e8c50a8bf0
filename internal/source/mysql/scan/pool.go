package scan

import (
	"context"
	"sync"
	"time"

	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
)

// pool has the connections of a round's workers. Where the server has no room for more, the workers take turns, at worst on the feed's own.
type pool struct {
	server *server.Server

	mu   sync.Mutex
	idle []*protocol.Conn
	// open counts the connections, idle or not. full is set once no more are to be made.
	open int
	full bool
	// busiest is the most that this round has used at a time.
	busiest int
	// freed is closed when one is given back, or lost.
	freed chan struct{}
}

func newPool(s *server.Server) *pool { return &pool{server: s, freed: make(chan struct{})} }

func (p *pool) use(ctx context.Context, use func(*protocol.Conn) error) error {
	conn, err := p.take(ctx)
	for conn != nil && conn.TimedOut(ctx) && !conn.Usable() {
		p.give(conn)
		conn, err = p.take(ctx)
	}
	switch {
	case err != nil:
		return err
	case conn == nil:
		return p.server.Use(ctx, use)
	}
	defer p.give(conn)
	return use(conn)
}

// take returns nil if there can be no connection.
func (p *pool) take(ctx context.Context) (conn *protocol.Conn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { p.busiest = max(p.busiest, p.open-len(p.idle)) }()
	for len(p.idle) == 0 {
		if !p.full {
			if conn, err = p.dial(ctx); conn != nil || err != nil {
				return conn, err
			}
		}
		if p.full = true; p.open == 0 {
			return nil, nil
		}
		freed := p.freed
		p.mu.Unlock()
		<-freed // Whoever has one gives it back when ctx ends.
		p.mu.Lock()
	}
	conn, p.idle = p.idle[0], p.idle[1:]
	return conn, nil
}

func (p *pool) dial(ctx context.Context) (*protocol.Conn, error) {
	if room, err := p.server.HasRoom(ctx); err != nil || !room {
		return nil, err
	}
	conn, err := p.server.Dial(ctx, protocol.Brief)
	if err == nil {
		p.open++
	} else if protocol.IsFull(err) {
		return nil, nil
	}
	return conn, err
}

func (p *pool) give(conn *protocol.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn.Usable() {
		p.idle = append(p.idle, conn)
	} else {
		conn.Close()
		p.open--
	}
	close(p.freed)
	p.freed = make(chan struct{})
}

func (p *pool) close() {
	for _, conn := range p.idle {
		conn.Close()
	}
}

// renew readies a pool for another round. It closes the connections that the last had no need of, as after --scan-workers was lowered.
func (p *pool) renew() {
	needed := min(p.busiest, len(p.idle))
	for _, conn := range p.idle[needed:] {
		conn.Close()
	}
	p.idle = p.idle[:needed]
	// The server may have room again.
	p.open, p.full, p.busiest = len(p.idle), false, 0
}

// longestIdle is how long the connections outlast a scan that has ended or stalls.
const longestIdle = 2 * time.Second

// sparePool holds a pool from one round to the next. Logging in to a distant server again would take most of a round.
type sparePool struct {
	mu   sync.Mutex
	pool *pool
	// closer closes pool, unless it is stopped first.
	closer *time.Timer
}

// take returns the last round's pool, or a new one.
func (s *sparePool) take(server *server.Server) *pool {
	if p := s.swap(nil); p != nil {
		p.renew()
		return p
	}
	return newPool(server)
}

// keep takes a pool that is not in use, or nil, and closes the one that it had.
func (s *sparePool) keep(p *pool) {
	if old := s.swap(p); old != nil {
		old.close()
	}
}

// swap returns the pool that it had, unless that has been closed.
func (s *sparePool) swap(p *pool) (old *pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pool != nil && s.closer.Stop() {
		old = s.pool
	}
	if s.pool = p; p != nil {
		s.closer = time.AfterFunc(longestIdle, p.close)
	}
	return old
}
