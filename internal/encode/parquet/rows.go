package parquet

import (
	"iter"
	"slices"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/encode"
	"github.com/spanfeed/spanfeed/internal/jsonbytes"
)

// Rows is the inverse of Append, as far as the types allow: a value comes back in one
// spelling, whatever it had. So the rows of two blocks are equal if their cells are. A
// row is valid until the next. Those of a folded table are all [change.Read].
func (b *Block) Rows() iter.Seq[*change.Row] {
	return func(yield func(*change.Row) bool) {
		r := rowReader{shape: b.shape, rest: slices.Clone(b.columns), values: make([][]byte, len(b.shape.table.Schema.Columns))}
		for range b.rows {
			if !yield(r.next()) {
				return
			}
		}
	}
}

// Keys yields the key of each row, and spells no other value. A key is valid until the next.
func (b *Block) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		table := b.shape.table
		r := rowReader{shape: b.shape, rest: slices.Clone(b.columns), values: make([][]byte, len(table.Schema.Columns))}
		for range b.rows {
			r.text = r.text[:0]
			for _, i := range table.KeyColumns() {
				if i >= 0 {
					r.takeValue(i)
				}
			}
			var key []byte
			r.text, key = table.JoinKey(r.text, r.values)
			if i := table.Position(encode.Key); i >= 0 {
				if whole := r.rest[i].takeCell(&b.shape.leaves[i]); whole != nil {
					key = whole
				}
			}
			if !yield(key) {
				return
			}
		}
	}
}

type rowReader struct {
	shape *Shape
	rest  []column
	row   change.Row
	// values has the JSON of each of the schema's columns, and tail the cells of the others.
	values, tail [][]byte
	text         []byte
}

func (r *rowReader) next() *change.Row {
	table := r.shape.table
	r.text, r.tail = r.text[:0], r.tail[:0]
	for i := range r.rest {
		if i < len(r.values) {
			r.takeValue(i)
		} else {
			r.tail = append(r.tail, r.rest[i].takeCell(&r.shape.leaves[i]))
		}
	}
	r.row = change.Row{Schema: table.Schema, Op: change.Read, Key: r.extra(encode.Key), Before: r.extra(encode.Before), Unavailable: r.extra(encode.Unavailable)}
	if !table.Folded {
		if op := r.tail[len(r.tail)-2]; len(op) == 1 {
			r.row.Op = change.Op(op[0])
		}
		r.row.Updated, _ = change.ParseTimestamp(r.tail[len(r.tail)-1]) // A damaged one is zero.
	}
	if unfit := r.extra(encode.Unfit); unfit != nil {
		for name, value := range jsonbytes.Members(unfit) {
			if i := table.Schema.Index(string(jsonbytes.AppendUnquoted(nil, name))); i >= 0 {
				r.values[i] = value
			}
		}
	}
	r.text = table.Join(r.text, &r.row, r.values)
	return &r.row
}

func (r *rowReader) takeValue(i int) {
	start := len(r.text)
	r.text = r.rest[i].takeJSON(r.text, &r.shape.leaves[i])
	r.values[i] = r.text[start:]
}

func (r *rowReader) extra(extra encode.Extras) []byte {
	if i := r.shape.table.Position(extra); i >= 0 {
		return r.tail[i-len(r.values)]
	}
	return nil
}

// takeCell takes the next value or element off the column. It is nil for NULL.
func (c *column) takeCell(l *leaf) (cell []byte) {
	if level := c.definitions[0]; level == element || level == present && !l.list {
		cell, c.values = l.cut(c.values)
	}
	if c.definitions = c.definitions[1:]; l.list {
		c.repetitions = c.repetitions[1:]
	}
	return cell
}

// takeJSON takes the next row's value off the column.
func (c *column) takeJSON(dst []byte, l *leaf) []byte {
	spell := func(dst, cell []byte) []byte {
		if cell == nil {
			return append(dst, jsonNull...)
		}
		return l.spell(dst, cell)
	}
	switch level := c.definitions[0]; {
	case !l.list || level == null:
		return spell(dst, c.takeCell(l))
	case level == present:
		c.takeCell(l)
		return append(dst, "[]"...)
	}
	for dst = spell(append(dst, '['), c.takeCell(l)); len(c.repetitions) > 0 && c.repetitions[0] > 0; {
		dst = spell(append(dst, ','), c.takeCell(l))
	}
	return append(dst, ']')
}
