package sink

import (
	"context"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// Target is a sink that is not yet opened, and all that callers may know of its kind.
type Target struct {
	// Address tells it from any other sink, and names it in messages. It holds no secret.
	Address string
	// Stored is the form in which to store its location.
	Stored string
	// Bulky is set if frequent flushes would leave it with many small files.
	Bulky bool
	// AppliesSweeps is set if it removes the rows of a sweep itself, and of a range
	// sweep too. Any other passes them on as messages, to consumers that may know no range.
	AppliesSweeps bool
	// Exclusive is set if no second feed can write into it.
	Exclusive bool
	// Stdout is set if it is the standard output of this process.
	Stdout bool
	// AppendOnly names the tables that the feed must treat as --append-only does, since the sink sends their rows as events.
	AppendOnly []string

	Open func(context.Context, Options) (Sink, error)
	// Alike reports whether an address is of the same kind of sink, which could have moved here.
	Alike func(address string) bool
	// Expect, if it is set, takes the topics of all the feed's tables before anything
	// is made in the source. It refuses those that the sink could not keep apart.
	Expect func(topics []string) error
	// SubFolder, if it is set, returns the sink that writes a folder inside this one.
	SubFolder func(name string) (Target, error)
	// Remove is set with SubFolder. It removes the output, unless that is not the feed's own.
	Remove func(context.Context, change.Feed) error
}

// SubFolders returns the sinks that write a folder of one name inside each of the targets.
func SubFolders(targets []Target, name string) ([]Target, error) {
	inside := make([]Target, len(targets))
	for i, target := range targets {
		if target.SubFolder == nil {
			return nil, fault.Usage.Errorf("a scheduled export writes a sub-folder for each run, which only a folder or a bucket has").
				Advise("Give --into a folder or an s3:// URL.")
		}
		var err error
		if inside[i], err = target.SubFolder(name); err != nil {
			return nil, err
		}
	}
	return inside, nil
}
