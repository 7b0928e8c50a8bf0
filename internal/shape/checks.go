package shape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// require fails if a table lacks a column that its terms name. It is given the accepted table, unless the operator has had the last word on that.
func (r *rule) require(table, accepted *change.Table) error {
	if err := cmp.Or(r.terms.compileFor(table), r.compileLoose(table, accepted)); err != nil {
		return err
	}
	has := func(aliases map[string]Alias, fits func(name string, why Alias) bool) bool {
		return slices.ContainsFunc(table.Columns, func(c change.Column) bool { why, ok := aliases[c.Name]; return ok && fits(c.Name, why) })
	}
	names := namesOf(table.Columns)
	for _, flag := range []string{excludeFlag, maskFlag} {
		for _, word := range r.terms.required(flag) {
			origin := r.terms.origin(flag, word)
			fits := func(_ string, why Alias) bool {
				return why.Origin == origin || strings.HasPrefix(why.Origin, origin+"=")
			}
			if columnNamed(names, word) == "" && !has(r.withheld, fits) {
				return r.terms.missing(flag, table, word)
			}
		}
	}
	for _, word := range r.terms.required(columnsFlag) {
		fits := func(name string, why Alias) bool {
			return strings.EqualFold(why.Origin, word) && (r.wants(name) || r.isMasked(name))
		}
		switch name := columnNamed(names, word); {
		case has(r.chosen, fits), slices.ContainsFunc(r.terms.excluded, func(excluded string) bool { return strings.EqualFold(excluded, word) }):
		case name != "" && r.terms.fresh:
			// A withheld column has taken the name, and the operator has confirmed that it may be delivered.
			delete(r.withheld, name)
			r.applyTerms(table)
		default:
			return r.terms.missing(columnsFlag, table, word)
		}
	}
	return nil
}

// compileLoose makes the conditions that have a pattern. A table need not have their columns, but must keep those that it has.
func (r *rule) compileLoose(table, accepted *change.Table) (err error) {
	if len(r.loose) != len(r.terms.looseWhere) || !slices.EqualFunc(r.looseFor, table.Columns, change.Column.Equal) {
		r.looseFor = table.Columns
		if r.loose, err = appendConditions(nil, r.terms.looseWhere, table, true); err != nil {
			return err
		}
	}
	for _, c := range r.loose {
		for _, name := range c.columns {
			if accepted != nil && slices.Contains(namesOf(accepted.Columns), name) && (!slices.Contains(namesOf(table.Columns), name) || wasRenamed(table, name)) {
				return columnGone(table, name)
			}
		}
	}
	return nil
}

// checkReadable fails if the source may not read a column that is needed. The rule may be nil.
func (r *rule) checkReadable(table *change.Table) error {
	for _, name := range slices.Sorted(maps.Keys(table.Unreadable)) {
		reads := func(c *condition) bool { return slices.Contains(c.columns, name) }
		if r == nil || r.wants(name) || r.isMasked(name) && r.withheld[name].Mask != nullMask || slices.ContainsFunc(r.conditions, reads) {
			return misfitf("the feed needs the column %q of the table %q, and may not read it", name, table.Topic).
				Advise("Leave it out with --exclude-columns, or:\n  %s", table.Unreadable[name])
		}
	}
	return nil
}

// checkDoubts fails if a withheld column may have another name now, and the source cannot tell.
func (r *rule) checkDoubts(accepted, table *change.Table) error {
	was, now := namesOf(accepted.Columns), namesOf(table.Columns)
	// Columns are added at the end, so one that has moved back may be another that has taken the name.
	moved := slices.ContainsFunc(was, func(name string) bool {
		_, withheld := r.withheld[name]
		return withheld && (!slices.Contains(now, name) || slices.Index(now, name) > slices.Index(was, name))
	})
	i := slices.IndexFunc(now, func(name string) bool { return !slices.Contains(was, name) && r.wants(name) })
	if !moved || i < 0 || table.Formerly != nil && accepted.ID == table.ID {
		return nil
	}
	// A name that stands later than it did may be on another column too, which the operator must hear of.
	also := ""
	for at, name := range now {
		if before := slices.Index(was, name); at != i && at > before && r.wants(name) {
			also += fmt.Sprintf(", and so may %q", name)
		}
	}
	return fault.Decision.Errorf("the new column %q of the table %q may be an excluded one under another name%s", now[i], r.topic, also).
		Advise("If it is, start the feed again with it in --exclude-columns or --mask. If it may be delivered, say so first:\n  spanfeed resync NAME --table %s", fault.ShellWord(r.topic))
}

// checkSwaps fails if a new list has a name that one column had and another has now. Either may be meant.
func (r *rule) checkSwaps(accepted, table *change.Table) error {
	for _, name := range namesOf(accepted.Columns) {
		if former := table.Formerly[name]; former != "" && r.hasList() && r.wants(name) {
			return fault.Decision.Errorf("%s names the column %q of the table %q, and that is the one that was called %q", columnsFlag, name, r.topic, former).
				Advise("If it may be delivered, say so first:\n  spanfeed resync NAME --table %s", fault.ShellWord(r.topic))
		}
	}
	return nil
}

func (r *rule) checkKey(key []string) error {
	for _, name := range key {
		why, withheld := r.withheld[name]
		switch {
		case !withheld, why.Mask == hashMask:
		case why.Mask != "":
			return misfitf("the column %q is in the key of the table %q, and its mask %s would give several rows one key", name, r.topic, why.Mask).
				Advise("Give it the mask hash: --mask %s", fault.ShellWord(r.topic+":"+name+"=hash"))
		case r.terms != nil && r.terms.fresh && why.implied:
			return fault.Usage.Errorf("%s names %q, which is in the key of the table %q", excludeFlag, name, r.topic).
				Advise("Every message carries its key. Keep the column, or leave the table out with --exclude.")
		case r.terms != nil && r.terms.hasOrigin(why.Origin):
			return fault.Decision.Errorf("the excluded column %q is now in the key of the table %q", name, r.topic).
				Advise("Every message carries its key. Start the feed again with the column, or without the table.")
		default:
			return fault.Decision.Errorf("the key of the new table %q has the column %q, which is named like one that %s withholds", r.topic, name, why.Origin).
				Advise("Every message carries its key. If it may be delivered, give the table a --columns of its own. Or go on without the table:").
				GoOnWith("--exclude", r.topic)
		}
	}
	return nil
}
