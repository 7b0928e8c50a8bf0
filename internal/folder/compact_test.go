package folder_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
	"github.com/spanfeed/spanfeed/internal/folder"
	"github.com/spanfeed/spanfeed/internal/folder/layout"
)

var errKilled = errors.New("killed")

// compact cuts at the last resolved timestamp up to a given one, into files of a row or two.
func compact(t *testing.T, store memory, upTo change.Timestamp) (folder.Compacted, error) {
	return open(t, store).Compact(t.Context(), folder.CompactOptions{Before: upTo.Time(), FileSize: 200})
}

func (w *world) compact(store memory, upTo change.Timestamp) folder.Compacted {
	w.t.Helper()
	done, err := compact(w.t, store, upTo)
	must(w.t, err)
	return done
}

// atEachStep calls try with a copy of the folder for n = 1, 2, …, and with a store that
// calls event at its nth step, until try takes fewer steps. An error of the event's lasts.
func (w *world) atEachStep(stride int, event func(memory) error, try func(plain, eventful memory, when string)) {
	for n := 1 + w.IntN(stride); ; n += stride {
		plain, steps := newMemory(w.store.files), 0
		eventful := plain
		var err error
		eventful.step = func() error {
			if steps++; steps == n {
				err = event(plain)
			}
			return err
		}
		if try(plain, eventful, fmt.Sprint("after step ", n)); steps < n {
			return
		}
	}
}

// expectErased compacts to the end, after which each row must be there once, and nothing else.
func (w *world) expectErased(store memory, when string) {
	w.t.Helper()
	w.compact(store, w.now)
	w.expect(store, when+" and a whole compaction")
	messages, _ := consume(w.t, store, "")
	for _, m := range messages {
		if m.Updated != "" && (m.After == nil || m.After.V != w.tables[rowID{m.Topic, m.Key[0]}]) || m.RangeSweep != "" {
			w.t.Fatalf("%s the folder still has %+v", when, m)
		}
	}
}

// eachWorld has been compacted once already for odd seeds. A consumer has read it up to its middle.
func eachWorld(t *testing.T, seeds uint64, test func(w *world, middle change.Timestamp, read []message, last string)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			if w.play(8); seed%2 == 1 {
				w.compact(w.store, w.now)
			}
			w.play(8)
			middle := w.now
			read, last := consume(t, w.store, "")
			w.play(12)
			test(w, middle, read, last)
		})
	}
}

func TestCompactionKilledAtEveryStep(t *testing.T) {
	eachWorld(t, 4, func(w *world, _ change.Timestamp, read []message, last string) {
		w.atEachStep(1, func(memory) error { return errKilled }, func(plain, eventful memory, when string) {
			if _, err := compact(w.t, eventful, w.now); err != nil && !errors.Is(err, errKilled) {
				w.t.Fatal(err)
			}
			w.expect(plain, when)
			if rest, _ := consume(w.t, plain, last); !maps.Equal(fold(slices.Concat(read, rest)), w.tables) {
				w.t.Fatalf("fold: %s a consumer that was overtaken is wrong", when)
			}
			w.expectErased(plain, when)
		})
	})
}

func TestTwoCompactionsAtOnce(t *testing.T) {
	eachWorld(t, 2, func(w *world, middle change.Timestamp, _ []message, _ string) {
		for _, cuts := range [][2]change.Timestamp{{middle, w.now}, {w.now, middle}, {w.now, w.now}} {
			w.atEachStep(3, func(plain memory) error { w.compact(plain, cuts[0]); return nil }, func(plain, eventful memory, when string) {
				w.compact(eventful, cuts[1])
				w.expect(plain, when)
				w.expectErased(plain, when)
			})
		}
	})
}

func TestReadersBesideACompaction(t *testing.T) {
	eachWorld(t, 2, func(w *world, _ change.Timestamp, _ []message, _ string) {
		overtake := func(plain memory) error { w.compact(plain, w.now); return nil }
		w.atEachStep(3, overtake, func(_, eventful memory, when string) {
			if got, err := latest(w.t, open(w.t, eventful), topics...); err != nil || !maps.Equal(got, w.tables) {
				w.t.Fatalf("fold: %s: %v", when, err)
			}
		})
		for _, follows := range []bool{false, true} {
			told := 0
			w.atEachStep(3, overtake, func(_, eventful memory, when string) {
				got, err := w.read(eventful, follows, func() error { return nil })
				if errors.Is(err, folder.ErrCompacted) {
					told++
				} else if err != nil || !maps.Equal(fold(got), w.tables) {
					w.t.Fatalf("fold: %s: %v", when, err)
				}
			})
			if told == 0 {
				w.t.Error("no reader was told")
			}
		}
	})
}

// read follows, if it does, until it has the last resolved timestamp. It calls idle before it looks whether it has.
func (w *world) read(store memory, follow bool, idle func() error) (messages []message, _ error) {
	enough := errors.New("enough")
	var reached change.Timestamp
	err := open(w.t, store).Read(w.t.Context(), folder.ReadOptions{Follow: follow, Idle: func() error {
		if err := idle(); err != nil || reached != w.resolved {
			return err
		}
		return enough
	}}, func(m folder.Message) error {
		reached, messages = m.Updated, append(messages, message{})
		return json.Unmarshal(m.Line, &messages[len(messages)-1])
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return messages, err
}

func TestAFollowerIsToldOnlyIfItLostRows(t *testing.T) {
	for _, losesRows := range []bool{false, true} {
		w := newWorld(t, 0)
		w.play(10)
		before, _ := w.read(w.store, false, nil)
		polls := 0
		got, err := w.read(w.store, true, func() error {
			if polls++; polls == 1 {
				if w.resolve(w.tick()); losesRows {
					w.put(rowID{topics[0], 1}, change.Update, w.tick())
				}
				w.resolve(w.tick())
				w.compact(w.store, w.now)
			}
			return nil
		})
		if errors.Is(err, folder.ErrCompacted) != losesRows || !losesRows && (err != nil || len(got) != len(before)+1) {
			t.Errorf("fold: rows lost: %v; it has %d messages after %d, and %v", losesRows, len(got), len(before), err)
		}
	}
}

func TestACutHasNoLaterMessageBeforeIt(t *testing.T) {
	w := newWorld(t, 0)
	w.play(10)
	clean := w.now
	ragged := w.tick()
	w.put(rowID{topics[1], 1}, change.Update, w.tick())
	w.resolve(ragged)
	if done := w.compact(w.store, w.now); done.Cut != clean {
		t.Errorf("the cut is %v, and not %v", done.Cut, clean)
	}
	w.expect(w.store, "then")
}

func TestAFoldIsRightOrRefused(t *testing.T) {
	spared := 0
	eachWorld(t, 12, func(w *world, middle change.Timestamp, _ []message, _ string) {
		if w.IntN(2) == 0 {
			w.compact(w.store, middle)
			w.play(5)
		}
		paths := slices.DeleteFunc(w.store.paths(), func(path string) bool { return path == layout.MarkerName })
		for i := range paths {
			for _, gone := range [][]string{paths[i : i+1], paths[:i+1]} {
				pruned := newMemory(w.store.files)
				must(w.t, pruned.Remove(w.t.Context(), gone))
				got, err := latest(w.t, open(w.t, pruned), topics...)
				if err == nil && !maps.Equal(got, w.tables) || err != nil && !strings.Contains(fault.RemedyOf(err), "spanfeed resync 'my shop'") {
					w.t.Fatalf("fold: without %q the rows are %v: %v", gone, got, err)
				}
				if _, compactErr := compact(w.t, pruned, w.now); (compactErr == nil) != (err == nil) {
					w.t.Fatalf("without %q a fold gives %v, and a compaction %v", gone, err, compactErr)
				}
				if err == nil && !strings.HasSuffix(paths[i], string(layout.Resolved)) {
					spared++
				}
			}
		}
		// The remedy mends one table, whatever the other lacks.
		must(w.t, w.store.Remove(w.t.Context(), paths))
		w.rescan(topics[0], 3)
		w.resolve(w.tick())
		if got, err := latest(w.t, open(w.t, w.store), topics[0]); err != nil || len(got) != 3 {
			w.t.Errorf("after a new scan the rows are %v: %v", got, err)
		}
	})
	if spared == 0 {
		t.Error("every file was needed")
	}
}

func TestMissingFilesAreGivenUpOnlyForTheTablesThatAreNamed(t *testing.T) {
	accepted := 0
	eachWorld(t, 12, func(w *world, _ change.Timestamp, _ []message, _ string) {
		lacking, whole := topics[0], topics[1:]
		must(w.t, w.store.Remove(w.t.Context(), slices.DeleteFunc(w.store.paths(), func(path string) bool {
			file, _ := layout.Parse(path)
			return file.Topic != layout.TopicInNames(lacking) || w.IntN(2) == 0
		})))
		accept := func(topics ...string) error {
			_, err := open(w.t, w.store).Compact(w.t.Context(), folder.CompactOptions{AcceptMissing: topics})
			return err
		}
		missing, refused := errors.AsType[*folder.MissingFilesError](accept(whole...))
		if !refused {
			return
		}
		accepted++
		must(w.t, accept(missing.Topics...))
		w.rescan(whole[0], 2)
		w.resolve(w.tick())
		must(w.t, accept())
		got, err := latest(w.t, open(w.t, w.store), whole...)
		if maps.DeleteFunc(w.tables, func(id rowID, _ int) bool { return id.topic == lacking }); err != nil || !maps.Equal(got, w.tables) {
			w.t.Errorf("the other tables have the rows %v, not %v: %v", got, w.tables, err)
		}
	})
	if accepted == 0 {
		t.Error("no needed file was removed")
	}
}

func TestAGapInTheFilesOfTheFirstReleaseCanBeGivenUp(t *testing.T) {
	w := newWorld(t, 0)
	for key := range 4 {
		w.put(rowID{topics[0], key}, change.Insert, w.tick())
		w.resolve(w.tick())
	}
	w.store.files[layout.MarkerName] = []byte(`{"version":1,"feed":{"name":"my shop","id":"1"}}`)
	must(t, w.store.Remove(t.Context(), w.store.paths()[:1]))
	delete(w.tables, rowID{topics[0], 0})
	w.start()
	if _, err := compact(t, w.store, w.now); err == nil {
		t.Fatal("the gap was not noticed")
	}
	_, err := open(t, w.store).Compact(t.Context(), folder.CompactOptions{AcceptMissing: topics[:1]})
	must(t, err)
	for key := range 2 {
		w.put(rowID{topics[0], key}, change.Update, w.tick())
		w.resolve(w.tick())
		w.compact(w.store, w.now)
	}
	w.expect(w.store, "after two more compactions")
}

// The first release counts no files, and a folder of its may be compacted before this one's feed goes on.
func TestAFolderWithNoTally(t *testing.T) {
	uncounted := func() *world {
		w := newWorld(t, 0)
		for key := range 4 {
			w.put(rowID{topics[0], key}, change.Insert, w.tick())
			w.resolve(w.tick())
		}
		w.store.files[layout.MarkerName] = []byte(`{"version":1,"feed":{"name":"my shop","id":"1"}}`)
		w.expect(w.store, "at first")
		return w
	}
	goOn := func(w *world) {
		w.start()
		w.put(rowID{topics[0], 9}, change.Insert, w.tick())
		w.resolve(w.tick())
	}
	w := uncounted()
	w.compact(w.store, change.Timestamp{Wall: w.now.Wall - int64(time.Hour)})
	w.expect(w.store, "once compacted")
	goOn(w)
	w.expect(w.store, "once the feed has gone on")

	for _, gone := range []int{0, 4} {
		w = uncounted()
		delete(w.store.files, w.store.paths()[gone])
		for range 2 {
			if _, err := latest(t, open(t, w.store), topics[0]); err == nil {
				t.Errorf("the loss of file %d is not noticed", gone)
			}
			goOn(w)
		}
		w.rescan(topics[0], 2)
		w.resolve(w.tick())
		w.expectErased(w.store, "after a new scan")
	}
}
