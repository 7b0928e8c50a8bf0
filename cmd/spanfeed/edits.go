package main

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/shape"
	"github.com/spanfeed/spanfeed/internal/state"
)

// edits are what "alter" does to a feed's flags: first the removals, and then the settings.
type edits struct {
	remove []string
	set    []setting
	dryRun bool
}

type setting struct{ flag, value string }

func parseRemoval(removal string) (flag, value string) {
	flag, value, _ = strings.Cut(removal, "=")
	return strings.TrimLeft(strings.TrimSpace(flag), "-"), strings.TrimSpace(value)
}

// apply changes no list in place, since the request shares them with the stored feed.
func (e edits) apply(r *request) error {
	tookAll := len(r.spec.Tables) == 0
	for _, removal := range e.remove {
		if err := remove(r, removal); err != nil {
			return err
		}
	}
	for _, s := range e.set {
		flag := r.flags.Lookup(s.flag)
		list, repeatable := flag.Value.(pflag.SliceValue)
		var err error
		if flag.Changed = true; !repeatable {
			err = flag.Value.Set(s.value)
		} else if !slices.Contains(list.GetSlice(), s.value) {
			err = list.Replace(slices.Concat(list.GetSlice(), []string{s.value}))
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(e.checkMove(r), e.checkTables(r, tookAll))
}

// checkMove refuses a move that names only the new address, which would add a sink and keep the old one.
func (e edits) checkMove(r *request) error {
	adds := slices.ContainsFunc(e.set, func(s setting) bool { return s.flag == "into" })
	removes := slices.ContainsFunc(e.remove, func(removal string) bool { flag, _ := parseRemoval(removal); return flag == "into" })
	if r.opts.Moved.Sinks && adds && !removes {
		return fault.Usage.Errorf("--sink-moved needs the sink's old address too").Advise("Add --remove into=OLD. To add a sink, leave --sink-moved out.")
	}
	return nil
}

// checkTables refuses to turn a feed of all tables into one of some, or back, unless that is said outright.
func (e edits) checkTables(r *request, tookAll bool) error {
	outright := slices.ContainsFunc(e.remove, func(removal string) bool { flag, value := parseRemoval(removal); return flag == "table" && value == "" })
	takesAll := len(r.spec.Tables) == 0
	switch {
	case outright || tookAll == takesAll:
	case takesAll:
		return fault.Usage.Errorf("that would leave the feed with no --table, and so it would take every table").
			Advise("If it should, write --remove table. To take others instead, add --table.")
	case !slices.ContainsFunc(strings.Split(strings.Join(r.spec.Tables, ","), ","), func(entry string) bool { return entry == "*" || entry == "*.*" }):
		return fault.Usage.Errorf("the feed has no --table, and so takes every table of the default schema").
			Advise("To take more than those, add --table '*'. To take only what you name, add --remove table.")
	}
	return nil
}

func remove(r *request, removal string) error {
	name, value := parseRemoval(removal)
	flag := r.flags.Lookup(name)
	if flag == nil {
		unknown := fault.Usage.Errorf("--remove names %.60q, which is no flag of a feed", endpoint.Redact(name))
		if nearest := nearestFlag(name, r.flags); nearest != "" {
			return unknown.Advise("Did you mean %q?", nearest)
		}
		return unknown.Advise("Write it as --remove table=refunds, or as --remove max-retained.")
	}
	list, repeatable := flag.Value.(pflag.SliceValue)
	switch {
	case !repeatable && value != "":
		return fault.Usage.Errorf("--%s has one value, and no list to take that out of", name).Advise("Write --remove %s to go back to its default.", name)
	case !repeatable:
		if v, ok := flag.Value.(interface{ reset() }); ok {
			v.reset()
			return nil
		}
		return flag.Value.Set(flag.DefValue)
	case value == "":
		return list.Replace(nil)
	case name == "into":
		return removeSink(r, value)
	}
	rest, found := listWithout(name, list.GetSlice(), value)
	if !found {
		missing := fault.Usage.Errorf("the feed's --%s has no %q", name, endpoint.SecretFlag("--"+name, value))
		switch {
		case len(rest) == 0 && name == "table":
			return missing.Advise("The feed has no --table at all. To leave a table out, add --exclude.")
		case len(rest) == 0:
			return missing.Advise("The feed has no --%s at all.", name)
		}
		return missing.Advise("It has:\n  %s", strings.Join(rest, "\n  "))
	}
	return list.Replace(rest)
}

func removeSink(r *request, given string) error {
	i, err := placeOfSink(r.spec, given)
	if err == nil && i < len(r.spec.Into) { // Standard output may be a sink with no --into.
		r.spec.Into = slices.Concat(r.spec.Into[:i], r.spec.Into[i+1:])
	}
	return err
}

// placeOfSink parses the spec's sinks only if none is written as the given one, so that one which no longer parses can be removed.
func placeOfSink(spec state.Spec, given string) (int, error) {
	if i := slices.Index(spec.Into, given); i >= 0 {
		return i, nil
	}
	sinks, err := endpoint.Sinks(spec, io.Discard)
	if err != nil {
		return 0, err
	}
	var addresses []string
	for _, target := range sinks {
		addresses = append(addresses, target.Address)
	}
	address, err := findSink(addresses, given, spec.SinkSettings)
	return slices.Index(addresses, address), err
}

// listWithout returns a flag's values without one, which may be a table among others, or stand for the rules of a table.
func listWithout(flag string, values []string, unwanted string) (rest []string, found bool) {
	for _, value := range values {
		left := value
		switch {
		case value == unwanted:
			left = ""
		case flag == "table" || flag == "exclude" || flag == "append-only":
			left = strings.Join(slices.DeleteFunc(strings.Split(value, ","), func(name string) bool { return strings.TrimSpace(name) == unwanted }), ",")
		case flag == "header":
			if name, _, _ := strings.Cut(value, ":"); strings.EqualFold(name, unwanted) {
				left = ""
			}
		case shape.IsRuleOf(flag, value, unwanted):
			left = ""
		}
		if found = found || left != value; left != "" {
			rest = append(rest, left)
		}
	}
	return rest, found
}
