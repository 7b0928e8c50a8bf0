package folder

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/jsonbytes"
)

// Kind tells the messages apart.
type Kind int

// The kinds of message.
const (
	Row Kind = iota
	Sweep
	RangeSweep
	Resolved
)

// Message is one line of a file. Its slices are valid only until the function
// that it is given to returns.
type Message struct {
	Kind Kind
	// Line is the message as it was written, without the line break.
	Line []byte
	// Topic is empty for a resolved message.
	Topic string
	// Op is set for a row. If the line has none, it is Delete or else Update.
	Op change.Op
	// Key, After, Before and Unavailable are JSON text, or nil for null or none.
	Key, After, Before, Unavailable []byte
	// Updated is the timestamp of any kind of message. It is zero for the rows of
	// a CockroachDB feed that did not ask for it.
	Updated change.Timestamp
	// Range is that of a range sweep. It stays valid.
	Range *change.Range

	namesTopic bool
}

// AppendLine appends Line and a line break. It adds the topic to a row that had
// it only in its file's name, so that the line can stand alone.
func (m *Message) AppendLine(dst []byte) []byte {
	if m.namesTopic || m.Kind == Resolved {
		return append(append(dst, m.Line...), '\n')
	}
	dst = append(append(dst, m.Line[:bytes.LastIndexByte(m.Line, '}')]...), `,"topic":`...)
	return append(jsonbytes.AppendString(dst, []byte(m.Topic)), "}\n"...)
}

// parser reads the lines of one file.
type parser struct {
	syntax
	// topic is from the file's name until a line has one, whose text is then quoted.
	topic  string
	quoted []byte
	// stamp is what stampText stands for. The rows of a scan share it.
	stamp     change.Timestamp
	stampText []byte
}

var errNoObject = errors.New("it is not a JSON object")

// members checks the whole line, and takes its members, in one pass.
func (p *parser) members(m *Message) (hasAfter bool, _ error) {
	line := m.Line
	i := skipSpace(line, 0)
	if at(line, i) != '{' {
		return false, errNoObject
	}
	i = skipSpace(line, i+1)
	for more := at(line, i) != '}'; more; {
		nameEnd := stringEnd(line, i)
		start := valueStart(line, nameEnd)
		end := p.valueEnd(line, start)
		if end == invalid {
			return false, errNoObject
		}
		name := line[i:nameEnd]
		if err := p.set(m, name, line[start:end]); err != nil {
			return false, err
		}
		hasAfter, i = hasAfter || string(name) == `"after"`, skipSpace(line, end)
		if more = at(line, i) == ','; more {
			i = skipSpace(line, i+1)
		}
	}
	if at(line, i) != '}' || skipSpace(line, i+1) != len(line) {
		return false, errNoObject
	}
	return hasAfter, nil
}

func (p *parser) parse(line []byte) (Message, error) {
	m := Message{Line: line, Topic: p.topic}
	hasAfter, err := p.members(&m)
	switch {
	case err != nil:
		return Message{}, err
	case m.Kind == RangeSweep:
		m.Range = &change.Range{}
		if err := json.Unmarshal(line, m.Range); err != nil || m.Range.Column == "" {
			return Message{}, errors.New(`it is a range sweep with no "column", or its "in" is no array`)
		}
	case m.Kind != Row:
	case !hasAfter || len(m.Key) == 0 || m.Key[0] != '[':
		return Message{}, errors.New(`it is no message: a row has "after", and an array as its "key"`)
	case m.After != nil && m.After[0] != '{':
		return Message{}, errors.New(`its "after" is not an object`)
	case m.Op == 0 && m.After == nil:
		m.Op = change.Delete
	case m.Op == 0:
		m.Op = change.Update
	case m.Updated.IsZero():
		return Message{}, errors.New(`it has no "updated"`)
	}
	return m, nil
}

// set takes one member of a message, and ignores one that it does not know.
func (p *parser) set(m *Message, name, value []byte) (err error) {
	if string(value) == "null" {
		return nil
	}
	switch string(name) {
	case `"after"`:
		m.After = value
	case `"before"`:
		m.Before = value
	case `"key"`:
		m.Key = value
	case `"unavailable"`:
		m.Unavailable = value
	case `"op"`:
		if len(value) != 3 || strings.IndexByte("rcud", value[1]) < 0 {
			return errors.New(`its "op" is not r, c, u or d`)
		}
		m.Op = change.Op(value[1])
	case `"topic"`:
		if value[0] != '"' {
			return errors.New(`its "topic" is not a string`)
		}
		if !bytes.Equal(value, p.quoted) {
			p.quoted, p.topic = bytes.Clone(value), string(jsonbytes.AppendUnquoted(nil, value))
		}
		m.Topic, m.namesTopic = p.topic, true
	case `"updated"`:
		m.Updated, err = p.timestamp(value)
	case `"sweep"`:
		m.Kind = Sweep
		m.Updated, err = p.timestamp(value)
	case `"range_sweep"`:
		m.Kind = RangeSweep
		m.Updated, err = p.timestamp(value)
	case `"resolved"`:
		m.Kind = Resolved
		m.Updated, err = p.timestamp(value)
	}
	return err
}

func (p *parser) timestamp(value []byte) (change.Timestamp, error) {
	if !bytes.Equal(value, p.stampText) {
		stamp, err := change.ParseTimestamp(bytes.Trim(value, `"`))
		if err != nil {
			return change.Timestamp{}, err
		}
		p.stamp, p.stampText = stamp, append(p.stampText[:0], value...)
	}
	return p.stamp, nil
}
