package shape

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
)

// rule is what is done to the rows of one topic. Once it is in force it is never
// changed, but for its plans: a later catalog gets a copy.
type rule struct {
	topic string
	// terms are the topic's own, or those of the name that its table had. They are
	// nil if it only has columns that are named like withheld ones.
	terms *terms
	// withheld and chosen have every name that such a column has had. Streamed rows
	// may be older than the catalog, so a name never leaves withheld, which wins.
	withheld, chosen map[string]Alias
	// seen are the lists of columns that the catalog has shown, the newest last.
	seen [][]string
	// The log may have rows that were written under settings that are gone. wary is
	// then set, so that only a name among seen is delivered though nothing is withheld.
	// If their table is gone too, its parts are retired, and no row of them is delivered.
	wary    bool
	retired []string
	// loose are the conditions that have a pattern, as they were compiled for looseFor.
	loose    []*condition
	looseFor []change.Column
	// conditions are those and the terms'. Rows are judged by this copy, since Follow may change the terms meanwhile.
	conditions []*condition
	// appendOnly is set if a row that does not match needs no delete.
	appendOnly bool

	plans *plans
}

// Alias says why a column with some name is withheld or chosen.
type Alias struct {
	// Origin is the setting that it goes back to or, for a chosen column, the name that was typed.
	Origin string `json:"origin"`
	// Since is a hash of the accepted table from which a rename led to this name, if one did.
	Since string `json:"since,omitempty"`
	// Mask is delivered in the place of a withheld column's values, unless it is empty.
	Mask Mask `json:"mask,omitempty"`
	// implied is set if the settings say it themselves, so that it need not be remembered.
	implied bool
}

func newRule(topic string, t *terms) *rule {
	return &rule{topic: topic, terms: t, withheld: map[string]Alias{}, chosen: map[string]Alias{}, plans: &plans{}}
}

func (r *rule) clone() *rule {
	return &rule{
		topic: r.topic, terms: r.terms, withheld: maps.Clone(r.withheld), chosen: maps.Clone(r.chosen), seen: slices.Clone(r.seen),
		wary: r.wary, retired: r.retired, loose: r.loose, looseFor: r.looseFor, conditions: r.conditions, plans: &plans{},
	}
}

func (r *rule) equal(other *rule) bool {
	return other != nil && r.terms == other.terms && slices.Equal(r.retired, other.retired) && maps.Equal(r.withheld, other.withheld) &&
		maps.Equal(r.chosen, other.chosen) && slices.EqualFunc(r.seen, other.seen, slices.Equal) && slices.Equal(r.conditions, other.conditions) &&
		r.appendOnly == other.appendOnly
}

func (r *rule) noteConditions() {
	if r.terms != nil {
		r.conditions = slices.Concat(r.terms.conditions, r.loose)
	}
}

// lacksConditions reports whether an expression is not compiled, so that no row can be known to match.
func (r *rule) lacksConditions() bool {
	return r.terms != nil && len(r.conditions) < len(r.terms.where)+len(r.terms.looseWhere)
}

// guards reports whether a column may be one to keep back.
func (r *rule) guards() bool { return r.wary || len(r.withheld) > 0 }

// hasList reports whether only chosen columns are delivered.
func (r *rule) hasList() bool { return r.terms != nil && r.terms.chosen != nil }

// hasOwnColumns reports whether a setting names this very topic, and says which of its columns are delivered.
func (r *rule) hasOwnColumns() bool { return r.terms.limitColumns() && r.terms.topic == r.topic }

// withhold keeps the first reason, unless that has a mask and this one leaves the column out.
func (r *rule) withhold(name string, why Alias) {
	if first, already := r.withheld[name]; !already || first.Mask != "" && why.Mask == "" {
		r.withheld[name] = why
	}
}

// takeOver adds what the rule of a table's earlier name says. A column that was only
// named like a withheld one is let through if the topic has been delivering one of
// that name: the table was then made to take the place of another. The terms are the earlier ones, with the patterns that fit now.
func (r *rule) takeOver(earlier *rule, terms *terms, delivered []string) {
	if !r.terms.nameTheirTable() && earlier.terms != nil {
		r.terms = terms
		maps.Copy(r.chosen, earlier.chosen)
	}
	for name, why := range earlier.withheld {
		if isOwn := earlier.terms != nil && earlier.terms.hasOrigin(why.Origin); isOwn || why.Since != "" || !slices.Contains(delivered, name) {
			why.implied = why.implied && r.terms == terms
			r.withhold(name, why)
		}
	}
}

// followRenames gives each renamed column what its name in the accepted table had under that table's rule.
func (r *rule) followRenames(earlier *rule, accepted, table *change.Table) {
	sum := sha256.Sum256(accepted.Print)
	since := fmt.Sprintf("%x", sum[:8])
	for name, former := range table.Formerly {
		// A name that a rename has given since then says nothing of the accepted column that had it.
		if why, ok := earlier.withheld[former]; ok && why.Since != since && (!r.hasList() || r.mayChoose(name) || why.Mask != "") {
			r.withhold(name, Alias{Origin: why.Origin, Since: since, Mask: why.Mask})
		}
		if why, ok := earlier.chosen[former]; ok && why.Since != since && r.terms != nil && r.terms.topic == earlier.terms.topic {
			r.chosen[name] = Alias{Origin: why.Origin, Since: since}
		}
	}
}

// mayChoose reports whether a column of this name would be on the list.
func (r *rule) mayChoose(name string) bool {
	_, chosen := r.chosen[name]
	return chosen || slices.ContainsFunc(r.terms.chosen, func(word string) bool { return strings.EqualFold(word, name) })
}

// applyTerms withholds and chooses a table's columns by their names.
func (r *rule) applyTerms(table *change.Table) {
	if r.terms == nil {
		return
	}
	names := namesOf(table.Columns)
	for _, word := range r.terms.excluded {
		if name := columnNamed(names, word); name != "" {
			r.withhold(name, Alias{Origin: r.terms.excludedOrigin(word), implied: true})
		}
	}
	for _, m := range r.terms.masks {
		if name := columnNamed(names, m.word); name != "" {
			r.mask(name, Alias{Origin: r.terms.maskOrigin(m), Mask: m.mask, implied: true})
		}
	}
	for _, word := range r.terms.chosen {
		name := columnNamed(names, word)
		if _, already := r.chosen[name]; name != "" && !already {
			r.chosen[name] = Alias{Origin: word, implied: true}
		}
	}
	for _, name := range names {
		if _, chosen := r.chosen[name]; r.hasList() && !chosen && !slices.Contains(table.Key, name) {
			r.withhold(name, Alias{Origin: r.terms.chosenOrigin(), implied: true})
		}
	}
}

// mask lets a mask that was typed for a column take the place of whatever it has from its likeness to another.
func (r *rule) mask(name string, why Alias) {
	if first, already := r.withheld[name]; !already || first.Since == "" && !r.terms.hasOrigin(first.Origin) {
		r.withheld[name] = why
	}
}

// isMasked reports whether something is delivered in the place of a column's values.
func (r *rule) isMasked(name string) bool {
	return r.withheld[name].Mask != ""
}

// see notes a table's columns as they are now.
func (r *rule) see(table *change.Table) {
	names := namesOf(table.Columns)
	r.seen = append(slices.DeleteFunc(r.seen, func(other []string) bool { return slices.Equal(other, names) }), names)
}

// wants reports whether the settings would let a column of this name through.
func (r *rule) wants(name string) bool {
	_, withheld := r.withheld[name]
	_, chosen := r.chosen[name]
	return !withheld && (chosen || !r.hasList())
}
