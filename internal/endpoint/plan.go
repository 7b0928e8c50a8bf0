package endpoint

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/state"
)

// Plan checks a spec and finds its source and sinks, without touching them. A spec with no sink writes to stdout.
func Plan(spec state.Spec, stdout io.Writer) (feed.Plan, error) {
	source, storedSource, err := parseSource(spec.Source)
	if err != nil {
		return feed.Plan{}, feed.SourceError{Err: err}
	}
	spec.Name = cmp.Or(spec.Name, source.Name())
	if err := cmp.Or(spec.Validate(), checkFlags(spec.SinkSettings, spec.Into)); err != nil {
		return feed.Plan{}, err
	}
	sinks, err := Sinks(spec, stdout)
	if err != nil {
		return feed.Plan{}, err
	}
	stored := spec
	stored.Source, stored.RemoteSettings = storedSource, redactSettings(spec.RemoteSettings)
	plan := feed.NewPlan(stored, source, sinks)
	plan.HasSecret = settingsHaveSecret(spec.RemoteSettings) || hasSecret(spec.Source) || slices.ContainsFunc(spec.Into, hasSecret)
	return plan, nil
}

// Sinks returns the sinks of a spec.
func Sinks(spec state.Spec, stdout io.Writer) (sinks []sink.Target, _ error) {
	locations := spec.Into
	if len(locations) == 0 {
		locations = []string{Stdout}
	}
	for _, location := range locations {
		target, err := Sink(location, spec.SinkSettings, stdout)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(sinks, func(other sink.Target) bool { return other.Address == target.Address }) {
			return nil, fault.Usage.Errorf("--into names %s twice", target.Address)
		}
		sinks = append(sinks, target)
	}
	return sinks, nil
}

// Spellings returns the ways in which a message may write the value of a flag, if that is a location.
func Spellings(flag, value string) (spellings []string) {
	for _, used := range variable.FindAllString(value, -1) {
		spellings = append(spellings, "variable "+strings.Trim(used, "${}")+" ")
	}
	if flag != "source" && flag != "into" && flag != "dead-letters" || value == "" {
		return spellings
	}
	spellings = append(spellings, " "+value, " "+Redact(value), strconv.Quote(value))
	if scheme := schemeOf(value); scheme != "" {
		spellings = append(spellings, scheme+":// ")
	}
	if target, err := Sink(value, sink.Settings{}, io.Discard); flag != "source" && err == nil {
		spellings = append(spellings, target.Address)
	}
	return spellings
}

// IndexOf returns the folder of a feed's first search index.
func IndexOf(spec *state.Spec) (string, error) {
	for _, location := range spec.Into {
		if folder, err := IndexFolder(location); folder != "" || err != nil {
			return folder, err
		}
	}
	return "", fault.Usage.Errorf("the feed %q has no search index", spec.Name).Advise("A feed keeps one with --into search:FOLDER.")
}
