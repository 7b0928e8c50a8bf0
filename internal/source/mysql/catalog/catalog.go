package catalog

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
	"github.com/spanfeed/spanfeed/internal/source/mysql/statement"
)

// Catalog is [change.Conn.Catalog].
func (t *Tracker) Catalog(ctx context.Context, tables []change.Table) (change.Catalog, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refresh(ctx); err != nil {
		return change.Catalog{}, err
	}
	t.accept(tables)
	t.prune()
	s := t.survey
	catalog := change.Catalog{Unselected: slices.Clone(s.unselected), Misses: slices.Clone(s.misses), Instance: t.config.Server.Identity + " " + t.config.Server.Schema}
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		if table := s.tables[name]; table.why == "" {
			catalog.Tables = append(catalog.Tables, t.judge(name, table))
		} else {
			catalog.LeftOut = append(catalog.LeftOut, table.leftOut(s.named[table.Name]))
		}
	}
	return catalog, t.findHidden(ctx, &catalog)
}

func (t *Table) leftOut(named bool) change.LeftOut {
	return change.LeftOut{Topic: t.Name, Why: t.why, Fix: t.fix, Named: named}
}

// accept notes the tables that the engine has accepted.
func (t *Tracker) accept(tables []change.Table) {
	now, same := make(map[string]*accepted, len(tables)), len(tables) == len(t.accepted)
	for i := range tables {
		name := t.config.Server.Fold(tables[i].Topic)
		if old := t.accepted[name]; old != nil && bytes.Equal(old.Print, tables[i].Print) && slices.Equal(old.Key, tables[i].Key) {
			now[name] = old
		} else {
			now[name], same = newAccepted(&tables[i]), false
		}
	}
	if !same {
		t.accepted, t.view = now, nil
	}
}

// prune keeps the history from growing with the tables that come and go.
func (t *Tracker) prune() {
	released := change.Position(t.released.Load())
	pruned := t.history.pruned(func(name string, past *Past) bool {
		if old := t.accepted[name]; old != nil {
			past.Renamings = past.renamedAfter(old.Altered)
			return true
		}
		return t.survey.tables[name] != nil || past.latest() > released
	})
	if pruned != t.history {
		t.history, t.view = pruned, nil
	}
}

func (t *Tracker) judge(name string, table *Table) change.Table {
	old, past, reached := t.accepted[name], t.history.of(name), change.Position(t.reached.Load())
	// The stream reads ahead of the checkpoint. So a replay meets statements that were judged already.
	if old != nil && t.resumed && old.latest() > reached {
		past.Marks = old.Marks
	}
	events := t.config.isEvents(table.Name)
	if events {
		past.Marks = past.ofEvents(old)
	}
	described, settled := table.described(past.Marks), reached == 0 || reached >= table.since
	// The survey may show the work of a second MODIFY, which has undone the one that the stream has met. Each alone would seem harmless.
	mayBeUndone := old != nil && past.Redefined > old.Redefined && reached != 0 && reached < t.survey.head
	if mayBeUndone || !settled && (old == nil || !old.isDefinedAs(table)) {
		described.Waiting = "the stream to reach the last change of the table " + table.Name
	}
	if old == nil || old.ID != described.ID {
		return described
	}
	if described.Verdict, described.Cause = old.judge(table, past.Marks); past.Altered > old.Altered {
		then, now := namesOf(old.Columns), namesOf(table.Columns)
		// Until the stream has caught up, a name that its statements do not explain may be any column's.
		formerly := past.formerly(old.Altered, then, now)
		if settled || slices.EqualFunc(then, now, func(was, is string) bool { return was == cmp.Or(formerly[is], is) }) {
			described.Formerly = formerly
		}
	}
	if t.streams && !events && !t.config.Server.IgnoreCascades && old.hasLostCause(table) {
		described.Verdict, described.Cause = change.Replaced, "a foreign key that could change its rows has gone or changed"
	}
	return described
}

// findHidden tells an accepted table that the user may no longer see from one that was dropped, whose rows would be swept.
func (t *Tracker) findHidden(ctx context.Context, catalog *change.Catalog) error {
	for _, name := range slices.Sorted(maps.Keys(t.accepted)) {
		topic := t.accepted[name].Topic
		if t.survey.tables[name] != nil || slices.Contains(t.survey.unselected, topic) {
			continue
		}
		_, err := t.config.Server.Query(ctx, "SHOW CREATE TABLE "+quote(statement.Name{Database: t.config.Server.Schema, Table: topic}))
		switch {
		case protocol.HasCode(err, protocol.TableDenied):
			missed := slices.IndexFunc(catalog.Misses, func(miss change.Miss) bool { return miss.Entry == topic })
			if missed >= 0 {
				catalog.Misses = slices.Delete(catalog.Misses, missed, missed+1)
			}
			catalog.LeftOut = append(catalog.LeftOut, t.config.denied(topic).leftOut(missed >= 0))
		case !protocol.HasCode(err, protocol.UnknownTable, protocol.UnknownDatabase) && err != nil:
			return err
		}
	}
	return nil
}
