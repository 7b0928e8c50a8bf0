package shape

import (
	"bytes"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/expr-lang/expr/vm"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/jsonbytes"
)

// Filter is settings that fit some tables. The nil one keeps everything. One
// goroutine at a time calls Follow, and any number call the other methods beside it.
type Filter struct {
	// InsertsReplace is for a source whose inserts may take the place of a row with
	// the same key. One that does not match is then a delete, as an update is.
	InsertsReplace bool

	settings Settings
	// entries are the settings, with each table that is no pattern resolved.
	entries []entry
	// key is that of the hashes, or nil.
	key    []byte
	naming naming
	// terms are those that name their table. extended has what each became under another topic's patterns.
	terms    []*terms
	extended map[termsUnder]*terms
	rules    atomic.Pointer[rules]
	// confirmed has the Print of each accepted table that the operator has had the last word on since.
	confirmed map[string][]byte
	// resynced has the topics for which that word was a request for a new scan.
	resynced map[string]bool
	// warned has a topic and a column for each warning that was given.
	warned map[[2]string]bool
	log    *slog.Logger
}

// Apply returns what is left of a batch, which it does not change. That is the
// batch itself if no rule touches it, and else a new one that borrows its text.
func (f *Filter) Apply(batch *change.Batch) (*change.Batch, error) {
	if f == nil {
		return batch, nil
	}
	inForce := *f.rules.Load()
	if !inForce.touch(batch) && !f.naming.changesAny() {
		return batch, nil
	}
	p := pass{filter: f, rules: inForce, masker: masker{key: f.key}, out: change.NewBatch(), env: map[string]value{}}
	p.out.Consistent, p.out.MidTxn = batch.Consistent, batch.MidTxn
	p.env[budgetName] = &p.budget
	for i := range batch.Rows {
		if err := p.take(batch.Rows[i]); err != nil {
			p.out.Recycle()
			return nil, err
		}
	}
	return p.out, nil
}

func (all rules) touch(batch *change.Batch) bool {
	var last *change.Schema
	for i := range batch.Rows {
		if schema := batch.Rows[i].Schema; schema != last {
			if last = schema; all[schema.Topic] != nil {
				return true
			}
		}
	}
	return false
}

// pass is one call of Apply.
type pass struct {
	filter *Filter
	rules  rules
	out    *change.Batch
	// plan is that of schema, or nil if its topic has no rule.
	schema              *change.Schema
	plan                *plan
	retired, appendOnly bool
	// renamed is what unnamed is downstream.
	unnamed *change.Schema
	renamed renamed

	masker  masker
	values  [][]byte
	natives []change.Native
	env     map[string]value
	machine vm.VM
	budget  budget
}

func (p *pass) take(row change.Row) (err error) {
	if row.Op == change.Sweep {
		// That of a TRUNCATE comes with all the table's columns, and needs none.
		row.Schema = change.NewSchema(row.Schema.Topic, row.Schema.Part, nil, nil)
		return p.add(row)
	}
	if row.Op == change.RangeSweep {
		// It names only the key, which no rule withholds. No partition of a masked column has a range.
		return p.add(row)
	}
	if row.Schema != p.schema {
		p.schema, p.plan, p.retired = row.Schema, nil, false
		if r := p.rules[row.Schema.Topic]; r != nil {
			p.retired, p.appendOnly = slices.Contains(r.retired, row.Schema.Part) || r.lacksConditions(), r.appendOnly
			if p.plan, err = r.planFor(row.Schema); err != nil {
				return err
			}
		}
	}
	if p.plan == nil {
		return p.add(row)
	}
	if p.retired {
		return nil
	}
	row.Key = p.maskKey(row.Key)
	if row.After, err = p.narrow(row.After); err == nil {
		row.Before, err = p.narrow(row.Before)
	}
	if err != nil {
		return fault.Decision.Errorf("--where fails on the row %.200s of the table %q: %w", row.Key, row.Schema.Topic, err).
			Advise("Start the feed again with an expression that takes such a row too. The table is then scanned again.")
	}
	if row.After == nil {
		p.partKeyChange(&row)
		if row.Op == change.Read || row.Op == change.Insert && !p.filter.InsertsReplace || p.appendOnly {
			return nil
		}
		row.Op, row.Unavailable = change.Delete, nil
	}
	row.Schema, row.Unavailable, row.Detail = p.plan.to, p.narrowNames(row.Unavailable), p.narrowDetail(&row)
	return p.add(row)
}

// narrow returns the kept columns of a row, or nil if it does not match.
func (p *pass) narrow(row []byte) ([]byte, error) {
	if len(row) == 0 {
		return nil, nil
	}
	var tail bool
	p.values, tail = p.plan.split(p.values[:0], row)
	p.budget.left = baseBudget + rowBudget*len(row)
	if match, err := p.matches(); !match || err != nil {
		return nil, err
	}
	if p.plan.to == p.plan.from {
		return row, nil
	}
	return p.rewrite(row, tail), nil
}

// rewrite copies a row that was split, a run of untouched members at a time. Each member is taken with the brace or the comma before it.
func (p *pass) rewrite(row []byte, tail bool) []byte {
	out, start := p.out, len(p.out.Buf)
	from, at := 0, 0 // row[from:at] is kept, and not yet copied.
	for i, value := range p.values {
		if value == nil {
			continue
		}
		end := at + 1 + len(p.plan.from.Label(i)) + len(value)
		switch n := p.plan.placeOf[i]; {
		case n < 0:
			out.Buf, from = append(out.Buf, row[from:at]...), end
		case p.plan.masks != nil && p.plan.masks[n] != "":
			out.Buf, from = p.masker.append(append(out.Buf, row[from:end-len(value)]...), value, p.plan.masks[n]), end
		}
		at = end
	}
	if tail {
		at = len(row) - 1
	}
	out.Buf = append(out.Buf, row[from:at]...)
	return enclose(out, start, '{', '}')
}

func (p *pass) maskKey(key []byte) []byte {
	if p.plan.keyMasks == nil {
		return key
	}
	out, start := p.out, len(p.out.Buf)
	p.values = jsonbytes.Elements(p.values[:0], key)
	for n, value := range p.values {
		if out.Buf = append(out.Buf, ','); n < len(p.plan.keyMasks) && p.plan.keyMasks[n] != "" {
			out.Buf = p.masker.append(out.Buf, value, p.plan.keyMasks[n])
		} else {
			out.Buf = append(out.Buf, value...)
		}
	}
	return enclose(out, start, '[', ']')
}

func (p *pass) matches() (bool, error) {
	for n, c := range p.plan.conditions {
		for i, at := range p.plan.places[n] {
			var v value
			if at >= 0 {
				v = decode(p.values[at], &p.plan.from.Columns[at].Type)
			}
			p.env[c.columns[i]] = v
		}
		if match, err := c.holds(&p.machine, p.env); !match || err != nil {
			return false, err
		}
	}
	return true, nil
}

// narrowNames keeps the kept columns in an array of names.
func (p *pass) narrowNames(names []byte) []byte {
	start := len(p.out.Buf)
	for _, name := range jsonbytes.Elements(nil, names) {
		if slices.ContainsFunc(p.plan.kept, func(i int) bool { return bytes.HasPrefix(p.plan.from.Label(i), name) }) {
			p.out.Buf = append(append(p.out.Buf, ','), name...)
		}
	}
	if len(p.out.Buf) == start {
		return nil
	}
	return enclose(p.out, start, '[', ']')
}

// enclose ends the members since start, each of which has a comma before it.
func enclose(b *change.Batch, start int, opening, closing byte) []byte {
	if len(b.Buf) == start {
		b.Buf = append(b.Buf, ',')
	}
	b.Buf = append(b.Buf, closing)
	b.Buf[start] = opening
	return b.Since(start)
}
