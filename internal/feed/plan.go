package feed

import (
	"crypto/rand"
	"path"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/state"
)

// Plan is what a feed is handed: what it is, and where it reads and writes.
type Plan struct {
	// Record is that of a new feed. A stored one of the same name takes its place.
	Record *state.Record
	Source change.Source
	Sinks  []sink.Target
	// HasSecret is set if the source or a sink needs something that the record lacks.
	HasSecret bool
}

// NewPlan returns the plan of a new feed. The spec is valid, and has no secret but in Into, which the sinks replace.
func NewPlan(spec state.Spec, source change.Source, sinks []sink.Target) Plan {
	record := &state.Record{ID: newID(), Spec: spec, Source: source.Address()}
	record.Spec.Into = nil
	for _, s := range sinks {
		record.Spec.Into, record.Sinks = append(record.Spec.Into, s.Stored), append(record.Sinks, s.Address)
	}
	slices.Sort(record.Sinks)
	return Plan{Record: record, Source: source, Sinks: sinks}
}

// UsesStdout reports whether one of the sinks is standard output.
func (p Plan) UsesStdout() bool {
	return slices.ContainsFunc(p.Sinks, func(s sink.Target) bool { return s.Stdout })
}

// Moved says which addresses of a stored feed may be new. What a source or a sink
// can tell of its history is still checked.
type Moved struct {
	Source, Sinks bool
	// Altered lets sinks go, and lets an export get more.
	Altered bool
}

// Redefine gives a stored record the plan's spec, unless that is of another source or
// kind, or lacks a sink. The plan's record learns which sinks were added.
func (p Plan) Redefine(r *state.Record, moved Moved) error {
	as, name, alike := p.Record, r.Spec.Name, p.sinksAlike(r.Sinks)
	gone, come := without(r.Sinks, as.Sinks), without(as.Sinks, r.Sinks)
	moves := moved.Sinks && alike
	var conflict *fault.Error
	switch {
	case r.Source != as.Source && !moved.Source:
		conflict = fault.Usage.Errorf("the feed %q reads from %s, not from %s", name, r.Source, as.Source).
			Advise("If that is the same database at a new address, as after a failover, add --source-moved.\n")
	case (len(gone) > 0 || len(come) > 0 && r.Spec.Export) && !moves && !moved.Altered:
		conflict = fault.Usage.Errorf("the feed %q writes into %s, not into %s", name, strings.Join(r.Sinks, " and "), strings.Join(as.Sinks, " and "))
		if alike && r.Spec.Export == as.Spec.Export {
			conflict = conflict.Advise("If that is the same sink at a new address, with all that was delivered, add --sink-moved.\n")
		}
		if len(come) == 0 {
			conflict = conflict.Advise("To take a sink out of the feed:\n  spanfeed alter %s --remove %s\n", fault.ShellWord(name), fault.ShellWord("into="+gone[0]))
		} else if !r.Spec.Export {
			conflict = conflict.Advise("%sTo add a sink, name those that the feed has too.\n", conflict.Remedy)
		}
	case r.Spec.Export && !as.Spec.Export:
		conflict = fault.Usage.Errorf("the feed %q is an export, and has no stream to go on with", name)
	case !r.Spec.Export && as.Spec.Export:
		conflict = fault.Usage.Errorf("the feed %q follows its source, and is no export", name)
	default:
		if !moves {
			gone = nil
		}
		added, err := p.added(r, gone)
		if err == nil {
			as.Added = added
			r.Take(as)
		}
		return err
	}
	return conflict.Advise("%sFor a second feed, give another --name. Only to replace this one, and so lose its place, remove it first:\n  spanfeed drop %s",
		conflict.Remedy, fault.ShellWord(name))
}

func without(addresses, others []string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return slices.Contains(others, address) })
}

// added returns the plan's [state.Record.Added], given the addresses from which sinks have moved.
// An export has none, since it starts over for a new sink.
func (p Plan) added(r *state.Record, left []string) (_ map[string]string, err error) {
	ids := map[string]string{}
	for _, s := range p.Sinks {
		id := r.Added[s.Address]
		switch {
		case r.Spec.Export || slices.Contains(r.Sinks, s.Address):
		case len(left) == 0:
			id = newID()
		default:
			if id, err = formerID(s, r.Added, left); err != nil {
				return nil, err
			}
		}
		if id != "" {
			ids[s.Address] = id
		}
	}
	return ids, nil
}

// formerID returns the id of a sink that has moved from one of some addresses. Among several of its kind, it goes by the last name in them.
func formerID(s sink.Target, ids map[string]string, left []string) (string, error) {
	var ofKind, ofName []string
	for _, address := range left {
		if !s.Alike(address) {
			continue
		}
		if ofKind = append(ofKind, ids[address]); path.Base(address) == path.Base(s.Address) {
			ofName = append(ofName, ids[address])
		}
	}
	for _, candidates := range [][]string{ofKind, ofName} {
		if candidates = slices.Compact(candidates); len(candidates) == 1 {
			return candidates[0], nil
		}
	}
	return "", fault.Usage.Errorf("several sinks of one kind have moved, and it is not clear which is now %s", s.Address).
		Advise("They joined the feed at different times, so that matters. Move one at a time.")
}

func newID() string { return strings.ToLower(rand.Text()) }

// sinksAlike reports whether some addresses have as many sinks of each kind as the plan.
func (p Plan) sinksAlike(addresses []string) bool {
	unmatched := slices.Clone(addresses)
	for _, s := range p.Sinks {
		i := slices.IndexFunc(unmatched, s.Alike)
		if i < 0 {
			return false
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	return len(unmatched) == 0
}
