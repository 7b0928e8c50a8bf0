package main

import (
	"bufio"
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/folder/views"
)

func (a *app) readCommand() *cobra.Command {
	var (
		follow, latest, asViews bool
		tables                  []string
	)
	command := &cobra.Command{
		Use:   "read FOLDER",
		Short: "Print a folder's messages in order, or the rows that they fold to",
		Long: `Print the messages in a feed's folder in order, each once. With --latest, print
instead the rows of one table as they now stand. With --views, print the SQL that
gives DuckDB a view of each table in a CSV or Parquet folder. A lake of Iceberg
tables needs none of this: its readers query it as it is.`,
		Example: `  spanfeed read out
  spanfeed read out --follow
  spanfeed read out --latest --table orders
  spanfeed read dump --views | duckdb dump.duckdb`,
		Args: takes("FOLDER"),
		RunE: func(command *cobra.Command, args []string) error {
			if latest && (follow || len(tables) > 1) {
				return fault.Usage.Errorf("--latest prints one table as it is now").Advise("Give it one --table, and no --follow.")
			}
			if asViews && (follow || latest) {
				return fault.Usage.Errorf("--views prints SQL, and no rows").Advise("Give it no --follow and no --latest. The views follow the folder by themselves.")
			}
			a.stoppable = follow
			ctx, out := command.Context(), bufio.NewWriterSize(os.Stdout, 256<<10)
			f, err := endpoint.Folder(ctx, args[0])
			if err != nil {
				return err
			}
			switch {
			case latest:
				err = printLatest(ctx, out, f, append(tables, "")[0])
			case asViews:
				err = a.printViews(ctx, out, f, tables)
			default:
				err = a.printMessages(ctx, out, f, tables, follow)
			}
			return errors.Join(err, out.Flush())
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "wait for new files")
	command.Flags().BoolVar(&latest, "latest", false, "print the folded rows of one table")
	command.Flags().BoolVar(&asViews, "views", false, "print DuckDB's views of a CSV or Parquet folder")
	command.Flags().StringArrayVar(&tables, "table", nil, "a `table` to print; without --latest, commas and * are allowed")
	return command
}

func printLatest(ctx context.Context, out *bufio.Writer, f *folder.Folder, topic string) error {
	return f.Latest(ctx, topic, func(_, row []byte) error {
		_, _ = out.Write(row) // The writer keeps its error.
		return out.WriteByte('\n')
	})
}

func (a *app) printViews(ctx context.Context, out *bufio.Writer, f *folder.Folder, tables []string) error {
	var chosen func(string) bool
	if len(tables) > 0 {
		if err := f.Require(ctx, tables); err != nil {
			return err
		}
		chosen = change.Selection{Include: tables}.Takes
	}
	survey, err := f.Survey(ctx, chosen)
	if err != nil {
		return err
	}
	if survey.Resolved.IsZero() {
		a.console.logger().Warn("the feed's first scan is not complete, so these views only say so", "fix", "print them again once it is")
	}
	if err := a.warnOfMissingFiles(ctx, f, survey.Tables); err != nil {
		return err
	}
	for _, table := range survey.Tables {
		if table.Obstacle != nil {
			a.console.logger().Warn("a view will fail: "+table.Obstacle.Error(), "table", table.Topic, "fix", fault.RemedyOf(table.Obstacle))
		}
	}
	if topic, column := views.FirstAsText(survey); topic != "" {
		a.console.logger().Warn("a column that may hold numbers or dates is text in its view, and so compares as text", "table", topic, "column", column,
			"fix", "cast it in your queries, or write a new folder with --into 'FOLDER?format=parquet&types=analytic'")
	}
	_, err = out.WriteString(views.SQL(survey))
	return err
}

// warnOfMissingFiles does not refuse, since a view of what is left serves whoever lets old events expire.
func (a *app) warnOfMissingFiles(ctx context.Context, f *folder.Folder, tables []folder.TableSurvey) error {
	var topics []string
	for _, table := range tables {
		topics = append(topics, table.Topic)
	}
	err := f.RequireWhole(ctx, topics)
	if _, missing := errors.AsType[*folder.MissingFilesError](err); !missing {
		return err
	}
	a.console.logger().Warn("a view will have wrong rows: "+err.Error(), "fix", fault.RemedyOf(err))
	return nil
}

func (a *app) printMessages(ctx context.Context, out *bufio.Writer, f *folder.Folder, tables []string, follow bool) error {
	opts := folder.ReadOptions{Follow: follow, Idle: out.Flush}
	passed := map[string]bool{}
	opts.Passed = func(file layout.File) {
		if !passed[file.Topic] {
			passed[file.Topic] = true
			a.console.logger().Warn("files whose columns the folder does not describe are left out; a later sweep has dropped all their rows", "table", file.Topic, "first", file.Path)
		}
	}
	if len(tables) > 0 {
		if err := f.Require(ctx, tables); err != nil && (!follow || !errors.Is(err, folder.ErrNoTopic)) {
			return err
		}
		opts.Topics = change.Selection{Include: tables}.Takes
	}
	return f.Read(ctx, opts, func(m folder.Message) error {
		_, err := out.Write(m.AppendLine(out.AvailableBuffer()))
		return err
	})
}
