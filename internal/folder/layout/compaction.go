package layout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

const (
	// CompactionVersion is that of the format of a compaction's record.
	CompactionVersion = 1

	recordPrefix, recordSuffix = "_spanfeed-compacted-", ".json"
	draftsPrefix               = "_spanfeed-drafts-"

	// firstCompactionRun is above every run of a feed, so that a compaction's files are the last of their stamp.
	firstCompactionRun = 0xff << 56
)

// CompactionID names one attempt to compact a folder. Of those that have a record, the greatest counts.
type CompactionID struct {
	// Cut is the resolved timestamp as of which it folds, and the stamp of its files.
	Cut change.Timestamp
	Run uint64
}

// NewCompactionID returns an ID whose run is above those of earlier attempts.
func NewCompactionID(cut change.Timestamp) CompactionID {
	const randomBits = 14
	return CompactionID{cut, firstCompactionRun | uint64(time.Now().UnixMilli())<<randomBits | rand.Uint64N(1<<randomBits)}
}

// IsZero reports whether the ID stands for no compaction.
func (id CompactionID) IsZero() bool { return id == CompactionID{} }

// Compare orders IDs as their files sort.
func (id CompactionID) Compare(other CompactionID) int {
	return cmp.Or(id.Cut.Compare(other.Cut), cmp.Compare(id.Run, other.Run))
}

// Replaces reports whether a file sorts before those of this compaction, which makes it needless.
func (id CompactionID) Replaces(file File) bool {
	if file.Ext == Resolved {
		return file.Stamp.Compare(id.Cut) < 0
	}
	return file.Compaction().Compare(id) < 0
}

// Folded reports whether a compaction wrote the file, given that it lies in the folder of a spanfeed.
func (f File) Folded() bool { return f.Run >= firstCompactionRun }

// Compaction returns the one that wrote a [File.Folded] file.
func (f File) Compaction() CompactionID { return CompactionID{f.Stamp, f.Run} }

func (id CompactionID) field() string { return fmt.Sprintf("%s-%016x", stampField(id.Cut), id.Run) }

// RecordName returns the name of the compaction's record, which lies at the top.
func (id CompactionID) RecordName() string { return recordPrefix + id.field() + recordSuffix }

// DraftsFolder returns where the compaction writes its files before they are visible.
func (id CompactionID) DraftsFolder() string { return draftsPrefix + id.field() }

// ParseRecordName reads a [CompactionID.RecordName].
func ParseRecordName(name string) (CompactionID, bool) {
	id := parseID(strings.TrimSuffix(strings.TrimPrefix(name, recordPrefix), recordSuffix))
	return id, id.RecordName() == name
}

// ParseDraftsFolder reads a [CompactionID.DraftsFolder].
func ParseDraftsFolder(name string) (CompactionID, bool) {
	id := parseID(strings.TrimPrefix(name, draftsPrefix))
	return id, id.DraftsFolder() == name
}

// parseID leaves it to its caller to see that the result gives the same name again.
func parseID(field string) (id CompactionID) {
	stamp, run, _ := strings.Cut(field, "-")
	id.Cut, _ = parseStamp(stamp)
	id.Run, _ = strconv.ParseUint(run, 16, 64)
	return id
}

// Compaction is the record of one that has written all its files. It is written once, before anything is removed.
type Compaction struct {
	ID      CompactionID `json:"-"`
	Version int          `json:"version"`
	// Replaced is the part of the feed's tally that lies before the cut.
	Replaced Tally `json:"replaced"`
	// Written counts its own files, by [TallyKey].
	Written map[string]int64 `json:"written"`
	// Accepted has the keys of the topics for which the operator has given up the files of [Tally.Gap].
	Accepted []string `json:"accepted,omitempty"`
}

// Text returns the content of the record's file.
func (c Compaction) Text() []byte {
	text, _ := json.Marshal(c) // Strings and numbers always encode.
	return append(text, '\n')
}

// ParseCompaction reads a record in the given folder. It refuses a format that is newer than this program.
func ParseCompaction(id CompactionID, text []byte, folder string) (Compaction, error) {
	c := Compaction{ID: id}
	err := json.Unmarshal(text, &c)
	switch {
	case c.Version > CompactionVersion:
		return Compaction{}, fault.Usage.Errorf("%s in the folder %s has version %d, and this spanfeed knows only version %d", id.RecordName(), folder, c.Version, CompactionVersion).
			Advise("Use a newer spanfeed.")
	case err != nil || c.Version < 1:
		return Compaction{}, fault.Failed.Errorf("%s in the folder %s is damaged", id.RecordName(), folder).
			Advise("Restore that file from a backup. Or remove it, and have the feed send its tables again.")
	}
	return c, nil
}
