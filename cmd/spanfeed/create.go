package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanfeed/spanfeed/internal/control"
	"github.com/spanfeed/spanfeed/internal/control/feedfile"
	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/server/schedule"
	"github.com/spanfeed/spanfeed/internal/state"
)

// request is one feed to create, from the command line or from a file.
type request struct {
	spec     state.Spec
	opts     feed.Options
	schedule state.Schedule
	firstRun string
	flags    *pflag.FlagSet
	// entry is nil unless it comes from a file.
	entry *feedfile.Entry
}

// createOptions say what to do with requests.
type createOptions struct {
	// file is "" unless they come from one, which may also update feeds.
	file          string
	dryRun, prune bool
	// byServer leaves out the feeds that are stored as they are, whose sources need then not be up. It logs what is done.
	byServer bool
}

var (
	scheduleFlags = []string{"first-run", "on-previous-running", "on-failure", "keep"}
	streamFlags   = []string{"initial-scan", "on-schema-change", "on-history-loss", "on-partition-drop", "max-retained", "before", "keyless", "keyless-interval"}
)

func newRequest() *request {
	r := &request{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	addScanFlags(r.flags, &r.spec)
	addStreamFlags(r.flags, &r.spec)
	addMovedFlags(r.flags, &r.opts)
	r.flags.StringVar(&r.schedule.Cron, "schedule", "", "export on this `cron` schedule: five fields, @daily, '@every 90s'; UTC unless CRON_TZ= comes first")
	r.flags.Var(choice(&r.firstRun, "scheduled", "now"), "first-run", "when the first export runs")
	r.flags.Var(choice(&r.schedule.OnPreviousRunning, "wait", schedule.SkipWhileRunning), "on-previous-running", "what to do with a time that comes during an export")
	r.flags.Var(choice(&r.schedule.OnFailure, "retry", schedule.RescheduleOnFailure, schedule.PauseOnFailure), "on-failure", "what to do when an export fails")
	r.flags.IntVar(&r.schedule.Keep, "keep", 0, "keep the last `N` complete exports, and remove older ones (default: all)")
	return r
}

func (a *app) createCommand() *cobra.Command {
	var opts createOptions
	given := newRequest()
	command := &cobra.Command{
		Use:   "create {NAME SOURCE | --file FILE}",
		Short: "Store a feed, or a scheduled export, for the servers to run",
		Long: `Check a feed's source and sinks, and store it for "spanfeed serve" to run. It
takes the flags of "run". A secret is never stored: write '${VAR}' in its place.

With --file it makes or updates the feeds of a YAML file, whose keys are the
flags' names:

  feeds:
    shop:
      source: postgres://localhost/shop
      into: /data/shop
      table: [orders, customers]`,
		Example: `  spanfeed create shop postgres://localhost/shop --into out
  spanfeed create nightly app.db --into exports --schedule @daily --keep 7
  spanfeed create --file feeds.yaml
  spanfeed create --file feeds.yaml --prune --dry-run`,
		Args: func(command *cobra.Command, args []string) error {
			if opts.file == "" && opts.prune {
				return errors.New("--prune needs --file")
			} else if opts.file == "" {
				return takes("NAME", "SOURCE")(command, args)
			}
			var err error
			given.flags.VisitAll(func(flag *pflag.Flag) {
				// A move is said once, and so need not stay in the file.
				if flag.Changed && !strings.HasSuffix(flag.Name, "-moved") {
					err = fmt.Errorf("with --file, %s belongs in the file", flag.Name)
				}
			})
			return errors.Join(err, takes()(command, args))
		},
		RunE: func(command *cobra.Command, args []string) error {
			if opts.file == "" {
				given.spec.Name, given.spec.Source = args[0], args[1]
				return a.create(command.Context(), []*request{given}, opts)
			}
			requests, err := readRequests(opts.file, given.opts.Moved)
			if err != nil {
				return err
			}
			return a.create(command.Context(), requests, opts)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&opts.file, "file", "f", "", "a YAML `file` of feeds, or - for standard input")
	command.Flags().BoolVar(&opts.prune, "prune", false, "drop the served feeds that the file does not have")
	command.Flags().BoolVar(&opts.dryRun, "dry-run", false, "check, and say what would be done, but change nothing")
	command.Flags().AddFlagSet(given.flags)
	a.addStateFlag(command)
	return command
}

func (a *app) create(ctx context.Context, requests []*request, opts createOptions) (err error) {
	var store state.Store
	if opts.dryRun {
		store, err = a.storeForTrial(ctx)
	} else {
		store, err = endpoint.State(ctx, a.state, true)
	}
	if err != nil {
		return err
	}
	if err = a.storeAll(ctx, store, requests, opts); err == nil && opts.prune {
		err = a.prune(ctx, store, requests, opts.dryRun)
	}
	if err == nil && !opts.dryRun {
		a.console.say("Servers of this state store take it from here: spanfeed serve%s", a.stateFlag())
	}
	return closeAfter(ctx, store, err)
}

// storeAll checks every request before it stores any.
func (a *app) storeAll(ctx context.Context, store state.Store, requests []*request, opts createOptions) error {
	if err := refuseSharedSinks(requests); err != nil {
		return err
	}
	var definitions []control.Definition
	for _, r := range requests {
		if opts.byServer && r.isStored(ctx, store) {
			continue
		}
		definition, err := a.define(ctx, store, r)
		if err != nil {
			return r.cite(err)
		}
		definitions = append(definitions, definition)
	}
	do, verb := control.Definition.Store, "is"
	if opts.dryRun {
		do, verb = control.Definition.Try, "would be"
	}
	for _, definition := range definitions {
		outcome, err := do(definition, ctx, store, opts.file != "")
		if err != nil {
			return err
		}
		if said := describeOutcome(definition, verb, outcome); opts.byServer {
			a.console.logger().Info(said, "file", opts.file)
		} else {
			a.console.say("%s", said)
		}
	}
	return nil
}

func describeOutcome(definition control.Definition, verb string, outcome control.Outcome) string {
	said := fmt.Sprintf("The feed %q %s %s.", definition.Name(), verb, outcome)
	if outcome == control.Updated && len(definition.Changes) > 0 {
		said += " That changes its " + strings.Join(definition.Changes, ", ") + "."
	}
	return said
}

func (a *app) define(ctx context.Context, store state.Store, r *request) (control.Definition, error) {
	plan, when, err := r.plan()
	if err != nil {
		return control.Definition{}, err
	}
	return control.Define(ctx, store, plan, when, a.feedOptions(r.opts))
}

// isStored is false after any error, which a check of the request then reports.
func (r *request) isStored(ctx context.Context, store state.Store) bool {
	plan, when, err := r.plan()
	if err != nil {
		return false
	}
	stored, _ := control.IsStored(ctx, store, plan, when)
	return stored
}

func (r *request) plan() (feed.Plan, *state.Schedule, error) {
	when, err := r.checkFlags()
	if err != nil {
		return feed.Plan{}, nil, err
	}
	plan, err := endpoint.Plan(r.spec, os.Stdout)
	return plan, when, err
}

// checkFlags refuses flags that do not go together, and returns the schedule, if there is one.
func (r *request) checkFlags() (*state.Schedule, error) {
	r.spec.Export, r.schedule.FirstRunNow = r.flags.Changed("schedule"), r.firstRun == "now"
	when, misplaced, why := &r.schedule, streamFlags, "--%s is for a feed that streams, and --schedule makes exports"
	if !r.spec.Export {
		when, misplaced, why = nil, scheduleFlags, "--%s needs --schedule"
	}
	for _, name := range misplaced {
		if r.flags.Changed(name) {
			return nil, fault.Usage.Errorf(why, name)
		}
	}
	return when, nil
}
