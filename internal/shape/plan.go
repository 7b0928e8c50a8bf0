package shape

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"github.com/spanfeed/spanfeed/internal/change"
)

// plan is a rule worked out for one schema. It is never changed.
type plan struct {
	from, to *change.Schema
	// kept has the position in from of each column of to, and placeOf that in to of each column of from, or -1.
	kept, placeOf []int
	// masks has the mask of each column of to, and keyMasks that of each value of the key. Each is nil if there is none.
	masks, keyMasks []Mask
	conditions      []*condition
	// places has the position in from of each column of each condition, or -1.
	places [][]int
	// head is how many of from's columns matter. Those after them are kept as they are, and need not be told apart.
	head int
}

// plans are those of one rule, by the ID of their schema.
type plans struct {
	mu   sync.Mutex
	byID map[uint32]*plan
}

// planFor returns how to treat the rows of a schema.
func (r *rule) planFor(schema *change.Schema) (*plan, error) {
	r.plans.mu.Lock()
	defer r.plans.mu.Unlock()
	// The ID is the same for columns that differ only in how they are declared.
	if p := r.plans.byID[schema.ID]; p != nil && slices.EqualFunc(p.from.Columns, schema.Columns, change.Column.Identical) {
		return p, nil
	}
	if err := r.checkKey(schema.Key); err != nil {
		return nil, err
	}
	p, names := &plan{from: schema, to: schema}, namesOf(schema.Columns)
	var columns []change.Column
	trusted := r.trusts(names)
	for i, name := range names {
		column, mask, inKey := schema.Columns[i], r.withheld[name].Mask, slices.Contains(schema.Key, name)
		if inKey && (!trusted || !r.wasSeen(name)) && r.hashes() {
			mask = hashMask // It may be a masked one under a name that it had only for a while.
		}
		if !inKey && (!trusted || !r.delivers(name) && mask == "") {
			continue
		}
		if mask != "" {
			column = mask.column(column)
		}
		p.kept, p.masks, columns = append(p.kept, i), append(p.masks, mask), append(columns, column)
	}
	p.noteMasks(schema)
	if p.conditions = r.conditions; len(columns) < len(names) || p.masks != nil {
		p.to = change.NewSchema(schema.Topic, schema.Part, columns, schema.Key)
	}
	for _, c := range p.conditions {
		places := make([]int, len(c.columns))
		for i, name := range c.columns {
			places[i] = schema.Index(name)
		}
		p.places = append(p.places, places)
	}
	p.head, p.placeOf = p.findHead(), slices.Repeat([]int{-1}, len(names))
	for n, i := range p.kept {
		p.placeOf[i] = n
	}
	if r.plans.byID == nil {
		r.plans.byID = map[uint32]*plan{}
	}
	r.plans.byID[schema.ID] = p
	return p, nil
}

func (p *plan) findHead() int {
	head := len(p.from.Columns)
	for n := len(p.kept) - 1; n >= 0 && p.kept[n] == head-1 && (p.masks == nil || p.masks[n] == ""); n-- {
		head--
	}
	for _, at := range slices.Concat(p.places...) {
		head = max(head, at+1)
	}
	return head
}

// split returns the values of a row's head, and whether the rest of the row is to be kept as it is.
func (p *plan) split(values [][]byte, row []byte) (_ [][]byte, tail bool) {
	values, rest := p.from.SplitFirst(values, row, p.head)
	if p.head < len(p.from.Columns) && bytes.HasPrefix(rest[1:], p.from.Label(p.head)) {
		return values, true
	} else if len(rest) > 1 {
		// Only what is known by its label may pass.
		values = p.from.Split(values[:0], row)
	}
	return values, false
}

func (p *plan) noteMasks(schema *change.Schema) {
	some := func(masks []Mask) []Mask {
		if slices.ContainsFunc(masks, func(m Mask) bool { return m != "" }) {
			return masks
		}
		return nil
	}
	keyMasks := make([]Mask, len(schema.Key))
	for n, name := range schema.Key {
		if i := slices.Index(p.kept, schema.Index(name)); i >= 0 {
			keyMasks[n] = p.masks[i]
		}
	}
	p.masks, p.keyMasks = some(p.masks), some(keyMasks)
}

// hashes reports whether a column is hashed, or would be.
func (r *rule) hashes() bool {
	return r.terms != nil && slices.ContainsFunc(r.terms.masks, func(m maskedWord) bool { return m.mask == hashMask }) ||
		slices.ContainsFunc(slices.Collect(maps.Values(r.withheld)), func(why Alias) bool { return why.Mask == hashMask })
}

func (r *rule) wasSeen(name string) bool {
	return slices.ContainsFunc(r.seen, func(names []string) bool { return slices.Contains(names, name) })
}

// delivers reports whether a column is wanted, and is sure to be no withheld one
// under a name that it had only between two looks at the catalog.
func (r *rule) delivers(name string) bool {
	return r.wants(name) && (!r.guards() || r.wasSeen(name))
}

// trusts reports whether the names of a streamed row mean what they do in some
// catalog that was seen. They do not if they are in another order, or if fewer of
// them are held back: a withheld column may then have the name of a delivered one.
// Such a row is between two migrations, and a scan of its table follows.
func (r *rule) trusts(names []string) bool {
	heldBack := func(names []string) int { return len(slices.DeleteFunc(slices.Clone(names), r.delivers)) }
	common := func(these, those []string) []string {
		return slices.DeleteFunc(slices.Clone(these), func(name string) bool { return !slices.Contains(those, name) })
	}
	return !r.guards() || slices.ContainsFunc(r.seen, func(seen []string) bool {
		isOlder := len(names) <= len(seen) && slices.Equal(names, seen[:len(names)])
		return isOlder || slices.Equal(common(names, seen), common(seen, names)) && heldBack(names) >= heldBack(seen)
	})
}
