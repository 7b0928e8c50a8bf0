package catalog

import (
	"testing"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
	"github.com/spanfeed/spanfeed/internal/source/mysql/statement"
)

// The survey was made after two statements, the second of which has undone the first.
func TestATableWaitsForAModifyThatTheSurveyIsAheadOf(t *testing.T) {
	const first, second = 10, 20
	table, tracker := &Table{Name: "t"}, NewTracker(Config{Server: &server.Server{}})
	tracker.survey = &survey{tables: map[string]*Table{"t": table}, head: second}
	tracker.accept([]change.Table{tracker.judge("t", table)})
	meet := func(at change.Position) change.Table {
		tracker.history = tracker.history.with("t", statement.Effect{Impact: statement.Redefined}, at)
		tracker.Reach(at)
		return tracker.judge("t", table)
	}
	if meet(first).Waiting == "" {
		t.Error("the first statement is accepted as harmless")
	}
	if now := meet(second); now.Waiting != "" || now.Verdict != change.Altered {
		t.Errorf("after both, the verdict is %v, and the table waits for %q", now.Verdict, now.Waiting)
	}
}
