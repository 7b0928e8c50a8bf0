package engine

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
)

var errKilled = errors.New("killed")

type message struct {
	op      change.Op
	key     int
	value   string
	updated change.Timestamp
}

// story is a feed from a [database] into memory, on a clock that moves only
// while all wait. It is its own output, and judges each delivery as it comes.
type story struct {
	*testing.T
	db     *database
	config Config
	tuning Tuning
	// wrap returns the connection that the engine gets.
	wrap func(*connection) change.Conn

	engine *Engine
	cancel context.CancelFunc
	ended  chan error

	mu     sync.Mutex
	killed bool
	// slow is how long each delivery takes, and slowCommit each checkpoint.
	slow, slowCommit time.Duration
	// sent[:flushed] is durable.
	sent     []message
	flushed  int
	document []byte
	tables   *Tables
	commits  []time.Time
	resolved []change.Timestamp
}

func tell(t *testing.T, size int, f func(*story)) {
	synctest.Test(t, func(t *testing.T) {
		s := &story{
			T: t, db: &database{size: size, changed: make(chan struct{})}, document: []byte("{}"),
			config: Config{Waits: &Waits{}, Log: slog.New(slog.DiscardHandler)},
			tuning: Tuning{ScanWorkers: 1, CheckpointInterval: time.Second, ScanCheckpointInterval: time.Second},
			wrap:   func(c *connection) change.Conn { return c },
		}
		f(s)
	})
}

func (s *story) start() {
	from, position := s.stored(), change.Position(len(s.db.now().log))
	if from.Place != nil {
		position = from.Place.Position
	}
	ctx, cancel := context.WithCancel(s.Context())
	engine, ended := New(s.config, s.tuning), make(chan error, 1)
	s.engine, s.cancel, s.ended, s.killed = engine, cancel, ended, false
	go func() { ended <- engine.Run(ctx, s.wrap(&connection{s.db, position, position}), s, from) }()
	synctest.Wait()
}

func (s *story) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *story) stop() {
	s.cancel()
	if err := <-s.ended; !errors.Is(err, context.Canceled) {
		s.Fatalf("the engine ended with %v", err)
	}
}

// kill ends the feed with no last checkpoint. What was not flushed is lost.
func (s *story) kill() {
	s.locked(func() { s.killed = true })
	s.cancel()
	if err := <-s.ended; !errors.Is(err, errKilled) {
		s.Fatalf("the engine ended with %v", err)
	}
	s.sent = s.sent[:s.flushed]
}

// catchUp waits until nothing is owed, and compares the feed with the table.
func (s *story) catchUp() {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 10*time.Minute)
	defer cancel()
	if err := s.engine.Sync(ctx); err != nil {
		s.Fatalf("the feed does not catch up: %v", err)
	}
	if got, want := fold(s.messages()), s.db.now().table(); !maps.Equal(got, want) {
		s.Fatalf("the feed folds to %v, and the table is %v", got, want)
	}
}

func (s *story) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *story) stored() *Checkpoint {
	var cp Checkpoint
	s.locked(func() {
		if err := json.Unmarshal(s.document, &cp); err != nil {
			s.Error(err)
		}
		cp.Tables = s.tables
	})
	return &cp
}

func (s *story) messages() (sent []message) {
	s.locked(func() { sent = slices.Clone(s.sent) })
	return sent
}

func (s *story) waitsFor() string {
	wait, _ := s.config.Waits.Longest()
	return wait.Cause
}

func (s *story) Begin(ctx context.Context, cp *Checkpoint) error { return s.Commit(ctx, cp) }

func (s *story) Prepare(batch *change.Batch) (change.Delivery, error) {
	var messages []message
	for _, row := range batch.Rows {
		key, _ := strconv.Atoi(string(row.Key))
		messages = append(messages, message{row.Op, key, string(row.After), row.Updated})
	}
	return func(context.Context) error {
		var slow time.Duration
		s.locked(func() { slow = s.slow })
		time.Sleep(slow)
		stored := s.stored()
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range messages {
			overtakes := func(old message) bool {
				return m.op != change.Sweep && old.op != change.Sweep && old.key == m.key && old.updated.Compare(m.updated) >= 0
			}
			if slices.ContainsFunc(s.sent, overtakes) && !slices.Contains(s.sent, m) {
				s.Errorf("%+v follows a version that is not older", m)
			}
			if m.op == change.Read && m.updated.Wall > stored.Wall {
				s.Errorf("%+v has a stamp that is not stored", m)
			}
			s.sent = append(s.sent, m)
		}
		return nil
	}, nil
}

func (s *story) Commit(ctx context.Context, cp *Checkpoint) (err error) {
	time.Sleep(s.slowCommit)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.killed {
		return errKilled
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.flushed, s.tables, s.commits = len(s.sent), cp.Tables, append(s.commits, time.Now())
	s.document, err = json.Marshal(cp)
	return err
}

func (s *story) Resolve(_ context.Context, at change.Timestamp) error {
	stored, then := s.stored(), s.db.now()
	then.log = then.log[:stored.Place.Position]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case stored.Resolved != at || len(stored.Owed) > 0 || s.flushed != len(s.sent):
		s.Errorf("resolved %v with %d of %d messages flushed, and %s stored", at, s.flushed, len(s.sent), s.document)
	case len(stored.Accepted()) == 0 || slices.ContainsFunc(then.log, func(txn logged) bool { return txn.hidden }):
	case !maps.Equal(fold(s.sent), then.table()):
		s.Errorf("at %v the feed folds to %v, and the table was %v", at, fold(s.sent), then.table())
	}
	s.resolved = append(s.resolved, at)
	return nil
}

func fold(messages []message) rows {
	messages = slices.Clone(messages)
	slices.SortStableFunc(messages, func(a, b message) int { return a.updated.Compare(b.updated) })
	table := rows{}
	for _, m := range messages {
		switch m.op {
		case change.Sweep:
			clear(table)
		case change.Delete:
			delete(table, m.key)
		default:
			table[m.key] = m.value
		}
	}
	return table
}

// keys returns the keys of the messages with one op, sorted, with their repeats.
func keys(messages []message, op change.Op) (found []int) {
	for _, m := range messages {
		if m.op == op {
			found = append(found, m.key)
		}
	}
	slices.Sort(found)
	return found
}
