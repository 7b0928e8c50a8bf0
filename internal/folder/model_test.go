package folder_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/encode"
	"github.com/spanfeed/spanfeed/internal/folder"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
	"github.com/spanfeed/spanfeed/internal/sink"
	"github.com/spanfeed/spanfeed/internal/sink/files"
	"github.com/spanfeed/spanfeed/internal/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The second is too long for a name, and is cut in the middle of a letter.
var topics = []string{"orders", "x" + strings.Repeat("é", 40)}

type rowID struct {
	topic string
	key   int
}

// tables has the value of each row. No two versions have the same.
type tables map[rowID]int

// world is a source, and a feed of it that crashes, through the real sink.
type world struct {
	*rand.Rand
	t      *testing.T
	store  memory
	config files.Config
	sink   sink.Sink
	run    uint64
	tables tables
	// unresolved is what a crash makes the feed send again.
	unresolved    []change.Row
	now, resolved change.Timestamp
	values        int
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, store: newMemory(nil), tables: tables{}, now: change.Timestamp{Wall: 1}}
	w.config.Compression = []layout.Compression{layout.Uncompressed, layout.Gzip, layout.Uncompressed, layout.Zstd}[seed%4]
	w.start()
	t.Cleanup(func() { _ = w.sink.Close() })
	return w
}

func (w *world) start() {
	if w.sink != nil {
		must(w.t, w.sink.Close())
	}
	var err error
	opts := sink.Options{Feed: change.Feed{Name: "my shop", ID: "1"}, Log: slog.New(slog.DiscardHandler), Resumed: w.run > 0}
	w.sink, err = files.New(w.t.Context(), w.store, w.config, opts)
	must(w.t, err)
	w.run++
	floor := change.Timestamp{Wall: w.resolved.Wall, Logical: 1}
	must(w.t, w.sink.Begin(w.t.Context(), sink.Run{Monitor: sink.Unmonitored{}, Number: w.run, Floor: floor, Fence: func() error { return nil }}))
}

func (w *world) tick() change.Timestamp {
	w.now.Wall += int64(2 * time.Hour)
	return w.now
}

func (w *world) deliver(rows ...change.Row) {
	delivery, err := w.sink.Prepare(&change.Batch{Rows: rows})
	must(w.t, err)
	must(w.t, delivery(w.t.Context()))
}

func (w *world) send(topic string, row change.Row) {
	columns := []change.Column{{Name: "id"}, {Name: "v"}, {Name: "added"}}[:2+w.IntN(2)]
	row.Schema = change.NewSchema(topic, "", columns, []string{"id"})
	w.unresolved = append(w.unresolved, row)
	w.deliver(row)
}

func (w *world) put(id rowID, op change.Op, at change.Timestamp) {
	w.values++
	w.tables[id] = w.values
	w.send(id.topic, change.Row{Op: op, Key: fmt.Appendf(nil, "[%d]", id.key), After: fmt.Appendf(nil, `{"id":%d,"v":%d}`, id.key, w.values), Updated: at})
}

// rescan gives a topic new rows, and sweeps the old ones.
func (w *world) rescan(topic string, rows int) {
	start := w.tick()
	maps.DeleteFunc(w.tables, func(id rowID, _ int) bool { return id.topic == topic })
	for key := range rows {
		w.put(rowID{topic, key}, change.Read, start)
	}
	w.send(topic, change.Row{Op: change.Sweep, Updated: start})
}

func (w *world) resolve(at change.Timestamp) {
	must(w.t, w.sink.Flush(w.t.Context()))
	must(w.t, w.sink.Resolve(w.t.Context(), at))
	w.resolved = at
	w.unresolved = slices.DeleteFunc(w.unresolved, func(row change.Row) bool { return row.Updated.Compare(at) <= 0 })
}

// play ends with a resolved timestamp that covers everything.
func (w *world) play(steps int) {
	for range steps {
		id := rowID{topics[w.IntN(len(topics))], w.IntN(6)}
		switch n := w.IntN(20); {
		case n < 9:
			w.put(id, change.Update, w.tick())
		case n < 12:
			delete(w.tables, id)
			w.send(id.topic, change.Row{Op: change.Delete, Key: fmt.Appendf(nil, "[%d]", id.key), Updated: w.tick()})
		case n < 13:
			w.rescan(id.topic, id.key)
		case n < 14:
			maps.DeleteFunc(w.tables, func(other rowID, _ int) bool { return other.topic == id.topic && other.key >= id.key })
			w.send(id.topic, change.Row{Op: change.RangeSweep, Range: &change.Range{Column: "id", From: fmt.Append(nil, id.key)}, Updated: w.tick()})
		case n < 16:
			w.crash()
		case n < 18:
			w.resolve(w.tick())
		default:
			// A row may have the very timestamp that is resolved.
			w.put(id, change.Update, w.tick())
			w.resolve(w.now)
		}
	}
	w.resolve(w.tick())
}

// crash comes when files are visible, and before the marker counts them.
func (w *world) crash() {
	marker, err := storage.ReadAll(w.t.Context(), w.store, layout.MarkerName)
	must(w.t, err)
	must(w.t, w.sink.Flush(w.t.Context()))
	must(w.t, w.store.Replace(w.t.Context(), layout.MarkerName, marker))
	w.start()
	w.deliver(w.unresolved...)
	must(w.t, w.sink.Flush(w.t.Context()))
}

type message struct {
	After                 *struct{ ID, V int }
	Key                   []int
	From                  int
	Topic, Updated, Sweep string
	RangeSweep            string `json:"range_sweep"`
}

// consume reads the files after a path as the manual says, and knows nothing of compaction.
func consume(t *testing.T, store memory, after string) (messages []message, last string) {
	for _, path := range store.paths() {
		file, ok := layout.Parse(path)
		if !ok || path <= after {
			continue
		}
		compression, _ := layout.Messages.Holds(file.Ext)
		text, err := encode.Decompress(bytes.NewReader(store.files[path]), compression)
		must(t, err)
		lines, err := io.ReadAll(text)
		must(t, errors.Join(err, text.Close()))
		for line := range bytes.Lines(lines) {
			var m message
			must(t, json.Unmarshal(line, &m))
			messages = append(messages, m)
		}
		last = path
	}
	return messages, last
}

func fold(messages []message) tables {
	newest, folded := map[rowID]message{}, tables{}
	for _, m := range messages {
		if m.Updated != "" && m.Updated > newest[rowID{m.Topic, m.Key[0]}].Updated {
			newest[rowID{m.Topic, m.Key[0]}] = m
		}
	}
	for id, m := range newest {
		if m.After != nil && !slices.ContainsFunc(messages, func(s message) bool {
			return s.Topic == m.Topic && (s.Sweep > m.Updated || s.RangeSweep > m.Updated && id.key >= s.From)
		}) {
			folded[id] = m.After.V
		}
	}
	return folded
}

func open(t *testing.T, store memory) *folder.Folder {
	step := store.step
	opened := false
	if step != nil {
		store.step = func() error {
			if !opened {
				return nil
			}
			return step()
		}
	}
	f, err := folder.New(t.Context(), store)
	must(t, err)
	opened = true
	return f
}

func latest(t *testing.T, f *folder.Folder, topics ...string) (tables, error) {
	folded := tables{}
	for _, topic := range topics {
		err := f.Latest(t.Context(), topic, func(_, text []byte) error {
			var row struct{ ID, V int }
			err := json.Unmarshal(text, &row)
			folded[rowID{topic, row.ID}] = row.V
			return err
		})
		if err != nil && !errors.Is(err, folder.ErrNoTopic) {
			return nil, err
		}
	}
	return folded, nil
}

// expect judges both the folder's own fold and an outside consumer's.
func (w *world) expect(store memory, when string) {
	w.t.Helper()
	if got, err := latest(w.t, open(w.t, store), topics...); err != nil || !maps.Equal(got, w.tables) {
		w.t.Fatalf("fold: %s the latest rows are %v, and not %v: %v", when, got, w.tables, err)
	}
	if messages, _ := consume(w.t, store, ""); !maps.Equal(fold(messages), w.tables) {
		w.t.Fatalf("fold: %s a consumer has %v, and not %v", when, fold(messages), w.tables)
	}
}
