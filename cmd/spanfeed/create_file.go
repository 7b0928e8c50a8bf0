package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spanfeed/spanfeed/internal/control"
	"github.com/spanfeed/spanfeed/internal/control/feedfile"
	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/state"
	"github.com/spanfeed/spanfeed/internal/state/memory"
)

func readRequests(path string, moved feed.Moved) ([]*request, error) {
	entries, err := feedfile.Read(path)
	if err != nil {
		return nil, err
	}
	var requests []*request
	for _, entry := range entries {
		r := newRequest()
		r.spec.Name, r.entry, r.opts.Moved = entry.Name, &entry, moved
		r.flags.StringVar(&r.spec.Source, "source", "", "")
		if err := entry.SetFlags(r.flags); err != nil {
			return nil, err
		}
		if r.spec.Source == "" {
			return nil, fault.Usage.Errorf("%s: the feed %q has no source", entry.Where, r.spec.Name).Advise("Add a line such as \"source: app.db\".")
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// cite puts the line of the file that an error is about before it.
func (r *request) cite(err error) error {
	if r.entry == nil || err == nil {
		return err
	}
	if _, inSource := errors.AsType[feed.SourceError](err); inSource {
		return fmt.Errorf("%s: %w", r.entry.WhereIs("source"), err)
	}
	return fmt.Errorf("%s: %w", r.entry.Locate(err.Error(), endpoint.Spellings), err)
}

// refuseSharedSinks finds what no check of one feed can: that another which is not yet running is to have its folder.
func refuseSharedSinks(requests []*request) error {
	owners := map[string]string{}
	for _, r := range requests {
		plan, when, err := r.plan()
		if err != nil || when != nil {
			continue // Its own check reports the error. A scheduled export writes only sub-folders.
		}
		for _, target := range plan.Sinks {
			if owner, taken := owners[target.Address]; taken && target.Exclusive {
				return r.cite(fault.Usage.Errorf("the feeds %q and %q both write into %s, which can be only one feed's", owner, r.spec.Name, target.Address).
					Advise("Give each a folder of its own."))
			}
			owners[target.Address] = r.spec.Name
		}
	}
	return nil
}

// unnamed returns the served feeds of a store that are not among the requests.
func unnamed(ctx context.Context, store state.Store, requests []*request) (others []string, _ error) {
	names, err := state.Names(ctx, store)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if slices.ContainsFunc(requests, func(r *request) bool { return r.spec.Name == name }) {
			continue
		}
		record, err := state.Find(ctx, store, name)
		if err != nil {
			return nil, err
		} else if record.Service != nil {
			others = append(others, name)
		}
	}
	return others, nil
}

// prune drops the served feeds that a file does not have.
func (a *app) prune(ctx context.Context, store state.Store, requests []*request, dryRun bool) error {
	others, err := unnamed(ctx, store, requests)
	for _, name := range others {
		if dryRun {
			a.console.say("The feed %q would be dropped.", name)
		} else if _, dropErr := control.Drop(ctx, store, endpoint.Source, name, control.DropOptions{}); dropErr != nil {
			err = errors.Join(err, fault.KindOf(dropErr).Errorf("the feed %q was not dropped: %w", name, dropErr).
				Advise("If its source is gone for good:\n  spanfeed drop %s --force", fault.ShellWord(name)))
		} else {
			a.console.say("The feed %q is dropped. Its output is left as it is.", name)
		}
	}
	return err
}

// storeForTrial returns the state store, or an empty one in memory if there is none yet.
func (a *app) storeForTrial(ctx context.Context) (state.Store, error) {
	store, err := endpoint.State(ctx, a.state, false)
	if errors.Is(err, fs.ErrNotExist) {
		return memory.New(), nil
	}
	return store, err
}

// keepApplying stores the feeds of a file, and again whenever it is told to read that anew. The feeds that
// are stored run meanwhile. A file that is refused changes nothing, and is tried again, since a source may be down.
func (a *app) keepApplying(ctx context.Context, store state.Store, path string, reload <-chan os.Signal) {
	const tryAgainAfter = time.Minute
	for log := a.console.logger().With("file", path); ; {
		var again <-chan time.Time
		if err := a.applyFile(ctx, store, path); err != nil && ctx.Err() == nil {
			log.Error("the file of feeds was not applied, and is tried again in a minute", "cause", err.Error(), "fix", fault.RemedyOf(err))
			again = time.After(tryAgainAfter)
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-reload:
			log.Info("reading the file of feeds again")
		}
	}
}

func (a *app) applyFile(ctx context.Context, store state.Store, path string) error {
	requests, err := readRequests(path, feed.Moved{})
	if err != nil {
		return err
	}
	if err := a.storeAll(ctx, store, requests, createOptions{file: path, byServer: true}); err != nil {
		return err
	}
	var names []string
	for _, r := range requests {
		names = append(names, r.spec.Name)
	}
	absolute, err := filepath.Abs(path)
	if err == nil {
		err = control.NoteFile(ctx, store, absolute, names)
	}
	if err != nil {
		return err
	}
	others, err := unnamed(ctx, store, requests)
	for _, name := range others {
		a.console.logger().Warn("a feed that is not in the file goes on running", "feed", name, "fix", "spanfeed drop "+fault.ShellWord(name))
	}
	return err
}
