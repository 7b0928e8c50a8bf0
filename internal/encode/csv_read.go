package encode

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/jsonbytes"
)

// ErrTorn is the error for a file that ends in the middle of a line.
var ErrTorn = errors.New("it is cut short")

// TableWithNames returns the layout of a schema's file that has these columns.
func TableWithNames(schema *change.Schema, names []string) (*Table, error) {
	var extras Extras
	for _, name := range names[min(len(schema.Columns), len(names)):] {
		if i := slices.Index(extraNames[:], "_"+strings.TrimLeft(name, "_")); i >= 0 {
			extras |= 1 << i
		}
	}
	t := NewTable(schema, extras)
	// A CSV header may be guarded as a formula is.
	if !slices.EqualFunc(t.Columns, names, func(c change.Column, name string) bool { return name == c.Name || name == "'"+c.Name }) {
		return nil, errors.New("its columns are not those that the folder describes")
	}
	return t, nil
}

// CSVRecords splits a file at the line breaks outside quotes. It looks at each byte once.
//
// Package csv would not do: it gives NULL and "" alike, and changes the line breaks in a value.
func CSVRecords() bufio.SplitFunc {
	searched, quotes := 0, 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		for {
			n := bytes.IndexByte(data[searched:], '\n')
			if n < 0 {
				break
			}
			quotes += bytes.Count(data[searched:searched+n], []byte{'"'})
			if searched += n + 1; quotes%2 == 0 {
				end := searched
				searched, quotes = 0, 0
				return end, data[:end], nil
			}
		}
		quotes += bytes.Count(data[searched:], []byte{'"'})
		if searched = len(data); atEOF && len(data) > 0 {
			return 0, nil, ErrTorn
		}
		return 0, nil, nil
	}
}

// CSVReader is the inverse of [CSV], as far as cells allow. The zero value is ready, and
// serves one goroutine at a time. What it returns is valid until its next call.
type CSVReader struct {
	cells, values [][]byte
	text          []byte
	row           change.Row
}

// Cells returns those of a record, with nil for NULL. It overwrites the record.
func (r *CSVReader) Cells(record []byte) ([][]byte, error) {
	rest := bytes.TrimSuffix(bytes.TrimSuffix(record, []byte("\n")), []byte("\r"))
	r.cells = r.cells[:0]
	for more := true; more; {
		var cell []byte
		if len(rest) == 0 || rest[0] != '"' {
			if cell, rest, more = bytes.Cut(rest, []byte(",")); len(cell) == 0 {
				cell = nil
			}
		} else {
			cell, rest = unquote(rest)
			if rest, more = bytes.CutPrefix(rest, []byte(",")); cell == nil || !more && len(rest) > 0 {
				return nil, errors.New("a quote is out of place")
			}
		}
		r.cells = append(r.cells, cell)
	}
	return r.cells, nil
}

// unquote returns, in place, the content of the quotes that text starts with, or nil if they do not end.
func unquote(text []byte) (cell, rest []byte) {
	for cell, rest = text[:0], text[1:]; ; rest = rest[1:] {
		n := bytes.IndexByte(rest, '"')
		if n < 0 {
			return nil, nil
		}
		if cell, rest = append(cell, rest[:n]...), rest[n+1:]; len(rest) == 0 || rest[0] != '"' {
			return cell, rest
		}
		cell = append(cell, '"')
	}
}

// Row returns the row of a record of a table. It overwrites the record.
func (r *CSVReader) Row(t *Table, record []byte) (*change.Row, error) {
	cells, err := r.Cells(record)
	if err != nil {
		return nil, err
	}
	if len(cells) != len(t.Columns) {
		return nil, fmt.Errorf("it has %d cells for %d columns", len(cells), len(t.Columns))
	}
	extra := func(extra Extras) []byte {
		if i := t.Position(extra); i >= 0 {
			return cells[i]
		}
		return nil
	}
	r.row = change.Row{Schema: t.Schema, Key: extra(Key), Before: extra(Before), Unavailable: extra(Unavailable)}
	if op := cells[len(cells)-2]; len(op) == 1 {
		r.row.Op = change.Op(op[0])
	}
	if r.row.Updated, err = change.ParseTimestamp(cells[len(cells)-1]); err != nil {
		return nil, err
	}
	r.text, r.values = r.text[:0], r.values[:0]
	for i, column := range t.Schema.Columns {
		start := len(r.text)
		r.text = appendCellAsJSON(r.text, cells[i], column.Type.Class)
		r.values = append(r.values, r.text[start:])
	}
	r.text = t.Join(r.text, &r.row, r.values)
	return &r.row, nil
}

// appendCellAsJSON takes whatever looks like a number for one, unless the column can hold none.
func appendCellAsJSON(dst, cell []byte, class change.Class) []byte {
	if cell == nil {
		return append(dst, "null"...)
	}
	var bare bool
	switch class {
	case change.Text:
	case change.JSON, change.List:
		bare = class == change.JSON || bytes.HasPrefix(cell, []byte("["))
	case change.Bool:
		bare = string(cell) == "true" || string(cell) == "false"
	case change.Float32, change.Float64, change.Decimal, change.Date, change.LocalTime, change.Instant:
		if bytes.EqualFold(cell, []byte("'-infinity")) {
			cell = cell[1:]
		}
		fallthrough
	default:
		bare = IsNumber(cell)
	}
	if bare {
		return append(dst, cell...)
	}
	return jsonbytes.AppendString(dst, cell)
}

// IsNumber reports whether a text is a number as JSON spells one.
func IsNumber(text []byte) bool {
	isDigit := func(c byte) bool { return c-'0' <= 9 }
	return len(text) > 0 && (isDigit(text[0]) || text[0] == '-') && isDigit(text[len(text)-1]) && json.Valid(text)
}
