package folder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/encode"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/jsonbytes"
)

// schemas is what a fileReader has learnt of a folder of tables.
type schemas struct {
	types       layout.Types
	description *layout.Description
	// known has the schema for each topic and hash in a name, or nil if none is described.
	known map[[2]string]*change.Schema
	// swept has the latest sweep of each topic, as file names have it. It is nil until it is needed.
	swept map[string]change.Timestamp
	// passed, if it is set, is told of each file that is left out.
	passed func(layout.File)
}

// schemaOf returns that of a file, or nil. A description that was read after the file was listed has all that it ever will.
func (r *fileReader) schemaOf(ctx context.Context, file layout.File) (*change.Schema, error) {
	name := [2]string{file.Topic, file.Schema}
	schema, ok := r.known[name]
	if ok {
		return schema, nil
	}
	if schema = r.described(file); schema == nil {
		marker, err := r.marker(ctx)
		if err != nil {
			return nil, err
		}
		if r.description, err = r.describe(ctx, marker); err != nil {
			return nil, err
		}
		r.types = marker.Types
		schema = r.described(file)
	}
	if r.known == nil {
		r.known = map[[2]string]*change.Schema{}
	}
	r.known[name] = schema
	return schema, nil
}

func (s *schemas) described(file layout.File) *change.Schema {
	table := s.description.Find(file.Topic)
	if file.Cut && s.description != nil {
		if i := slices.IndexFunc(s.description.Tables, func(t *layout.Table) bool { return layout.TopicInNames(t.Topic) == file.Topic }); i >= 0 {
			table = s.description.Tables[i]
		}
	}
	if schema := table.Schema(file.Schema, s.types); schema != nil {
		return schema.Of(table.Topic)
	}
	return nil
}

// errUndescribed is in the chain of the error for rows that count, and whose key and types are unknown.
var errUndescribed = errors.New("has columns that the folder does not describe")

// passUndescribed leaves out a file from before the folder was described, if a sweep has dropped all its rows.
func (r *fileReader) passUndescribed(ctx context.Context, file layout.File) error {
	if r.swept == nil {
		files, err := r.listAll(ctx, noTopics)
		if err != nil {
			return err
		}
		if r.swept, _, err = r.sweeps(ctx, files); err != nil {
			return err
		}
	}
	var live bool
	err := r.rows(ctx, file, lastColumn(file), func(row *change.Row) (err error) {
		if row.Updated.IsZero() {
			row.Updated, err = change.ParseTimestamp(jsonbytes.AppendUnquoted(nil, row.Key[1:len(row.Key)-1]))
		}
		if live = row.Updated.Compare(r.swept[file.Topic]) >= 0; live {
			return errEnough
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case live:
		return fault.Usage.Errorf("%s/%s %w, as an older spanfeed wrote it", r.store, file.Path, errUndescribed).
			Advise("Let the feed catch up with this spanfeed. If that is not enough, have the table sent again with\n  %s", resyncCommand(r.feed, []string{file.Topic}))
	case r.passed != nil:
		r.passed(file)
	}
	return nil
}

// lastColumn reads a file of any schema for its timestamps. Those of Parquet come as its rows' keys.
func lastColumn(file layout.File) layoutOf {
	_, isCSV := layout.CSV.Holds(file.Ext)
	return func(names []string) (*encode.Table, error) {
		if len(names) < 2 {
			return nil, fmt.Errorf("it has only the columns %q", names)
		}
		var columns []change.Column
		for _, name := range names {
			columns = append(columns, change.Column{Name: name, Type: change.Type{Class: change.Text}})
		}
		last := len(names) - 1
		if isCSV {
			return encode.NewTable(change.NewSchema("", "", columns[:last-1], nil), 0), nil
		}
		return encode.NewFoldedTable(change.NewSchema("", "", columns[last:], names[last:]), 0), nil
	}
}
