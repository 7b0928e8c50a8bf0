package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder"
)

func (a *app) compactCommand() *cobra.Command {
	var (
		olderThan time.Duration
		opts      folder.CompactOptions
	)
	command := &cobra.Command{
		Use:   "compact FOLDER",
		Short: "Replace a folder's old files by the rows that they fold to",
		Long: `Replace the old files of an NDJSON folder or bucket by the rows that they fold
to. That erases deleted rows and earlier versions. The feed may run meanwhile, and
the command may be killed at any point. A reader that has not come as far loses
the single changes, so give --older-than more time than your readers lag.`,
		Example: `  spanfeed compact out
  spanfeed compact s3://feeds/shop --older-than 168h`,
		Args: takes("FOLDER"),
		RunE: func(command *cobra.Command, args []string) error {
			if olderThan < 0 {
				return fault.Usage.Errorf("--older-than %v is negative", olderThan).Advise("Give a duration such as --older-than 24h.")
			} else if olderThan > 0 {
				opts.Before = time.Now().Add(-olderThan)
			}
			f, err := endpoint.Folder(command.Context(), args[0])
			if err != nil {
				return err
			}
			done, err := f.Compact(command.Context(), opts)
			if err != nil {
				return a.offerToAcceptMissing(err)
			}
			fmt.Println(describeCompaction(done))
			return nil
		},
	}
	command.Flags().DurationVar(&olderThan, "older-than", 0, "keep every message of this last `duration`")
	command.Flags().StringArrayVar(&opts.AcceptMissing, "accept-missing", nil, "give up the missing files of this `table` for good, and keep the rows of those that are left")
	return command
}

// offerToAcceptMissing adds the way on for a table that no resync mends.
func (a *app) offerToAcceptMissing(err error) error {
	missing, ok := errors.AsType[*folder.MissingFilesError](err)
	if !ok {
		return err
	}
	var flags []string
	for _, topic := range missing.Topics {
		flags = append(flags, "--accept-missing", topic)
	}
	return fault.Failed.Errorf("%w", err).Advise(
		"%s\nOr, to give up the missing files for good:\n  %s", fault.RemedyOf(err), a.again(flags))
}

func describeCompaction(done folder.Compacted) string {
	upTo := done.Cut.Time().Format("2006-01-02 15:04:05 UTC")
	switch {
	case done.Cut.IsZero():
		return "Nothing to compact: the folder has no files before a resolved timestamp that is old enough."
	case done.Written == 0 && done.Removed == 0:
		return "Nothing to compact: the folder is already compacted up to " + upTo + "."
	}
	return fmt.Sprintf("Compacted up to %s: wrote %s in %s, and removed %s.",
		upTo, plural(done.Rows, "row"), plural(int64(done.Written), "file"), plural(int64(done.Removed), "file"))
}
