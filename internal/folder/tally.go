package folder

import (
	"context"
	"errors"
	"io/fs"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/storage"
)

// LoadTally returns a marker's tally, with the files that a crash or an earlier release has left uncounted.
// It is for the feed, which no stray or damaged file may stop.
func LoadTally(ctx context.Context, store storage.Store, marker layout.Marker) (*layout.Tally, error) {
	f, l := &Folder{store: store}, listing{format: marker.Format, lenient: true}
	if marker.Files != nil {
		l.after = marker.Files.Through
	}
	c, err := f.contentsOf(ctx, marker, func() ([]layout.File, error) { return f.listOnce(ctx, l) })
	if errors.Is(err, ErrCompacted) {
		return nil, fault.Passing.Errorf("the folder %s is compacted again and again", store)
	}
	// A record that cannot be understood counts as lost, which leaves the folds to be refused.
	if err := storeError(err); err != nil {
		return nil, err
	}
	tally, err := f.tally(ctx, c)
	return tally, storeError(err)
}

// storeError returns the store's own error in a reader's, or nil. Its kind tells the feed whether to wait.
func storeError(err error) error {
	if explained, ok := errors.AsType[*fault.Error](err); ok {
		return errors.Unwrap(explained.Err)
	}
	return err
}

// tally returns the marker's, brought up to the last of the files.
func (f *Folder) tally(ctx context.Context, c contents) (*layout.Tally, error) {
	tally := c.compaction.Replaced.Clone()
	if kept := c.marker.Files; kept != nil && kept.Through >= tally.Through {
		tally = kept.Clone()
	}
	reader := &fileReader{Folder: f}
	for _, file := range c.files {
		if file.Folded() && c.compaction.ID.IsZero() {
			tally.Gap = file.Stamp
		}
		if file.Ext == layout.Resolved || file.Empty || file.Folded() || file.Place() <= tally.Through {
			continue
		}
		// After a power loss, the files that a marker had yet to count may have gaps, which the replay fills.
		if c.marker.Files == nil {
			tally.NoteGap(file)
		}
		sweep, err := reader.sweepIn(ctx, file)
		if err != nil {
			return nil, err
		}
		tally.Add(file, sweep)
	}
	return tally, nil
}

// sweepIn returns the timestamp of a file's sweep of its whole topic, or zero. A file that
// is damaged or has just gone has none, so that the files before it stay needed.
func (r *fileReader) sweepIn(ctx context.Context, file layout.File) (sweep change.Timestamp, _ error) {
	if file.Ext != layout.Sweep {
		return sweep, nil
	}
	text, err := storage.ReadAll(ctx, r.store, file.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return sweep, r.unreadable(file, err)
	}
	if m, err := new(parser).parse(text); err == nil && m.Kind == Sweep {
		sweep = m.Updated
	}
	return sweep, nil
}
