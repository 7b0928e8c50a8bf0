package shape

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// rules are those in force, by topic. A set is never changed, only replaced.
type rules map[string]*rule

// Follow brings the rules up to a catalog, given the tables that the feed has
// accepted. It must see each catalog before any row that is newer than the last.
// It fails if the settings no longer mean what they did, and then changes nothing.
// It returns the tables with what the engine must know of the settings.
func (f *Filter) Follow(accepted, now []change.Table) ([]change.Table, error) {
	// In the middle of a migration, a table or a column may be missing only for the moment.
	if err := f.follow(accepted, now, !slices.ContainsFunc(now, func(t change.Table) bool { return t.Waiting != "" })); err != nil || f == nil {
		return now, err
	}
	now = slices.Clone(now)
	for i := range now {
		table, r := &now[i], (*f.rules.Load())[now[i].Topic]
		table.AppendOnly = f.IsAppendOnly(table)
		// A range would show values of its column, and would not hold its masks.
		if r != nil && slices.ContainsFunc(table.Parts, func(p change.Part) bool { return p.Range != nil && r.isMasked(p.Range.Column) }) {
			table.Parts = slices.Clone(table.Parts)
			for n := range table.Parts {
				table.Parts[n].Range = nil
			}
		}
	}
	return now, nil
}

// IsAppendOnly reports whether a table is a log of events, by the settings or by its nature.
func (f *Filter) IsAppendOnly(table *change.Table) bool {
	return table.AppendOnly || f != nil && slices.ContainsFunc(f.entries, func(e entry) bool { return e.flag == appendFlag && e.takes(table.Topic) })
}

func (f *Filter) follow(accepted, now []change.Table, settled bool) error {
	if f == nil {
		return nil
	}
	f.naming.forget(now)
	m := migration{Filter: f, old: *f.rules.Load(), accepted: change.ByTopic(accepted), now: change.ByTopic(now), byID: map[string]*change.Table{}}
	for i := range accepted {
		m.byID[accepted[i].ID] = &accepted[i]
	}
	next := maps.Clone(m.old)
	for i := range now {
		table := &now[i]
		r, err := m.ruleFor(table, settled)
		switch {
		case err != nil:
			return err
		case r == nil:
			delete(next, table.Topic)
		case !r.equal(next[table.Topic]):
			next[table.Topic] = r
		}
	}
	if err := cmp.Or(m.requireTables(next), f.checkNames(next, now)); err != nil && settled {
		return err
	}
	f.rules.Store(&next)
	f.warnOfFollowed(next, now)
	return nil
}

// migration is one call of Follow.
type migration struct {
	*Filter
	old rules
	// accepted and now are by topic, and byID has the accepted ones.
	accepted, now, byID map[string]*change.Table
}

// ruleFor returns the rule of a table as it is now, or nil if it needs none.
func (m migration) ruleFor(table *change.Table, settled bool) (*rule, error) {
	var r *rule
	if old := m.old[table.Topic]; old != nil {
		r = old.clone()
	} else {
		r = newRule(table.Topic, m.termsOf(table.Topic))
	}
	if r.appendOnly = m.IsAppendOnly(table); r.appendOnly && table.Keyless {
		return nil, misfitf("the table %q has no key, so its inserts cannot be streamed, and it cannot be append-only", table.Topic).Advise("Give it a primary key.")
	}
	// A part may come back: as a partition of another table, or where its ID is its table's name.
	r.retired = slices.DeleteFunc(slices.Clone(r.retired), func(id string) bool {
		return slices.ContainsFunc(table.Parts, func(part change.Part) bool { return part.ID == id })
	})
	// A rule that was typed for a table that is new to the feed is the last word on it.
	if !r.hasOwnColumns() || m.accepted[table.Topic] != nil {
		m.inherit(r, table)
	}
	if r.terms == nil && !r.guards() {
		return nil, (*rule)(nil).checkReadable(table)
	}
	r.applyTerms(table)
	if err := m.checkNames(r, table); err != nil {
		return nil, err
	}
	r.see(table)
	if r.terms != nil && settled {
		was := m.accepted[table.Topic]
		if was != nil && m.confirms(was) {
			was = nil
		}
		if err := r.require(table, was); err != nil {
			return nil, err
		}
	}
	r.noteConditions()
	return r, cmp.Or(r.checkKey(table.Key), r.checkReadable(table))
}

// checkNames fails if a name may have come to mean a withheld column, unless the operator has had the last word on that.
func (m migration) checkNames(r *rule, table *change.Table) error {
	switch was := m.accepted[table.Topic]; {
	case was == nil:
	case !m.confirms(was):
		return r.checkDoubts(was, table)
	case !m.resynced[table.Topic]:
		return r.checkSwaps(was, table)
	}
	return nil
}

// inherit gives a rule what a table owes to its earlier self or, if it is new, to columns of the same name.
func (m migration) inherit(r *rule, table *change.Table) {
	was := m.earlierSelf(table)
	if was == nil {
		if len(m.accepted) > 0 && !r.hasOwnColumns() {
			m.withholdNamesakes(r, table)
		}
		return
	}
	earlier := m.old[was.Topic]
	if earlier == nil {
		return
	}
	if was.Topic != table.Topic {
		r.takeOver(earlier, m.extend(earlier.terms, table.Topic), m.delivered(table.Topic))
	}
	r.followRenames(earlier, was, table)
}

// earlierSelf returns the accepted table that a table is, under whichever name, or nil.
// Where a table's ID is its name, one with a rule that has gone is known again by its columns.
func (m migration) earlierSelf(table *change.Table) *change.Table {
	if was := m.byID[table.ID]; was != nil || table.ID != table.Topic {
		return was
	}
	for _, topic := range slices.Sorted(maps.Keys(m.old)) {
		if was := m.accepted[topic]; was != nil && m.now[topic] == nil && m.old[topic].retired == nil && slices.Equal(namesOf(was.Columns), namesOf(table.Columns)) {
			return was
		}
	}
	return nil
}

// withholdNamesakes takes a new table for a copy of any other. It leaves alone the columns that its topic has been delivering.
func (m migration) withholdNamesakes(r *rule, table *change.Table) {
	had := m.delivered(table.Topic)
	for _, topic := range slices.Sorted(maps.Keys(m.old)) {
		for withheld, why := range m.old[topic].withheld {
			for _, c := range table.Columns {
				if strings.EqualFold(c.Name, withheld) && !slices.Contains(had, c.Name) && !r.terms.withhold(c.Name) {
					r.withhold(c.Name, Alias{Origin: why.Origin, Mask: why.Mask})
				}
			}
		}
	}
}

// delivered returns the columns of a topic's accepted table that are not withheld.
func (m migration) delivered(topic string) []string {
	was, r := m.accepted[topic], m.old[topic]
	if was == nil {
		return nil
	}
	return slices.DeleteFunc(namesOf(was.Columns), func(name string) bool { return r != nil && !r.wants(name) })
}

// confirms reports whether the operator has had the last word on a table since it was accepted.
func (m migration) confirms(accepted *change.Table) bool {
	then, ok := m.confirmed[accepted.Topic]
	return ok && bytes.Equal(then, accepted.Print)
}

// TableGoneError is for a table that a rule names, and that the feed no longer has.
type TableGoneError struct{ Topic string }

func (e *TableGoneError) Error() string {
	return fmt.Sprintf("the table %q, which a filter names, was dropped or renamed, or can no longer be followed", e.Topic)
}

// requireTables fails if a setting applies to no table any more. It also forgets
// the rule of a topic that has no table, once no rows of that can come.
func (m migration) requireTables(next rules) error {
	applies := map[string]bool{}
	for topic, r := range next {
		switch {
		case m.now[topic] != nil && r.terms != nil:
			applies[r.terms.topic] = true
		case m.now[topic] == nil && m.accepted[topic] == nil && (!r.terms.nameTheirTable() || r.terms.topic != topic):
			delete(next, topic)
		}
	}
	for _, t := range m.terms {
		if !applies[t.topic] {
			return fault.Decision.Errorf("%w", &TableGoneError{t.topic})
		}
	}
	return nil
}

// warnOfFollowed tells once of each column that is withheld though no setting names it.
func (f *Filter) warnOfFollowed(all rules, tables []change.Table) {
	for _, table := range tables {
		r := all[table.Topic]
		if r == nil {
			continue
		}
		f.warnOfAbsent(r, &table)
		for _, c := range table.Columns {
			why, withheld := r.withheld[c.Name]
			place := [2]string{table.Topic, c.Name}
			if !withheld || why.implied || f.warned[place] {
				continue
			}
			f.warned[place] = true
			if r.terms != nil && r.terms.hasOrigin(why.Origin) {
				f.log.Warn("a withheld column or its table was renamed, and it is still withheld", "table", table.Topic, "column", c.Name, "by", why.Origin)
			} else {
				f.log.Warn("a column of a table that came later is withheld, since it is named like a withheld one", "table", table.Topic, "column", c.Name,
					"by", why.Origin, "fix", "if it may be delivered, give the table a --columns or --exclude-columns of its own")
			}
		}
	}
}

// warnOfAbsent tells once of each column that an expression with a pattern reads, and a table lacks.
func (f *Filter) warnOfAbsent(r *rule, table *change.Table) {
	for _, c := range r.loose {
		for _, name := range c.columns {
			if place := [2]string{table.Topic, name}; !f.warned[place] && !slices.Contains(namesOf(table.Columns), name) {
				f.warned[place] = true
				f.log.Warn("a table lacks a column that --where reads, so it is NULL in every row there", "table", table.Topic, "column", name)
			}
		}
	}
}
