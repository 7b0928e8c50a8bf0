package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanfeed/spanfeed/internal/control"
	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/state"
)

func (a *app) alterCommand() *cobra.Command {
	var wanted edits
	command := &cobra.Command{
		Use:   "alter NAME",
		Short: "Change a feed's tables, rules, policies or sinks, and keep its place",
		Long: `Change a feed that servers run. It takes the flags of "create". A repeatable one
adds to the feed's list, and any other replaces its value. --remove takes away.
A sink that is added gets a scan of its own. A feed that had stopped goes on.

A feed of "spanfeed run" has the flags of its last start, so start it with others
to change it. Only a sink must be taken out with this command.`,
		Example: `  spanfeed alter shop --into iceberg:lake
  spanfeed alter shop --mask users:email=hash --exclude audit_log
  spanfeed alter shop --remove table=refunds --remove into=out --remove max-retained`,
		Args: func(command *cobra.Command, args []string) error {
			if err := takes("NAME")(command, args); err != nil || len(wanted.set)+len(wanted.remove) > 0 {
				return err
			}
			return errors.New("alter needs a flag that says what to change, as in:\n" + command.Example)
		},
		ValidArgsFunction: a.completeFeed,
		RunE: func(command *cobra.Command, args []string) error {
			return a.withStore(command.Context(), func(store state.Store) error {
				record, err := state.Find(command.Context(), store, args[0])
				switch {
				case err != nil:
					return err
				case record.Service == nil:
					return a.alterUnserved(command.Context(), store, record, wanted)
				}
				return a.alterServed(command.Context(), store, record, wanted)
			})
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringArrayVar(&wanted.remove, "remove", nil,
		"take a value out of a list, as `flag=value`; a table as the value takes all its rules of that flag; a flag alone goes back to its default; repeatable")
	command.Flags().BoolVar(&wanted.dryRun, "dry-run", false, "check, and say what would be done, but change nothing")
	alterable().flags.VisitAll(func(flag *pflag.Flag) {
		flag.Value, flag.DefValue = noted{flag.Value, flag.Name, &wanted}, strings.TrimSuffix(flag.DefValue, "[]")
		command.Flags().AddFlag(flag)
	})
	a.addStateFlag(command)
	return command
}

// alterable returns a request that also has the source as a flag.
func alterable() *request {
	r := newRequest()
	r.flags.SortFlags = false
	r.flags.StringVar(&r.spec.Source, "source", "", "the `source` with other options or another user; a new address needs --source-moved")
	return r
}

// noted is a flag that notes what it is given.
type noted struct {
	pflag.Value
	name string
	in   *edits
}

func (n noted) Set(value string) error {
	n.in.set = append(n.in.set, setting{n.name, value})
	return n.Value.Set(value)
}

func (a *app) alterServed(ctx context.Context, store state.Store, record *state.Record, wanted edits) error {
	r := alterable()
	r.spec, r.opts.Moved.Altered = record.Spec, true
	if when := record.Service.Schedule; when != nil {
		if r.schedule = *when; when.FirstRunNow {
			r.firstRun = "now"
		}
	}
	if err := wanted.apply(r); err != nil {
		return err
	}
	r.flags.Lookup("schedule").Changed = r.schedule.Cron != ""
	definition, err := a.define(ctx, store, r)
	if err != nil {
		return a.offerToRemoveRules(err, wanted, r.spec)
	}
	if wanted.dryRun {
		outcome, err := definition.Try(ctx, store, true)
		if err == nil {
			a.console.say("%s", describeOutcome(definition, "would be", outcome))
		}
		return err
	}
	outcome, err := definition.Alter(ctx, store, record)
	if err != nil {
		return err
	}
	a.console.say("%s", describeOutcome(definition, "is", outcome))
	if file := record.Service.File; file != "" && outcome == control.Updated {
		a.console.logger().Warn("a server defines this feed from a file, which it applies at each start and reload; that will undo this change, or be refused",
			"file", file, "fix", "make the same change in the file")
	}
	if halt := record.Service.Halt; halt != nil && halt.State == state.Paused {
		a.console.say("It is paused. To go on:\n  %s", a.goOnLine(definition.Name(), nil))
	}
	return nil
}

// offerToRemoveRules gives the whole command, if a table that is taken out leaves rules behind.
func (a *app) offerToRemoveRules(err error, wanted edits, spec state.Spec) error {
	var flags []string
	for _, removal := range wanted.remove {
		if flag, table := parseRemoval(removal); flag == "table" && table != "" {
			for _, rule := range spec.RulesNaming(table) {
				flags = append(flags, "--remove", rule)
			}
		}
	}
	if len(flags) == 0 || fault.KindOf(err) != fault.Usage {
		return err
	}
	return fault.Usage.Errorf("%w", err).Advise("Take the table's rules out with it:\n  spanfeed %s", fault.ShellWords(slices.Concat(a.redactedArgs(), flags)))
}

func (a *app) alterUnserved(ctx context.Context, store state.Store, record *state.Record, wanted edits) error {
	var addresses, locations []string
	for _, removal := range wanted.remove {
		if flag, value := parseRemoval(removal); flag == "into" && value != "" {
			address, err := findSink(record.Sinks, value, record.Spec.SinkSettings)
			if err != nil {
				return err
			}
			addresses = append(addresses, address)
			locations = append(locations, locationsOf(address, value, &record.Spec)...)
		}
	}
	if len(wanted.set) > 0 || len(addresses) < len(wanted.remove) {
		return fault.Usage.Errorf("no server runs the feed %q, so it has the flags of the command that does", record.Spec.Name).
			Advise("Start that command again with the flags that you want. It may name more sinks too.\nHere you can only take a sink out, with --remove into=SINK.")
	}
	if wanted.dryRun {
		a.console.say("The feed %q would no longer write into %s.", record.Spec.Name, strings.Join(addresses, " and "))
		return nil
	}
	if err := control.RemoveSinks(ctx, store, record.Spec.Name, addresses, locations); err != nil {
		return err
	}
	a.console.say("The feed %q no longer writes into %s, which is left as it is. Start the feed without that --into.", record.Spec.Name, strings.Join(addresses, " and "))
	return nil
}

// findSink returns the one of some addresses that a user means: by itself, as "status" shows it, or by its location.
func findSink(addresses []string, given string, settings state.SinkSettings) (string, error) {
	if slices.Contains(addresses, given) {
		return given, nil
	}
	if target, err := endpoint.Sink(given, settings, io.Discard); err == nil && slices.Contains(addresses, target.Address) {
		return target.Address, nil
	}
	return "", fault.Usage.Errorf("the feed has no sink %s", endpoint.SecretFlag("--into", given)).Advise("It has %s.", strings.Join(addresses, " and "))
}

// locationsOf returns those of a spec's sinks that have an address, or are stored as the given one would be.
func locationsOf(address, given string, spec *state.Spec) []string {
	return slices.DeleteFunc(slices.Clone(spec.Into), func(location string) bool {
		target, err := endpoint.Sink(location, spec.SinkSettings, io.Discard)
		return location != endpoint.SecretFlag("--into", given) && (err != nil || target.Address != address)
	})
}
