package folder

import (
	"context"
	"errors"
)

// Latest calls each with the rows that a topic folds to, in the order that
// [spill.Compare] gives their keys. The slices are valid until each returns. If the
// folder has one topic, it need not be named. It refuses a folder that lacks a file which the fold needs.
func (f *Folder) Latest(ctx context.Context, topic string, each func(key, row []byte) error) error {
	return f.Steadily(ctx, func(f *Folder) error { return f.latest(ctx, topic, each) })
}

func (f *Folder) latest(ctx context.Context, asked string, each func(key, row []byte) error) error {
	c, err := f.lookAtFeed(ctx, nil)
	if err != nil {
		return err
	}
	topics, err := f.topicsOf(ctx, c.files)
	if err != nil {
		return err
	}
	topic, pickErr := f.pick(asked, topics)
	// A topic whose files have all gone is in no listing, so that comes before saying that there is none.
	var needed []string
	switch {
	case asked == "" && len(topics) > 1:
		return pickErr
	case errors.Is(pickErr, ErrNoTopic):
		needed = []string{asked}
	case asked != "":
		needed = []string{topic}
	}
	if err := f.requireWhole(ctx, c, needed); err != nil || asked == "" && len(topics) == 0 {
		return err
	}
	if pickErr != nil {
		return pickErr
	}
	folded := newFold()
	defer folded.versions.Close()
	if err := (&fileReader{Folder: f}).each(ctx, c.files, func(t string) bool { return t == topic }, folded.add); err != nil {
		return err
	}
	return folded.rows(ctx, func(key []byte, v version) error {
		row, _ := v.values()
		return each(key, row)
	})
}
