package shape

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// Past is what a feed knows of its tables from when it last ran. It is zero for a new feed.
type Past struct {
	Accepted []change.Table
	Memory   Memory
	// Generations has, by topic, a text that ended in its [Filter.Fingerprint] when it was accepted.
	Generations map[string]string
	// Prefix, if it is set, returns what such a text would begin with now. It changes
	// when the operator asks for a new scan, and so vouches for the table as it is.
	Prefix func(topic string) string
	// MayRekey is set if all is read again anyway, as by an export, so that the hashes may have another key.
	MayRekey bool
}

// Compile holds settings against the tables of a new feed. It returns nil if there are no settings.
func Compile(settings Settings, tables []change.Table) (*Filter, error) {
	return Resume(settings, change.Catalog{Tables: tables}, Past{}, slog.New(slog.DiscardHandler))
}

// Resume is Compile for a feed that may have run before. It returns nil if no row needs a filter.
func Resume(settings Settings, catalog change.Catalog, past Past, log *slog.Logger) (*Filter, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	if settings.Empty() && !slices.ContainsFunc(slices.Collect(maps.Values(past.Generations)), hasFingerprint) {
		return nil, nil
	}
	f := &Filter{
		settings: settings, log: log, confirmed: map[string][]byte{}, resynced: map[string]bool{}, warned: map[[2]string]bool{}, extended: map[termsUnder]*terms{},
	}
	all, err := f.readSettings(past.nameable(catalog, settings))
	if err != nil {
		return nil, err
	}
	f.recall(all, past.Memory)
	f.naming.recall(past.Memory)
	f.rules.Store(&all)
	if err := cmp.Or(f.takeKey(all, past), f.checkTypos(catalog.Tables, past)); err != nil {
		return nil, err
	}
	f.review(all, past)
	f.bewareOfOldRows(all, past, catalog.Tables)
	if err := f.follow(past.Accepted, catalog.Tables, true); err != nil {
		return nil, past.blame(f, err)
	}
	all.compileForGone(past.Accepted, catalog.Tables)
	for _, r := range all {
		if r.terms != nil {
			r.terms.fresh = false
		}
	}
	return f, nil
}

// compileForGone gives their conditions to the tables that were renamed or dropped while the feed was stopped. The log may still have rows of them.
func (all rules) compileForGone(accepted, tables []change.Table) {
	now := change.ByTopic(tables)
	for i := range accepted {
		was := &accepted[i]
		if r := all[was.Topic]; r != nil && r.terms != nil && now[was.Topic] == nil {
			// No error matters here: a rule that lacks a condition lets no row through.
			_, _ = r.terms.compileFor(was), r.compileLoose(was, nil)
			r.noteConditions()
		}
	}
}

// blame makes a mistake of what would be the work of a migration, if the feed is new or its settings are.
func (past Past) blame(f *Filter, err error) error {
	changed := func(table change.Table) bool { return !past.stands(f, table.Topic) }
	if decision, ok := errors.AsType[*fault.Error](err); ok && errors.As(err, new(misfit)) && (len(past.Accepted) == 0 || slices.ContainsFunc(past.Accepted, changed)) {
		decision.Kind = fault.Usage
	}
	return err
}

// misfit marks the error of settings that the tables do not allow, which either may be the cause of.
type misfit struct{ error }

func misfitf(format string, args ...any) *fault.Error {
	return &fault.Error{Kind: fault.Decision, Err: misfit{fmt.Errorf(format, args...)}}
}

// takeKey reads that of the hashes. With another than before, no hash would fit those that were delivered.
func (f *Filter) takeKey(all rules, past Past) (err error) {
	if !f.settings.hashes() && !slices.ContainsFunc(slices.Collect(maps.Values(all)), (*rule).hashes) {
		return nil
	}
	if f.key, err = readKey(); err != nil {
		return err
	}
	for topic, generation := range past.Generations {
		_, was, hashed := strings.Cut(generation, keyMark)
		if prefix, _, _ := strings.Cut(generation, printMark); hashed && was != f.keyPrint() && prefix == past.prefix(topic) && !past.MayRekey {
			return fault.Usage.Errorf("the key in %s is not the one with which the feed has hashed the table %q", keyVariable, topic).
				Advise("Set the old key. Or, to scan the tables again and replace every hash, run this first:\n  spanfeed resync NAME")
		}
	}
	return nil
}

// keyPrint tells one key from another, and says no more of it than any hash does.
func (f *Filter) keyPrint() string {
	return hex.EncodeToString(derive(f.key, "the print of the key")[:8])
}

// nameable returns the topics that a setting may name: those that there are, and
// those whose table it may be following under another name.
func (past Past) nameable(catalog change.Catalog, settings Settings) []string {
	topics := slices.Collect(maps.Keys(change.ByTopic(catalog.Tables)))
	for _, table := range past.Accepted {
		named := table.AppendOnly || hasFingerprint(past.Generations[table.Topic]) && settings.Fingerprint(table.Topic) != ""
		if named && !slices.Contains(catalog.Unselected, table.Topic) {
			topics = append(topics, table.Topic)
		}
	}
	for _, followed := range past.Memory {
		if followed.Formerly != "" {
			topics = append(topics, followed.Formerly)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// readSettings finds the table of each entry, and returns the rules of some topics.
func (f *Filter) readSettings(topics []string) (_ rules, err error) {
	for _, e := range f.settings.entries() {
		if e.pattern = e.pattern && !slices.Contains(topics, e.table); !e.pattern {
			if e.table, err = e.topicAmong(topics); err != nil {
				return nil, err
			}
			e.resolved = true
		}
		f.entries = append(f.entries, e)
	}
	f.entries = namedFirst(f.entries)
	f.naming.entries = slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool { return e.flag != renameFlag })
	all := rules{}
	for _, topic := range topics {
		t := f.termsOf(topic)
		if t == nil {
			continue
		}
		if all[topic], t.fresh = newRule(topic, t), true; t.nameTheirTable() {
			f.terms = append(f.terms, t)
		}
		if err := t.checkMasks(); err != nil {
			return nil, err
		}
	}
	return all, f.naming.check()
}

// termsOf returns new terms, or nil if no setting takes anything out of a topic.
func (f *Filter) termsOf(topic string) (t *terms) {
	for _, e := range f.entries {
		if e.flag == renameFlag || e.flag == appendFlag || !e.takes(topic) {
			continue
		}
		if t == nil {
			t = &terms{topic: topic}
		}
		t.add(e)
	}
	return t
}

type termsUnder struct {
	terms *terms
	topic string
}

// extend returns the terms of a table that was renamed, with the patterns that fit only its new name.
func (f *Filter) extend(earlier *terms, topic string) *terms {
	if t, known := f.extended[termsUnder{earlier, topic}]; known || earlier == nil {
		return t
	}
	t := &terms{topic: earlier.topic, conditions: slices.Clip(earlier.conditions)}
	for _, e := range f.entries {
		if slices.Contains(earlier.entries, e) || e.pattern && e.flag != renameFlag && e.flag != appendFlag && e.takes(topic) {
			t.add(e)
		}
	}
	if len(t.entries) == len(earlier.entries) {
		t = earlier
	}
	f.extended[termsUnder{earlier, topic}] = t
	return t
}

// review shows the rules the accepted tables, whose rows the stream may still have.
func (f *Filter) review(all rules, past Past) {
	for i := range past.Accepted {
		table := &past.Accepted[i]
		r := all[table.Topic]
		switch {
		case r == nil:
		case past.stands(f, table.Topic):
			r.applyTerms(table)
			if r.see(table); r.terms != nil {
				r.terms.fresh = false
			}
		default:
			// The settings are of the table as it is now, and say nothing of names that it no longer has.
			prefix, _, _ := strings.Cut(past.Generations[table.Topic], printMark)
			f.resynced[table.Topic] = prefix != past.prefix(table.Topic)
			if f.confirmed[table.Topic] = table.Print; !r.hasList() {
				r.applyTerms(table)
			}
		}
	}
}

// stands reports whether a topic is filtered as it was when it was accepted, and no new scan was asked for.
func (past Past) stands(f *Filter, topic string) bool {
	return past.Generations[topic] == past.prefix(topic)+f.Fingerprint(topic)
}

func (past Past) prefix(topic string) string {
	if past.Prefix == nil {
		return ""
	}
	return past.Prefix(topic)
}

// bewareOfOldRows guards the log's rows of each topic that was filtered in another
// way, since no setting says any more what to take out of them.
func (f *Filter) bewareOfOldRows(all rules, past Past, tables []change.Table) {
	now := change.ByTopic(tables)
	for _, table := range past.Accepted {
		if !hasFingerprint(past.Generations[table.Topic]) || past.stands(f, table.Topic) {
			continue
		}
		if all[table.Topic] == nil {
			all[table.Topic] = newRule(table.Topic, nil)
		}
		r := all[table.Topic]
		if r.wary = true; now[table.Topic] == nil || now[table.Topic].ID != table.ID {
			for _, part := range table.Parts {
				r.retired = append(r.retired, part.ID)
			}
		}
	}
}

// Fingerprint changes whenever the settings that bear on a topic do. It is empty if none does.
func (f *Filter) Fingerprint(topic string) string {
	if f == nil {
		return ""
	}
	own, r := f.settings.Fingerprint(topic), (*f.rules.Load())[topic]
	if r == nil {
		return own
	}
	var others []string
	if r.terms != nil && r.terms.topic != topic {
		others = append(others, f.settings.Fingerprint(r.terms.topic))
	}
	for _, why := range r.withheld {
		if r.terms == nil || !r.terms.hasOrigin(why.Origin) {
			others = append(others, why.Origin)
		}
	}
	if len(others) > 0 {
		slices.Sort(others)
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", slices.Compact(others)))
		own = fmt.Sprintf("%s%s%x", own, printMark, sum[:8])
	}
	if r.hashes() {
		own += keyMark + f.keyPrint()
	}
	return own
}
