package feedfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// WhereIs returns the file and the line of one of the feed's keys, or else those of the feed.
func (e Entry) WhereIs(key string) string {
	if i := slices.IndexFunc(e.pairs, func(p pair) bool { return p.key.Value == key }); i >= 0 {
		return e.file.where(e.pairs[i].key)
	}
	return e.Where
}

var (
	flagInMessage   = regexp.MustCompile(`--([a-z-]+)`)
	quotedInMessage = regexp.MustCompile(`"([^"]+)"`)
	wordBreaks      = regexp.MustCompile(`[\s,:="]+`)
)

// Locate returns the file and the line that a refusal of the feed is about, by the flag and the values that it
// names, or else those of the feed. spellings gives the other ways in which a message may write a key's value.
func (e Entry) Locate(message string, spellings func(key, value string) []string) string {
	const forFlag, forWhole, forWord = 8, 4, 1
	var flag string
	if found := flagInMessage.FindStringSubmatch(message); found != nil {
		flag = found[1]
	}
	where, best := e.Where, 0
	consider := func(at *yaml.Node, score int) {
		if score > best {
			where, best = e.file.where(at), score
		}
	}
	for _, p := range e.pairs {
		base := 0
		if p.key.Value == flag {
			base = forFlag
		}
		consider(p.key, base)
		values, _ := e.file.values(p) // They have been read before.
		for _, value := range values {
			score, words := base, wordBreaks.Split(value.Value, -1)
			if slices.ContainsFunc(spellings(p.key.Value, value.Value), func(text string) bool { return strings.Contains(message, text) }) {
				score += forWhole
			}
			for _, quoted := range quotedInMessage.FindAllStringSubmatch(message, -1) {
				if quoted[1] == value.Value || slices.Contains(words, quoted[1]) {
					score += forWord
				}
			}
			consider(value, score)
		}
	}
	return where
}

var lineInError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// locateSyntaxError returns the parser's message with the line at fault, which is the first that brings that message
// about. The parser itself names the line at which the enclosing map or list begins.
func locateSyntaxError(text []byte, err error) string {
	prefix := lineInError.FindStringSubmatch(err.Error())
	if prefix == nil || !utf8.Valid(text) {
		return strings.TrimPrefix(err.Error(), "yaml: ")
	}
	lines := slices.Collect(bytes.Lines(text))
	found := 1 + sort.Search(len(lines), func(last int) bool {
		return firstError(slices.Concat(lines[:last+1]...)).Error() == err.Error()
	})
	named, _ := strconv.Atoi(prefix[1]) // It may have named none.
	return fmt.Sprintf("line %d: %s", max(named, found), strings.TrimPrefix(err.Error(), prefix[0]))
}

// firstError returns [io.EOF] for a text that has no other.
func firstError(text []byte) (err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
		err = decoder.Decode(new(yaml.Node))
	}
	return err
}
