// Package sqlite_test measures what a feed's triggers cost the application, which here is the sqlite3 shell.
//
//	go -C bench test ./sqlite -run - -bench . -benchtime 1x
package sqlite_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanfeed/spanfeed/bench/measure"
	"github.com/spanfeed/spanfeed/test/spantest"
)

const schema = "PRAGMA journal_mode = WAL; CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INT, status TEXT, total REAL, note TEXT); CREATE INDEX by_customer ON orders (customer);"

func shell(b *testing.B, file, script string) float64 {
	cmd := exec.Command("sqlite3", "-init", os.DevNull, "-bail", file)
	cmd.Stdin = strings.NewReader(script)
	return measure.Command(b, cmd).Seconds
}

func insert(first, last int) string {
	return fmt.Sprintf("INSERT INTO orders SELECT value, value * 7919 %% 100000, 'new', value / 100.0, hex(randomblob(16)) FROM generate_series(%d, %d);\n", first, last)
}

// byHand returns triggers that log NEW as it is, after two more values. They show what each part of a feed's triggers costs.
func byHand(stamp string) string {
	script := "CREATE TABLE log (id INTEGER PRIMARY KEY, generation, op, at, token, v1, v2, v3, v4, v5);"
	for op, event := range []string{"INSERT", "UPDATE"} {
		script += fmt.Sprintf(`CREATE TRIGGER after_%s AFTER %[1]s ON orders BEGIN
			INSERT INTO log VALUES (NULL, 1, %d, %s, NEW.id, NEW.customer, NEW.status, NEW.total, NEW.note); END;`, event, op, stamp)
	}
	return script
}

func BenchmarkTriggers(b *testing.B) {
	bulk := insert(1, 250_000) + "UPDATE orders SET status = 'paid';"
	var singly strings.Builder
	for i := range 3000 {
		singly.WriteString(insert(i, i))
	}
	write := func(load, triggers string, withFeed bool) func() float64 {
		return func() float64 {
			dir := spantest.NewShell(b)
			file := filepath.Join(dir.Dir, "app.db")
			if shell(b, file, schema+triggers); withFeed {
				dir.Run(b, "run", file, "--into", "out", "--until", "now")
			}
			return shell(b, file, load)
		}
	}
	for _, c := range []struct{ what, load, triggers, goal string }{
		{"500,000 inserts and updates in bulk", bulk, "", "goal 1.8"},
		{"  the same with triggers that only copy NEW", bulk, byHand("NULL, NULL"), "no goal"},
		{"  and with a time and a token", bulk, byHand("julianday('now'), random() >> 33"), "no goal"},
		{"3,000 one-row transactions, synced", singly.String(), "", "no goal"},
	} {
		measure.Ratio(c.what, "the time with no triggers", c.goal, 3, write(c.load, c.triggers, c.triggers == ""), write(c.load, "", false))
	}
}

func BenchmarkManyTables(b *testing.B) {
	for _, tables := range []int{100, 1000} {
		var script strings.Builder
		for i := range tables {
			fmt.Fprintf(&script, "CREATE TABLE t%d (id INTEGER PRIMARY KEY, a TEXT, b REAL); INSERT INTO t%[1]d (id) SELECT value FROM generate_series(1, 10);\n", i)
		}
		dir := b.TempDir()
		shell(b, filepath.Join(dir, "app.db"), "BEGIN;"+script.String()+"COMMIT;")
		catchUp := func() float64 {
			cmd := exec.Command(spantest.Binary(b), "run", "app.db", "--into", "out", "--until", "now")
			cmd.Dir = dir
			return measure.Command(b, cmd).Seconds
		}
		fmt.Printf("%d SQLite tables: first start and scan %.2f s, restart %.2f s\n", tables, catchUp(), catchUp())
	}
}
