package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spanfeed/spanfeed/internal/bytesize"
	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/engine"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/shape"
	"github.com/spanfeed/spanfeed/internal/sink"
)

// Limits of a spec.
const (
	longestName      = 128
	mostScanWorkers  = 64
	shortestInterval = time.Millisecond
)

// HistoryPolicy says what to do when the log no longer goes on from the checkpoint.
type HistoryPolicy string

// The policies. The empty one is StopOnLoss.
const (
	StopOnLoss   HistoryPolicy = "stop"
	RescanOnLoss HistoryPolicy = "rescan"
)

// Spec is what a user says of a feed. A zero field has its default. It is stored
// with the flags' names as keys.
type Spec struct {
	Name   string   `json:"name"`
	Source string   `json:"source"`
	Into   []string `json:"into,omitempty"`
	// Export is set for only the scan.
	Export bool `json:"export,omitempty"`

	Tables          []string `json:"table,omitempty"`
	Exclude         []string `json:"exclude,omitempty"`
	SkipInitialScan bool     `json:"skip-initial-scan,omitempty"`

	OnSchemaChange  engine.SchemaPolicy    `json:"on-schema-change,omitempty"`
	OnPartitionDrop engine.PartitionPolicy `json:"on-partition-drop,omitempty"`
	OnHistoryLoss   HistoryPolicy          `json:"on-history-loss,omitempty"`
	MaxRetained     bytesize.Size          `json:"max-retained,omitempty"`

	Keyless         KeylessPolicy `json:"keyless,omitempty"`
	KeylessInterval time.Duration `json:"keyless-interval,omitempty"`

	// Before adds the previous row to each message.
	Before bool `json:"before,omitempty"`
	shape.Settings

	Tuning
	SinkSettings
}

// SinkSettings gives the field of a spec a name of its own.
type SinkSettings = sink.Settings

// Tuning is the part of a spec that may change while a feed runs.
type Tuning struct {
	ScanWorkers            int           `json:"scan-workers,omitempty"`
	ScanRate               int64         `json:"scan-rate,omitempty"`
	CheckpointInterval     time.Duration `json:"checkpoint-interval,omitempty"`
	ScanCheckpointInterval time.Duration `json:"scan-checkpoint-interval,omitempty"`
}

// Selection returns the tables that the spec takes.
func (s *Spec) Selection() change.Selection {
	return change.Selection{Include: s.Tables, Exclude: s.Exclude}
}

// Equal reports whether two specs would be stored alike.
func (s *Spec) Equal(other *Spec) bool { return len(s.Differences(other)) == 0 }

// Differences returns the keys under which two specs store different values. They are mostly the names of flags.
func (s *Spec) Differences(other *Spec) (keys []string) {
	mine, theirs := s.members(), other.members()
	all := maps.Clone(mine)
	maps.Copy(all, theirs)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return bytes.Equal(mine[key], theirs[key]) })
}

func (s *Spec) members() (members map[string]json.RawMessage) {
	text, _ := json.Marshal(s) // A spec has only plain values.
	_ = json.Unmarshal(text, &members)
	return members
}

// Validate refuses what is wrong whatever the source and the sinks are.
func (s *Spec) Validate() error {
	switch {
	case s.Name == "" || len(s.Name) > longestName || !utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, unicode.IsControl):
		return fault.Usage.Errorf("%.40q cannot name a feed", s.Name).Advise("Give --name a text of 1 to %d bytes.", longestName)
	case !slices.Contains([]engine.PartitionPolicy{"", engine.RescanTable, engine.SweepRange, engine.KeepRows}, s.OnPartitionDrop):
		return fault.Usage.Errorf("--on-partition-drop is %q", s.OnPartitionDrop).Advise("It takes rescan, sweep or keep.")
	case !slices.Contains([]engine.SchemaPolicy{"", engine.Backfill, engine.NoBackfill, engine.Stop}, s.OnSchemaChange):
		return fault.Usage.Errorf("--on-schema-change is %q", s.OnSchemaChange).Advise("It takes backfill, nobackfill or stop.")
	case !slices.Contains([]HistoryPolicy{"", StopOnLoss, RescanOnLoss}, s.OnHistoryLoss):
		return fault.Usage.Errorf("--on-history-loss is %q", s.OnHistoryLoss).Advise("It takes stop or rescan.")
	case s.MaxRetained < 0 || s.FileSize < 0:
		return fault.Usage.Errorf("a size is negative")
	}
	return cmp.Or(s.validateKeyless(), s.Tuning.Validate(), s.Settings.Validate())
}

// Validate refuses values that are out of range.
func (t Tuning) Validate() error {
	tooShort := func(d time.Duration) bool { return d != 0 && d < shortestInterval }
	switch {
	case t.ScanWorkers < 0 || t.ScanWorkers > mostScanWorkers:
		return fault.Usage.Errorf("--scan-workers is %d", t.ScanWorkers).Advise("It takes 1 to %d.", mostScanWorkers)
	case t.ScanRate < 0:
		return fault.Usage.Errorf("--scan-rate is %d", t.ScanRate).Advise("It takes rows a second, or 0 for no limit.")
	case tooShort(t.CheckpointInterval) || tooShort(t.ScanCheckpointInterval):
		return fault.Usage.Errorf("a checkpoint interval is under %v", shortestInterval).Advise("Give one such as 500ms or 10s.")
	}
	return nil
}

// RescansOnLoss reports whether lost history is answered with a scan. An export has no history to lose.
func (s *Spec) RescansOnLoss() bool { return s.OnHistoryLoss == RescanOnLoss || s.Export }
