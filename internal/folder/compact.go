package folder

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/storage"
)

// CompactOptions say how far to compact.
type CompactOptions struct {
	// Before, unless it is zero, is the latest time of the cut.
	Before time.Time
	// FileSize is the size at which a file is ended. 0 is 64 MiB.
	FileSize int64
	// AcceptMissing has the topics whose files are folded though some are gone. From then on those count as replaced.
	AcceptMissing []string
}

// Compacted says what a compaction has done.
type Compacted struct {
	// Cut is the resolved timestamp up to which the folder is now compacted, or zero.
	Cut change.Timestamp
	// Rows is how many it wrote, and Written and Removed count files.
	Rows             int64
	Written, Removed int
}

// Compact replaces the files before a resolved timestamp, the cut, by their fold.
//
// The fold is written as a scan at the cut would be: each row with the cut as its
// timestamp, and then a sweep. That drops every row of the older files, so the folder
// folds to the same tables whichever of them are still there, and a reader that has
// missed a delete loses the row to the sweep. The steps are:
//
//  1. Publish the rows, and then the sweeps, under a run of their own.
//  2. Write the record.
//  3. Remove all that sorts before the files of the greatest compaction with a record.
//
// No file is ever changed, and none is removed before a whole fold sorts after it.
// So it needs no lock against the feed or another compaction, and can be killed at any point.
func (f *Folder) Compact(ctx context.Context, opts CompactOptions) (done Compacted, err error) {
	for try := 1; ; try++ {
		done, err = f.foldOldFiles(ctx, opts)
		// Another compaction, or the start of the feed, has removed a file or a draft.
		if gone := errors.Is(err, ErrCompacted) || errors.Is(err, fs.ErrNotExist); !gone || try == mostTries {
			break
		}
	}
	if err == nil {
		done.Cut, done.Removed, err = f.removeReplaced(ctx)
	}
	if err == nil && len(opts.AcceptMissing) > 0 {
		err = f.requireAccepted(ctx, opts.AcceptMissing)
	}
	if _, explained := errors.AsType[*fault.Error](err); err != nil && !explained && ctx.Err() == nil {
		err = fault.Failed.Errorf("cannot compact the folder %s: %w", f.store, err).
			Advise("Nothing is lost. Mend that, and run the same command again. It needs room for one copy of the tables.")
	}
	return done, err
}

// requireAccepted fails if the cut came too early to cover what some topics lack.
func (f *Folder) requireAccepted(ctx context.Context, topics []string) error {
	err := f.RequireWhole(ctx, topics)
	if missing, ok := errors.AsType[*MissingFilesError](err); ok {
		return fault.Failed.Errorf("the missing files of the table %q could not be given up, since no resolved timestamp that is old enough follows them", missing.Topics[0]).
			Advise("Let the feed catch up. Then run the same command, without --older-than.")
	}
	return err
}

// errRagged is for a cut that a later message precedes, as one does when a replay has yet to reach it.
var errRagged = errors.New("a message before the cut is newer than it")

func (f *Folder) foldOldFiles(ctx context.Context, opts CompactOptions) (Compacted, error) {
	c, err := f.look(ctx, listing{})
	switch {
	case err != nil:
		return Compacted{}, err
	case c.marker.Feed == change.Feed{}:
		return Compacted{}, fault.Usage.Errorf("the folder %s has no %s, so it is not a feed's", f.store, layout.MarkerName).
			Advise("Name the folder that a feed was given with --into.")
	case c.marker.Format.Tabular():
		return Compacted{}, fault.Usage.Errorf("the folder %s was written with --format %s, and only NDJSON can be compacted", f.store, c.marker.Format).
			Advise("For tables that are kept small, give the feed a lake: --into iceberg:FOLDER.")
	}
	tally, err := f.tally(ctx, c)
	if err != nil {
		return Compacted{}, err
	}
	lacks := c.lacks(tally, nil)
	isAccepted := func(l lack) bool { return slices.Contains(opts.AcceptMissing, l.topic) }
	if err := f.refuse(c.marker.Feed, slices.DeleteFunc(slices.Clone(lacks), isAccepted)); err != nil {
		return Compacted{}, err
	}
	old := upToLast(c.files, func(resolved layout.File) bool {
		return opts.Before.IsZero() || !resolved.Stamp.Time().After(opts.Before)
	})
	done, err := f.replace(ctx, c, tally, old, lacks, opts)
	if errors.Is(err, errRagged) {
		if old, err = f.upToCleanCut(ctx, old); err == nil {
			done, err = f.replace(ctx, c, tally, old, lacks, opts)
		}
	}
	return done, err
}

// upToLast returns the files up to and with the last resolved one that fits.
func upToLast(files []layout.File, fits func(layout.File) bool) []layout.File {
	for i, file := range slices.Backward(files) {
		if file.Ext == layout.Resolved && fits(file) {
			return files[:i+1]
		}
	}
	return nil
}

// upToCleanCut returns the files up to the last resolved timestamp that no later message precedes.
func (f *Folder) upToCleanCut(ctx context.Context, files []layout.File) ([]layout.File, error) {
	var newest, clean change.Timestamp
	err := (&fileReader{Folder: f}).each(ctx, files, nil, func(m Message) error {
		if m.Updated.Compare(newest) >= 0 {
			if newest = m.Updated; m.Kind == Resolved {
				clean = newest
			}
		}
		return nil
	})
	return upToLast(files, func(resolved layout.File) bool { return resolved.Stamp == clean }), err
}

// replace writes the fold of the first files, which end with the cut, and its record.
// To give up what is lacking takes a new record, even at the last one's cut.
func (f *Folder) replace(ctx context.Context, c contents, tally *layout.Tally, old []layout.File, lacks []lack, opts CompactOptions) (Compacted, error) {
	if len(old) == 0 || len(lacks) == 0 && (len(old) == 1 || old[len(old)-1].Stamp.Compare(c.compaction.ID.Cut) <= 0) {
		return Compacted{}, nil
	}
	id := layout.NewCompactionID(old[len(old)-1].Stamp)
	record := layout.Compaction{ID: id, Version: layout.CompactionVersion, Replaced: c.replacedPart(tally, len(old))}
	record.Accepted = slices.Clone(c.accepted(tally))
	for _, l := range lacks {
		if !tally.Gap.IsZero() && !slices.Contains(record.Accepted, l.key) {
			record.Accepted = append(record.Accepted, l.key)
		}
	}
	w := newFoldWriter(f, id, opts.FileSize)
	defer w.discardDrafts()
	if err := w.writeAll(ctx, old); err != nil {
		w.withdraw(ctx)
		return Compacted{}, err
	}
	record.Written = w.written
	// After an error the record may be there all the same, so the files stay.
	return Compacted{Rows: w.rows, Written: len(w.published)}, f.store.Replace(ctx, id.RecordName(), record.Text())
}

// replacedPart returns the part of a tally that the first n files and the earlier compactions make up.
func (c *contents) replacedPart(tally *layout.Tally, n int) layout.Tally {
	part := layout.Tally{Through: c.compaction.Replaced.Through, Gap: tally.Gap, Topics: map[string]layout.Count{}}
	for _, file := range c.files[:n] {
		if file.Ext != layout.Resolved && !file.Folded() {
			part.Through = file.Place()
		}
	}
	later, _ := (&contents{files: c.files[n:]}).count(tally)
	for key, count := range tally.Topics {
		if count.Since.Compare(c.files[n-1].Stamp) <= 0 {
			part.Topics[key] = layout.Count{Since: count.Since, Files: max(0, count.Files-later[key])}
		}
	}
	return part
}

// removeReplaced removes what the greatest compaction has made needless, also if another process wrote that one.
func (f *Folder) removeReplaced(ctx context.Context) (cut change.Timestamp, removed int, _ error) {
	id, err := f.lastCompaction(ctx)
	if err != nil || id.IsZero() {
		return cut, 0, err
	}
	// Its writer may have died before its record was durable.
	if err := f.store.Sync(ctx, ""); err != nil {
		return cut, 0, err
	}
	paths, err := f.store.List(ctx, "")
	if err != nil {
		return cut, 0, err
	}
	var files, records []string
	days := map[string]bool{}
	// Sweeps go before their rows, so that a reader of another compaction's files never has a sweep alone.
	for _, path := range slices.Backward(paths) {
		if file, ok := layout.Parse(path); ok && (listing{}).reads(file.Ext) && id.Replaces(file) {
			files, days[layout.Day(file.Stamp)] = append(files, path), true
		} else if other, ok := layout.ParseRecordName(path); ok && other.Compare(id) < 0 {
			records = append(records, path)
		}
	}
	if err := f.store.Remove(ctx, slices.Concat(files, records)); err != nil {
		return cut, 0, err
	}
	for _, day := range slices.Sorted(maps.Keys(days)) {
		if err := f.store.Sync(ctx, day); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return cut, 0, err
		}
	}
	return id.Cut, len(files), f.removeFolders(ctx, id)
}

// removeFolders removes the days before a compaction's, and the drafts of those that it has outdone.
func (f *Folder) removeFolders(ctx context.Context, id layout.CompactionID) error {
	dir, ok := f.store.(storage.Directory)
	if !ok {
		return nil
	}
	names, err := f.store.Folders(ctx)
	for _, name := range names {
		_, notDay := time.Parse(time.DateOnly, name)
		other, isDrafts := layout.ParseDraftsFolder(name)
		if notDay == nil && name < layout.Day(id.Cut) || isDrafts && other.Compare(id) <= 0 {
			err = errors.Join(err, dir.RemoveFolder(name))
		}
	}
	return err
}
