package folder

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
)

// RequireWhole fails if the folder lacks a file that the fold of one of these topics needs.
func (f *Folder) RequireWhole(ctx context.Context, topics []string) error {
	c, err := f.look(ctx, listing{})
	if err != nil || len(topics) == 0 {
		return err
	}
	return f.requireWhole(ctx, c, topics)
}

// requireWhole checks all topics if it is given none. A folder with no marker cannot be checked.
func (f *Folder) requireWhole(ctx context.Context, c contents, topics []string) error {
	if c.marker.Feed == (change.Feed{}) {
		return nil
	}
	tally, err := f.tally(ctx, c)
	if err != nil {
		return err
	}
	return f.refuse(c.marker.Feed, c.lacks(tally, topics))
}

// lack says in words which files of a topic are missing.
type lack struct{ topic, key, files string }

// lacks returns those of some topics, or of all if it is given none.
func (c *contents) lacks(tally *layout.Tally, topics []string) (lacks []lack) {
	names := map[string]string{}
	for _, topic := range topics {
		names[layout.TallyKey(layout.TopicInNames(topic))] = topic
	}
	fed, folded := c.count(tally)
	if len(topics) == 0 {
		for _, keys := range [][]string{slices.Collect(maps.Keys(tally.Topics)), slices.Collect(maps.Keys(folded))} {
			for _, key := range keys {
				names[key] = layout.TopicOfKey(key)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(names)) {
		topic := names[key]
		count, counted := tally.Topics[key]
		missing := count.Files - fed[key]
		if id := c.compaction.ID; !id.IsZero() && count.Since.Compare(id.Cut) <= 0 {
			missing = max(0, missing-c.compaction.Replaced.Topics[key].Files) + c.compaction.Written[key] - folded[key]
		}
		switch {
		case count.Files == 1 && !count.Since.IsZero() && !c.has(key):
			// Its last message is a sweep, as a dropped table's is, and no row is left for that to drop.
		case missing > 0:
			lacks = append(lacks, lack{topic, key, fmt.Sprintf("%d of the files that the table %q needs", missing, topic)})
		case (counted || folded[key] > 0) && !tally.Gap.IsZero() && count.Since.Compare(tally.Gap) <= 0 && !slices.Contains(c.accepted(tally), key):
			before := tally.Gap.Time().Format("2006-01-02 15:04:05 UTC")
			lacks = append(lacks, lack{topic, key, fmt.Sprintf("files from before %s that the table %q may need", before, topic)})
		}
	}
	return lacks
}

// accepted returns the keys of the topics for which a tally's gap no longer counts.
func (c *contents) accepted(tally *layout.Tally) []string {
	if tally.Gap != c.compaction.Replaced.Gap {
		return nil
	}
	return c.compaction.Accepted
}

// MissingFilesError is in the chain of the error for a fold that lacks files.
type MissingFilesError struct {
	// Topics are those that lack some.
	Topics       []string
	folder, what string
}

func (e *MissingFilesError) Error() string {
	return fmt.Sprintf("the folder %s lacks %s, so its fold would be wrong", e.folder, e.what)
}

// refuse returns nil if nothing is lacking.
func (f *Folder) refuse(feed change.Feed, lacks []lack) error {
	if len(lacks) == 0 {
		return nil
	}
	missing := &MissingFilesError{folder: f.store.String(), what: lacks[len(lacks)-1].files}
	for _, l := range lacks {
		missing.Topics = append(missing.Topics, l.topic)
	}
	if len(lacks) > 1 {
		missing.what += fmt.Sprintf(", and files of %d more", len(lacks)-1)
	}
	return fault.Failed.Errorf("%w", missing).
		Advise("To keep a folder small, compact it in place of removing its files.\n"+
			"Put the files back, or run the export again if they are an export's. A feed can send a table again, unless that is\n"+
			"append-only or no longer followed. Run this, with the feed's --state if it has one, and let the feed catch up:\n  %s", resyncCommand(feed, missing.Topics))
}

// count returns by [layout.TallyKey] how many files are there: of those in a tally, and of the compaction's.
func (c *contents) count(tally *layout.Tally) (fed, folded map[string]int64) {
	fed, folded = map[string]int64{}, map[string]int64{}
	for _, file := range c.files {
		switch key := layout.TallyKey(file.Topic); {
		case file.Ext == layout.Resolved:
		case file.Folded():
			folded[key]++
		case file.Stamp.Compare(tally.Topics[key].Since) >= 0:
			fed[key]++
		}
	}
	return fed, folded
}

func (c *contents) has(key string) bool {
	return slices.ContainsFunc(c.files, func(file layout.File) bool { return layout.TallyKey(file.Topic) == key })
}

// resyncCommand returns the one that has some topics sent again. Unless --table can name them as one, it has all sent.
func resyncCommand(feed change.Feed, topics []string) string {
	command := "spanfeed resync " + fault.ShellWord(feed.Name)
	if len(topics) == 1 && layout.TallyKey(topics[0]) == topics[0] {
		command += " --table " + fault.ShellWord(topics[0])
	}
	return command
}
