package endpoint

import (
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/sink/index"
	"github.com/spanfeed/spanfeed/search"
)

const searchScheme = "search:"

var searchIndexes = &sinkKind{parse: searchSink}

func searchSink(location string, _ sinkContext) (sink.Target, error) {
	folder, language, err := parseSearch(location)
	if err != nil {
		return sink.Target{}, err
	}
	s := sink.Target{Address: searchScheme + folder, Stored: searchScheme + folder, AppliesSweeps: true, Exclusive: true, Open: func(_ context.Context, opts sink.Options) (sink.Sink, error) {
		return index.Open(folder, language, opts)
	}}
	// Only the last question mark begins the options, so one in the path needs another after it.
	if language != "" {
		s.Stored += "?language=" + language
	} else if strings.Contains(folder, "?") {
		s.Stored += "?"
	}
	return s, nil
}

// IndexFolder returns the absolute folder of a sink's location, as it was given
// or stored. It returns "" for a sink that is no search index.
func IndexFolder(location string) (string, error) {
	if !strings.HasPrefix(location, searchScheme) && !strings.HasPrefix(location, "${") {
		return "", nil
	}
	expanded, err := Expand(location)
	if err != nil || !strings.HasPrefix(expanded, searchScheme) {
		return "", err
	}
	folder, _, err := parseSearch(expanded)
	return folder, err
}

func parseSearch(location string) (folder, language string, err error) {
	const form = "Write it as search:FOLDER, or search:FOLDER?language=german."
	folder, options := strings.TrimPrefix(strings.TrimPrefix(location, searchScheme), "//"), ""
	if i := strings.LastIndexByte(folder, '?'); i >= 0 {
		folder, options = folder[:i], folder[i+1:]
	}
	if folder == "" {
		return "", "", fault.Usage.Errorf("search: names no folder").Advise(form)
	}
	values, err := url.ParseQuery(options)
	if err != nil {
		return "", "", fault.Usage.Errorf("the options of search:%s cannot be read: %w", folder, err).Advise(form)
	}
	for name := range values {
		if name != "language" {
			return "", "", fault.Usage.Errorf("search: has no option %.40q", name).Advise(form)
		}
	}
	if language = strings.ToLower(values.Get("language")); values.Has("language") && !slices.Contains(search.Languages(), language) {
		return "", "", fault.Usage.Errorf("search: knows no language %.40q", language).
			Advise("The languages are: %s.", strings.Join(search.Languages(), ", "))
	}
	folder, err = filepath.Abs(folder)
	return folder, language, err
}
