// Package feedfile reads a YAML file of feeds, whose keys are the names of flags.
//
// The feeds are a map by name or a list in which each has a name, under the key
// "feeds" or at the top. Every value is taken as the text that it is written
// with, and given to its flag, so that quoting changes nothing.
package feedfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/spanfeed/spanfeed/internal/fault"
)

const (
	largestFile = 1 << 20
	// mostValues bounds what a file may come to once its aliases are followed.
	mostValues = 200_000
	// deepestMerge bounds merges of merges.
	deepestMerge = 16
)

const example = "A file looks like this:\n  feeds:\n    shop:\n      source: postgres://localhost/shop\n      into: out"

// Entry is one feed of a file.
type Entry struct {
	Name string
	// Where is the file and the line.
	Where string

	file  *file
	pairs []pair
}

type pair struct{ key, value *yaml.Node }

type file struct {
	name string
	// budget is how many more values may be visited.
	budget  int
	entries []Entry
}

// Read reads a file, or standard input for "-".
func Read(path string) ([]Entry, error) {
	in, name := os.Stdin, "standard input"
	if path != "-" {
		var err error
		if in, err = os.Open(path); err != nil {
			return nil, fault.Usage.Errorf("%w", err).Advise("Give --file the path of a YAML file.")
		}
		defer in.Close()
		name = path
	}
	text, err := io.ReadAll(io.LimitReader(in, largestFile+1))
	if err != nil {
		return nil, fault.Usage.Errorf("%w", err).Advise("Give --file the path of a YAML file.")
	}
	return Parse(name, text)
}

// Parse reads the text of the named file.
func Parse(name string, text []byte) ([]Entry, error) {
	if len(text) > largestFile {
		return nil, fault.Usage.Errorf("%s is larger than 1 MiB", name).Advise("Split it into several files.")
	}
	f := &file{name: name, budget: mostValues}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fault.Usage.Errorf("%s: %s", name, locateSyntaxError(text, err)).
				Advise("Indent with spaces, and put a value in quotes if it starts with * @ or { or has \": \" in it.")
		}
		if err := f.readDocument(document.Content[0]); err != nil {
			return nil, err
		}
	}
	if len(f.entries) == 0 {
		return nil, fault.Usage.Errorf("%s describes no feed", name).Advise(example)
	}
	return f.entries, nil
}

func (f *file) where(node *yaml.Node) string { return fmt.Sprintf("%s: line %d", f.name, node.Line) }

func (f *file) refuse(node *yaml.Node, format string, args ...any) *fault.Error {
	return fault.Usage.Errorf("%s: %s", f.where(node), fmt.Sprintf(format, args...))
}

// visit follows an alias, and counts the value against the budget.
func (f *file) visit(node *yaml.Node) (*yaml.Node, error) {
	target := node
	if node.Kind == yaml.AliasNode {
		target = node.Alias
	}
	if f.budget -= 1 + len(target.Content) + len(target.Value)/64; f.budget < 0 {
		return nil, f.refuse(node, "with its aliases followed, the file has more than %d values", mostValues).Advise("Use fewer aliases.")
	}
	return target, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// pairs returns a map's own pairs, and then those that it merges and does not override.
func (f *file) pairs(node *yaml.Node, depth int) ([]pair, error) {
	mapping, err := f.visit(node)
	switch {
	case err != nil:
		return nil, err
	case depth > deepestMerge:
		return nil, f.refuse(node, "merges nest more than %d deep", deepestMerge).Advise("Use fewer aliases.")
	case mapping.Kind != yaml.MappingNode:
		return nil, f.refuse(node, "keys with values are expected here").Advise(example)
	}
	var own, merged []pair
	lines := map[string]int{}
	for kv := range slices.Chunk(mapping.Content, 2) {
		if kv[0].Tag == "!!merge" {
			more, err := f.merge(kv[1], depth)
			if merged = append(merged, more...); err != nil {
				return nil, err
			}
			continue
		}
		if first := lines[kv[0].Value]; first != 0 {
			return nil, f.refuse(kv[0], "%.60q is given twice; the first time is in line %d", kv[0].Value, first).Advise("Keep one. Several values go in a list: [a, b].")
		}
		own, lines[kv[0].Value] = append(own, pair{kv[0], kv[1]}), kv[0].Line
	}
	for _, p := range merged {
		if lines[p.key.Value] == 0 {
			own, lines[p.key.Value] = append(own, p), p.key.Line
		}
	}
	return own, nil
}

func (f *file) merge(node *yaml.Node, depth int) (merged []pair, _ error) {
	sources := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		sources = node.Content
	}
	for _, source := range sources {
		more, err := f.pairs(source, depth+1)
		if merged = append(merged, more...); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func (f *file) readDocument(top *yaml.Node) error {
	if top.Kind != yaml.MappingNode {
		return f.readFeeds(top)
	}
	pairs, err := f.pairs(top, 0)
	if err != nil {
		return err
	}
	has := func(key string) bool {
		return slices.ContainsFunc(pairs, func(p pair) bool { return p.key.Value == key })
	}
	switch {
	case has("name") && has("source"):
		return f.readFeed(top, top, "")
	case !has("feeds"):
		return cmp.Or(f.refuseMisspeltTop(pairs), f.readFeeds(top))
	}
	for _, p := range pairs {
		switch {
		case p.key.Value == "feeds":
			err = f.readFeeds(p.value)
		case !strings.HasPrefix(p.key.Value, "x-") && p.value.Anchor == "":
			err = f.refuse(p.key, "there is no key %.60q beside \"feeds\"", p.key.Value).Advise("Indent it under its feed. A key that starts with x- or has an anchor is ignored.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseMisspeltTop tells a key that was meant to be "feeds" from a feed of such a name, which has a source.
func (f *file) refuseMisspeltTop(pairs []pair) error {
	isSource := func(node *yaml.Node) bool { return node.Value == "source" || node.Tag == "!!merge" }
	for _, p := range pairs {
		if fault.WithinTwoEdits(strings.ToLower(p.key.Value), "feeds") && p.value.Kind != yaml.AliasNode && !slices.ContainsFunc(p.value.Content, isSource) {
			return f.refuse(p.key, "%.60q is not a feed, since it has no source", p.key.Value).Advise("Did you mean \"feeds\"?")
		}
	}
	return nil
}

func (f *file) readFeeds(node *yaml.Node) error {
	feeds, err := f.visit(node)
	if err != nil || isNull(feeds) {
		return err
	}
	if feeds.Kind == yaml.SequenceNode {
		for _, item := range feeds.Content {
			if err := f.readFeed(item, item, ""); err != nil {
				return err
			}
		}
		return nil
	}
	pairs, err := f.pairs(feeds, 0)
	for i := 0; err == nil && i < len(pairs); i++ {
		err = f.readFeed(pairs[i].key, pairs[i].value, pairs[i].key.Value)
	}
	return err
}

func (f *file) readFeed(at, node *yaml.Node, name string) error {
	pairs, err := f.pairs(node, 0)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(pairs, func(p pair) bool { return p.key.Value == "name" }); i >= 0 {
		values, err := f.values(pairs[i])
		if err != nil {
			return err
		}
		if len(values) != 1 || name != "" && name != values[0].Value {
			return f.refuse(pairs[i].key, "a feed has one name")
		}
		name, pairs = values[0].Value, slices.Delete(pairs, i, i+1)
	}
	if name == "" {
		return f.refuse(at, "the feed has no name").Advise("Add a line such as \"name: shop\".")
	}
	if i := slices.IndexFunc(f.entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return f.refuse(at, "the feed %.60q is described twice; the first time is at %s", name, f.entries[i].Where)
	}
	f.entries = append(f.entries, Entry{Name: name, Where: f.where(at), file: f, pairs: pairs})
	return nil
}

// values returns a key's one value, or those of its list.
func (f *file) values(p pair) ([]*yaml.Node, error) {
	node, err := f.visit(p.value)
	if err != nil {
		return nil, err
	}
	values := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		values = slices.Clone(node.Content)
	}
	for i := range values {
		if values[i], err = f.visit(values[i]); err != nil {
			return nil, err
		}
		if values[i].Kind != yaml.ScalarNode {
			return nil, f.refuse(p.key, "%.60s takes a text or a list of texts", p.key.Value).Advise("Put a text that has \": \" in it in quotes.")
		}
	}
	if len(values) == 0 || slices.ContainsFunc(values, isNull) {
		return nil, f.refuse(p.key, "%.60s has no value", p.key.Value).Advise("Give it one, or take the line out.")
	}
	return values, nil
}
