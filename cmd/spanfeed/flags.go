package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spanfeed/spanfeed/internal/bytesize"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/feed"
	"github.com/spanfeed/spanfeed/internal/state"
)

func addTableFlags(flags *pflag.FlagSet, spec *state.Spec) {
	flags.StringArrayVar(&spec.Tables, "table", nil, "a `table` to take; commas and * are allowed, and '*.*' is every schema (default: those of public)")
	flags.StringArrayVar(&spec.Exclude, "exclude", nil, "a `table` to leave out, written as for --table")
}

func addIntoFlag(flags *pflag.FlagSet, spec *state.Spec, byDefault string) {
	flags.StringArrayVar(&spec.Into, "into", nil,
		"a `sink`: a folder, search:FOLDER, sqlite:FILE, iceberg:FOLDER, or a URL of postgres, s3, iceberg+s3, kafka, http(s) or opensearch; repeatable"+byDefault)
}

// addScanFlags adds the flags of every feed that has a state.
func addScanFlags(flags *pflag.FlagSet, spec *state.Spec) {
	flags.SortFlags = false
	addIntoFlag(flags, spec, " (default: standard output)")
	addTableFlags(flags, spec)
	flags.IntVar(&spec.ScanWorkers, "scan-workers", 0, "how many connections scan at a time (default: up to 4)")
	flags.Int64Var(&spec.ScanRate, "scan-rate", 0, "the most `rows` to scan a second (default: no limit)")
	flags.Var((*interval)(&spec.CheckpointInterval), "checkpoint-interval",
		"how often to flush, store the high-water mark and resolve (default 1s; 30s into a bucket, a lake or Parquet)")
	flags.Var((*interval)(&spec.ScanCheckpointInterval), "scan-checkpoint-interval",
		"how often to flush and store which spans are done (default 2s; 30s into a bucket, a lake or Parquet)")
	addFileFlags(flags, spec)
	addRemoteFlags(flags, &spec.RemoteSettings)
}

// addStreamFlags adds the flags of a feed that follows its source.
func addStreamFlags(flags *pflag.FlagSet, spec *state.Spec) {
	flags.Var((*yesOrNo)(&spec.SkipInitialScan), "initial-scan", "whether a new feed starts with the existing rows")
	addPolicyFlags(flags, spec)
	flags.Var(choice(&spec.OnPartitionDrop, "rescan", "sweep", "keep"), "on-partition-drop",
		"what to do when a partition is dropped, detached or truncated (default: sweep if every sink is a replica, a lake, a search index or OpenSearch, else rescan)")
	flags.Lookup("on-partition-drop").DefValue = ""
	flags.Var((*size)(&spec.MaxRetained), "max-retained", "past this much retained log, release it and lose the history (default: only warn, from 1GiB)")
	addKeylessFlag(flags, spec)
	flags.Var((*interval)(&spec.KeylessInterval), "keyless-interval", "the least time between two scans of a table that has no key (default 10m)")
}

func addKeylessFlag(flags *pflag.FlagSet, spec *state.Spec) {
	flags.Var(choice(&spec.Keyless, "skip", "scan"), "keyless", "whether a table that has no key is left out, or scanned again when it was written to")
}

func addPolicyFlags(flags *pflag.FlagSet, spec *state.Spec) {
	flags.Var(choice(&spec.OnSchemaChange, "backfill", "nobackfill", "stop"), "on-schema-change", "what to do when a migration changes values")
	flags.Var(choice(&spec.OnHistoryLoss, "stop", "rescan"), "on-history-loss", "what to do when changes can no longer be read")
}

func addMovedFlags(flags *pflag.FlagSet, opts *feed.Options) {
	flags.BoolVar(&opts.Moved.Source, "source-moved", false, "accept a new address for the feed's source, as after a failover; its history is still checked")
	flags.BoolVar(&opts.Moved.Sinks, "sink-moved", false, "accept new addresses for the feed's sinks, which have all that was delivered")
}

// oneOf is a flag that takes one of a few words. The first is the default.
type oneOf[T ~string] struct {
	value *T
	words []string
}

func choice[T ~string](value *T, words ...string) pflag.Value { return oneOf[T]{value, words} }

func (o oneOf[T]) Type() string { return strings.Join(o.words, "|") }

func (o oneOf[T]) reset() { *o.value = "" }

func (o oneOf[T]) String() string {
	if *o.value == "" {
		return o.words[0]
	}
	return string(*o.value)
}

func (o oneOf[T]) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(o.words, word) {
		return fmt.Errorf("it takes %s", strings.Join(o.words, " or "))
	}
	*o.value = T(word)
	return nil
}

// yesOrNo is true for no, so that its zero value is the default.
type yesOrNo bool

func (*yesOrNo) Type() string { return "yes|no" }

func (y *yesOrNo) String() string {
	if *y {
		return "no"
	}
	return "yes"
}

func (y *yesOrNo) Set(word string) error {
	switch strings.ToLower(word) {
	case "yes", "true":
		*y = false
	case "no", "false":
		*y = true
	default:
		return errors.New("it takes yes or no")
	}
	return nil
}

type size bytesize.Size

func (*size) Type() string { return "size" }

func (s *size) reset() { *s = 0 }

func (s *size) String() string {
	if *s == 0 {
		return ""
	}
	return bytesize.Size(*s).String()
}

func (s *size) Set(text string) error {
	parsed, err := bytesize.Parse(text)
	*s = size(parsed)
	return err
}

type interval time.Duration

func (*interval) Type() string { return "duration" }

func (i *interval) reset() { *i = 0 }

func (i *interval) String() string {
	if *i == 0 {
		return ""
	}
	return time.Duration(*i).String()
}

func (i *interval) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed <= 0 {
		return errors.New("it takes a duration with its unit, such as 500ms or 10s")
	}
	*i = interval(parsed)
	return nil
}

var inDays = regexp.MustCompile(`\d ?[dw]`)

// suggestFlag names the flag that an unknown one is nearest to, and the unit that a duration needs.
func suggestFlag(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "duration" && inDays.MatchString(invalid.GetValue()) {
		return fmt.Errorf("%w; the largest unit is the hour, so a week is 168h", err)
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if nearest := nearestFlag(unknown.GetSpecifiedName(), command.Flags()); nearest != "" && unknown.GetSpecifiedShortnames() == "" {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest) //nolint:revive,staticcheck // It is a question.
	}
	return err
}

func nearestFlag(name string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return fault.Nearest(name, names)
}
