package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/control"
	"github.com/spanfeed/spanfeed/internal/engine"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/state"
)

var errNoFeed = errors.New("there is no feed")

func (s *site) health(w http.ResponseWriter, _ *http.Request) {
	if err := s.feeds.Health(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// description is what the page must know of the server.
type description struct {
	StateFlag string `json:"state_flag"`
	// Stale says why the server's copy of the state store is out of date, if it is.
	Stale string `json:"stale,omitempty"`
}

// about asks nothing of the state store, so the page can tell a silent store from a silent server.
func (s *site) about(*http.Request) (description, error) {
	d := description{StateFlag: s.opts.StateFlag}
	if err := s.feeds.Health(); err != nil {
		// Each kind of document has a line, in any order, and they share their cause.
		d.Stale = slices.Min(strings.Split(err.Error(), "\n"))
	}
	return d, nil
}

// record returns the feed that a request names, which may have been made a moment ago.
func (s *site) record(r *http.Request) (*state.Record, error) {
	name := r.PathValue("name")
	for synced := false; ; synced = true {
		records, err := s.feeds.Records(r.Context())
		if err != nil || records[name] != nil {
			return records[name], err
		}
		if synced {
			return nil, fmt.Errorf("%w named %q", errNoFeed, name)
		}
		if err := s.feeds.Sync(r.Context()); err != nil {
			return nil, err
		}
	}
}

func (s *site) status(ctx context.Context, record *state.Record) (state.Status, error) {
	if f := s.feeds.Running(record.Spec.Name); f != nil {
		return control.LiveStatus(ctx, s.store, record, f)
	}
	status, err := control.StatusOf(ctx, s.store, record)
	if err == nil && status.Node == nil {
		status.RetainedBytes = cmp.Or(s.retained.of(record), status.RetainedBytes)
	}
	return status, err
}

// statuses gives a feed whose state cannot be read a status that says so, and goes on.
func (s *site) statuses(ctx context.Context) ([]state.Status, error) {
	records, err := s.feeds.Records(ctx)
	statuses := []state.Status{}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		status, err := s.status(ctx, records[name])
		if fault.KindOf(err) == fault.Passing {
			return nil, err
		} else if err != nil {
			status = control.FailedStatus(records[name], err)
		}
		statuses = append(statuses, status)
	}
	return statuses, err
}

func (s *site) listFeeds(r *http.Request) ([]state.Status, error) { return s.statuses(r.Context()) }

func (s *site) showFeed(r *http.Request) (state.Status, error) {
	record, err := s.record(r)
	if err != nil {
		return state.Status{}, err
	}
	return s.status(r.Context(), record)
}

// operate does something to a feed, and returns its status once this process knows of that.
func (s *site) operate(r *http.Request, do func(ctx context.Context, name string) error) (state.Status, error) {
	record, err := s.record(r)
	if err == nil {
		err = do(r.Context(), record.Spec.Name)
	}
	if err == nil {
		err = s.feeds.Sync(r.Context())
	}
	if err != nil {
		return state.Status{}, err
	}
	return s.showFeed(r)
}

// unserved returns a feed that "run" runs in this process, or nil.
func (s *site) unserved(name string) *feed.Feed {
	if f := s.feeds.Running(name); f != nil && f.Record().Service == nil {
		return f
	}
	return nil
}

func (s *site) pause(r *http.Request) (state.Status, error) {
	return s.operate(r, func(ctx context.Context, name string) error {
		if f := s.unserved(name); f != nil {
			f.Pause()
			return nil
		}
		return control.Pause(ctx, s.store, name)
	})
}

func (s *site) resume(r *http.Request) (state.Status, error) {
	onSchemaChange, onHistoryLoss := r.URL.Query().Get("on-schema-change"), r.URL.Query().Get("on-history-loss")
	return s.operate(r, func(ctx context.Context, name string) error {
		switch f := s.unserved(name); {
		case f == nil:
			return control.Resume(ctx, s.store, name, engine.SchemaPolicy(onSchemaChange), state.HistoryPolicy(onHistoryLoss))
		case onSchemaChange != "" || onHistoryLoss != "":
			return fault.Usage.Errorf("the policies of this feed are those of its command line").Advise("Start it again with other flags.")
		default:
			f.Resume()
			return nil
		}
	})
}

func (s *site) resync(r *http.Request) (state.Status, error) {
	return s.operate(r, func(ctx context.Context, name string) error {
		_, err := control.Resync(ctx, s.store, name, r.URL.Query()["table"])
		return err
	})
}
