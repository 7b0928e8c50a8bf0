package catalog

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
	"github.com/spanfeed/spanfeed/internal/source/mysql/server"
	"github.com/spanfeed/spanfeed/internal/source/mysql/statement"
)

// Config says what to describe.
type Config struct {
	Server    *server.Server
	Selection change.Selection
	// Export is set if tables need no key, and Detailed if columns need declarations.
	Export, Detailed bool
	// AppendOnly is [change.Options.AppendOnly].
	AppendOnly func(topic string) bool
}

func (c *Config) isEvents(table string) bool { return c.AppendOnly != nil && c.AppendOnly(table) }

// fold returns a name as maps have it.
func (c *Config) fold(name statement.Name) statement.Name {
	return statement.Name{Database: c.Server.Fold(name.Database), Table: c.Server.Fold(name.Table)}
}

func (c *Config) ours(table string) statement.Name {
	return c.fold(statement.Name{Database: c.Server.Schema, Table: table})
}

// survey is one reading of the catalog. It is never changed once it is done.
type survey struct {
	// tables are the selected ones, by their folded names, and named has those that the selection names.
	tables     map[string]*Table
	named      map[string]bool
	unselected []string
	misses     []change.Miss
	// keys has those of the selected tables and of all that can cascade into them. They are nil where they cannot be seen.
	keys map[statement.Name]*statement.Keys
	// head was read afterwards. It is 0 if there is no stream.
	head change.Position
}

// surveyor makes a survey.
type surveyor struct {
	*Config
	*survey
}

const systemVersioned = "SYSTEM VERSIONED"

// shadow matches the tables of gh-ost and pt-online-schema-change.
var shadow = regexp.MustCompile(`(?s)^_.*_(gho|ghc|del|new|old)$`)

var errChanging = errors.New("a table is being changed")

// read surveys the tables. It takes from an earlier survey, which may be nil, those that have not changed.
func (c *Config) read(ctx context.Context, earlier *survey, changed map[statement.Name]bool) (*survey, error) {
	done := c.Server.Waiting("the tables' definitions, which are read one by one")
	defer func() { done() }()
	for first := true; ; first = false {
		s := surveyor{c, &survey{tables: map[string]*Table{}, named: map[string]bool{}, keys: map[statement.Name]*statement.Keys{}}}
		if earlier != nil {
			s.keys = maps.Clone(earlier.keys)
			maps.DeleteFunc(s.keys, func(name statement.Name, _ *statement.Keys) bool { return changed[name] })
		}
		if err := s.readTables(ctx, earlier); !errors.Is(err, errChanging) && !protocol.HasCode(err, protocol.LockTimeout) {
			return s.survey, err
		}
		if first {
			done()
			done = c.Server.Waiting("a table's definition, which a migration has locked")
		}
	}
}

func (s *surveyor) readTables(ctx context.Context, earlier *survey) error {
	selected, err := s.list(ctx)
	if err != nil {
		return err
	}
	var unknown []*listed
	for _, l := range selected {
		name := s.ours(l.name)
		if _, unchanged := s.keys[name]; unchanged && earlier.tables[name.Table] != nil {
			s.tables[name.Table] = new(*earlier.tables[name.Table])
		} else {
			unknown = append(unknown, l)
		}
	}
	if err := s.listColumns(ctx, unknown); err != nil {
		return err
	}
	for _, l := range unknown {
		if err := s.readTable(ctx, l); err != nil {
			return err
		}
	}
	return s.findCauses(ctx)
}

// list returns the selected tables, without their columns.
func (s *surveyor) list(ctx context.Context) (selected []*listed, _ error) {
	rows, err := s.Server.Query(ctx, "SELECT table_name, table_type, engine FROM information_schema.tables WHERE table_schema = "+
		protocol.QuoteText(s.Server.Schema)+" AND table_type IN ('BASE TABLE', '"+systemVersioned+"')")
	slices.SortFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	names := make([]change.TableName, len(rows))
	for i, row := range rows {
		names[i].Name = row[0]
	}
	var picks []change.Pick
	picks, s.misses = s.Selection.Choose(names)
	for i, row := range rows {
		if picks[i] == change.Unselected || picks[i] == change.Matched && shadow.MatchString(row[0]) {
			s.unselected = append(s.unselected, row[0])
		} else {
			selected, s.named[row[0]] = append(selected, &listed{name: row[0], kind: row[1], engine: row[2]}), picks[i] == change.Named
		}
	}
	return selected, err
}

func (s *surveyor) listColumns(ctx context.Context, tables []*listed) error {
	if len(tables) == 0 {
		return nil
	}
	byName, names := map[string]*listed{}, []string{}
	for _, l := range tables {
		byName[l.name], names = l, append(names, protocol.QuoteText(l.name))
	}
	rows, err := s.Server.Query(ctx, `SELECT table_name, column_name, column_type, collation_name, is_nullable, extra, character_set_name, privileges
		FROM information_schema.columns WHERE table_schema = `+protocol.QuoteText(s.Server.Schema)+` AND table_name IN (`+strings.Join(names, ", ")+`) ORDER BY ordinal_position`)
	for _, row := range rows {
		if l := byName[row[0]]; l != nil {
			field := Field{row[1], row[2], row[3], row[4] == "NO", strings.Contains(row[5], "STORED GENERATED"), strings.Contains(row[5], "VIRTUAL GENERATED")}
			l.columns = append(l.columns, listedColumn{field, row[6], strings.Contains(row[7], "select")})
		}
	}
	return err
}

func (s *surveyor) readTable(ctx context.Context, l *listed) error {
	keys, err := s.readKeys(ctx, statement.Name{Database: s.Server.Schema, Table: l.name})
	switch {
	case protocol.HasCode(err, protocol.UnknownTable):
		return errChanging
	case err != nil:
		return err
	case keys != nil && (len(l.columns) == 0 || l.engine == ""): // MariaDB lists nothing of a table that is locked.
		return errChanging
	}
	s.tables[s.Server.Fold(l.name)], err = s.describe(ctx, l, keys)
	return err
}

// readKeys returns nil if the user may not see them. MariaDB shows foreign keys to a reader nowhere else.
func (s *surveyor) readKeys(ctx context.Context, name statement.Name) (keys *statement.Keys, _ error) {
	row, err := s.Server.QueryRow(ctx, "SHOW CREATE TABLE "+quote(name))
	if err == nil {
		keys = new(statement.ParseKeys(row[1], name.Database))
	} else if !protocol.HasCode(err, protocol.TableDenied) {
		return nil, err
	}
	s.keys[s.fold(name)] = keys
	return keys, nil
}

// date notes the head that was read after the survey.
func (s *survey) date(head change.Position, earlier *survey) {
	s.head = head
	for name, t := range s.tables {
		if t.since = head; earlier == nil {
			continue
		}
		if was := earlier.tables[name]; was != nil && reflect.DeepEqual(was.Definition, t.Definition) && slices.Equal(was.Key, t.Key) {
			t.since = was.since
		}
	}
}
