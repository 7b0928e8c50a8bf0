// Package postgres_test measures a feed beside PostgreSQL's own tools.
//
//	go -C bench test ./postgres -run - -bench . -benchtime 1x
package postgres_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/bench/measure"
	"github.com/spanfeed/spanfeed/test/pgtest"
	"github.com/spanfeed/spanfeed/test/proxytest"
	"github.com/spanfeed/spanfeed/test/spantest"
)

const runs = 3

func newDatabase(b *testing.B, script string) *pgtest.Database {
	spantest.Binary(b)
	db := pgtest.NewCluster(b, "shared_buffers=1GB", "max_wal_size=8GB", "autovacuum=off").NewDatabase(b, script)
	db.SQL(b, "VACUUM (FREEZE, ANALYZE); CHECKPOINT")
	measure.Command(b, exec.Command("sync"))
	return db
}

// feed is one that has a folder and a state of its own.
type feed struct {
	b    *testing.B
	dir  string
	args []string
}

func newFeed(b *testing.B, db *pgtest.Database) feed {
	dir := b.TempDir()
	return feed{b, dir, []string{"run", db.URL, "--name", filepath.Base(dir), "--into", filepath.Join(dir, "out"), "--state", filepath.Join(dir, "state")}}
}

func (f feed) catchUp() measure.Cost {
	return measure.Command(f.b, exec.Command(spantest.Binary(f.b), append(f.args, "--until", "now")...))
}

// finish catches up, makes sure of what was delivered, and removes the feed.
func (f feed) finish(delivered string) measure.Cost {
	cost := f.catchUp()
	if !strings.Contains(cost.Output, delivered) {
		f.b.Fatalf("wanted %s: %s", delivered, cost.Output)
	}
	measure.Command(f.b, exec.Command(spantest.Binary(f.b), "drop", filepath.Base(f.dir), "--state", filepath.Join(f.dir, "state")))
	measure.Must(f.b, os.RemoveAll(f.dir))
	return cost
}

func compareScan(b *testing.B, what, goal, script, table, rows string) {
	db, peak := newDatabase(b, script), 0.0
	measure.Ratio(what, "a bare COPY's time", goal, runs, func() float64 {
		cost := newFeed(b, db).finish(rows + " scanned rows")
		peak = max(peak, cost.PeakMiB)
		return cost.Seconds
	}, func() float64 {
		file := filepath.Join(b.TempDir(), "copy")
		defer func() { measure.Must(b, os.Remove(file)) }()
		return measure.Command(b, db.Command("psql", "-Xq", "-o", file, "-c", "COPY "+table+" TO STDOUT", "-c", `\! sync `+file)).Seconds
	})
	fmt.Printf("  peak memory %.0f MiB\n", peak)
}

func BenchmarkDistantScan(b *testing.B) {
	near := newDatabase(b, measure.Orders+measure.FillOrders(1, 1_000_000))
	far := *near
	far.URL = strings.Replace(near.URL, near.Cluster.Addr(), proxytest.NewDistant(b, near.Cluster.Addr(), measure.RoundTrip).Addr, 1)
	scan := func(db *pgtest.Database) func() float64 {
		return func() float64 { return newFeed(b, db).finish("1,000,000 scanned rows").Seconds }
	}
	measure.Ratio(fmt.Sprintf("Scan of 1M rows, %v away", measure.RoundTrip), "the time on loopback", "no goal", runs, scan(&far), scan(near))
}

func BenchmarkScan(b *testing.B) {
	compareScan(b, "Scan of 2M rows", "goal 1.0", measure.Orders+measure.FillOrders(1, 2_000_000), "orders", "2,000,000")
}

func BenchmarkScanWideRows(b *testing.B) {
	var columns []string
	for i := range 100 {
		columns = append(columns, fmt.Sprintf("i * %d AS n%[1]d, left(md5(i::text), %d) AS s%[1]d", i, 4+i%12))
	}
	script := "CREATE TABLE wide AS SELECT i, " + strings.Join(columns, ", ") + " FROM generate_series(1, 100000) i; ALTER TABLE wide ADD PRIMARY KEY (i)"
	compareScan(b, "Scan of 100,000 rows of 201 columns", "no goal", script, "wide", "100,000")
}

func documents(rows, kilobytes int) string {
	return fmt.Sprintf(`CREATE TABLE docs (id int PRIMARY KEY, views int, body text); ALTER TABLE docs ALTER body SET STORAGE EXTERNAL;
		INSERT INTO docs SELECT i, 0, repeat(md5(i::text), 32 * %d) FROM generate_series(1, %d) i;`, kilobytes, rows)
}

func BenchmarkScanLargeValues(b *testing.B) {
	compareScan(b, "Scan of 400 values of 1 MB", "no goal", documents(400, 1024), "docs", "400")
}

// receiveRaw prepares the baseline of the stream: a slot's undecoded bytes into a file.
func receiveRaw(b *testing.B, db *pgtest.Database, slot string, flags ...string) *exec.Cmd {
	return db.Command("pg_recvlogical", append(flags, "-S", slot, "--start", "-o", "proto_version=1", "-o", "publication_names=raw", "-f", filepath.Join(b.TempDir(), "raw"), "-d")...)
}

func compareBacklog(b *testing.B, what, goal, script, changes, count string) {
	db := newDatabase(b, script)
	var feeds []feed
	db.SQL(b, "CREATE PUBLICATION raw FOR ALL TABLES")
	for i := range runs {
		feeds = append(feeds, newFeed(b, db))
		feeds[i].catchUp()
		db.SQL(b, fmt.Sprintf("SELECT pg_create_logical_replication_slot('raw%d', 'pgoutput')", i))
	}
	db.SQL(b, changes)
	end, run, peak := strings.TrimSpace(db.SQL(b, "SELECT pg_current_wal_lsn()")), -1, 0.0
	measure.Command(b, exec.Command("sync"))
	measure.Ratio(what, "pg_recvlogical's time", goal, runs, func() float64 {
		run++
		cost := feeds[run].finish(count + " changes")
		peak = max(peak, cost.PeakMiB)
		return cost.Seconds
	}, func() float64 {
		return measure.Command(b, receiveRaw(b, db, fmt.Sprint("raw", run), "-E", end)).Seconds
	})
	fmt.Printf("  peak memory %.0f MiB\n", peak)
}

func BenchmarkBacklog(b *testing.B) {
	var changes strings.Builder
	for n := 0; n < 600_000; n += 600 {
		fmt.Fprintf(&changes, "BEGIN; %s UPDATE orders SET status = 'late' WHERE id BETWEEN %d AND %d; DELETE FROM orders WHERE id BETWEEN %d AND %d; COMMIT;\n",
			measure.FillOrders(n+1, n+600), n+1, n+300, n+301, n+400)
	}
	compareBacklog(b, "Backlog of 1M changes", "goal 0.6", measure.Orders, changes.String(), "1,000,000")
}

func BenchmarkBacklogOfOneRowTransactions(b *testing.B) {
	changes := "DO $$ BEGIN FOR i IN 1..200000 LOOP INSERT INTO orders (id, note) VALUES (i, md5(i::text)); COMMIT; END LOOP; END $$; CHECKPOINT"
	compareBacklog(b, "Backlog of 200,000 one-row transactions", "no goal", measure.Orders, changes, "200,000")
}

// pg_recvlogical gets none of the large values, and so has 200 MB less to write.
func BenchmarkBacklogWithUnchangedLargeValues(b *testing.B) {
	changes := "DO $$ BEGIN FOR i IN 1..20000 LOOP UPDATE docs SET views = i WHERE id = 1 + i % 100; COMMIT; END LOOP; END $$; CHECKPOINT"
	compareBacklog(b, "Backlog of 20,000 updates beside a 10 kB value", "no goal", documents(100, 10), changes, "20,000")
}

func BenchmarkLargeTransaction(b *testing.B) {
	db := newDatabase(b, measure.Orders)
	f := newFeed(b, db)
	f.catchUp()
	db.SQL(b, measure.FillOrders(1, 1_000_000))
	fmt.Printf("One transaction of 1M rows: peak memory %.0f MiB (goal 150)\n", f.finish("1,000,000 changes").PeakMiB)
}

func BenchmarkManyTables(b *testing.B) {
	for _, tables := range []int{100, 1000} {
		db := newDatabase(b, fmt.Sprintf(`SELECT format('CREATE TABLE t%%s (id int PRIMARY KEY, a text, b timestamptz); INSERT INTO t%%1$s SELECT generate_series(1, 10)', i)
			FROM generate_series(1, %d) i \gexec`, tables))
		f := newFeed(b, db)
		first, again := f.catchUp(), f.catchUp()
		idle := spantest.NewShell(b).Start(b, f.args...)
		time.Sleep(2 * time.Second)
		core, resident := measure.Idle(b, idle.PID(), 5*time.Second)
		idle.Stop(b)
		fmt.Printf("%d tables: first start and scan %.2f s, restart %.2f s, idle %.1f%% of a core and %.0f MiB\n", tables, first.Seconds, again.Seconds, 100*core, resident)
	}
}

func BenchmarkCostToPgbench(b *testing.B) {
	db := newDatabase(b, "")
	measure.Command(b, db.Command("pgbench", "-iq", "-s", "5"))
	db.SQL(b, "ALTER TABLE pgbench_history ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY; CREATE PUBLICATION raw FOR ALL TABLES")
	rate := func() float64 {
		output := measure.Command(b, db.Command("pgbench", "-n", "-M", "prepared", "-c", "2", "-T", "4")).Output
		tps, err := strconv.ParseFloat(regexp.MustCompile(`tps = ([\d.]+)`).FindStringSubmatch(output)[1], 64)
		measure.Must(b, err)
		return tps
	}
	var withFeed, withRaw []float64
	for range runs {
		alone := rate()
		f := newFeed(b, db)
		f.args = append(f.args, "--initial-scan", "no")
		f.catchUp()
		running := spantest.NewShell(b).Start(b, f.args...)
		withFeed = append(withFeed, rate()/alone)
		running.Stop(b)
		f.finish("")

		db.SQL(b, "SELECT pg_create_logical_replication_slot('raw', 'pgoutput')")
		raw := receiveRaw(b, db, "raw")
		measure.Must(b, raw.Start())
		withRaw = append(withRaw, rate()/alone)
		measure.Must(b, raw.Process.Kill())
		_ = raw.Wait() // It was killed.
		db.WaitFor(b, "SELECT NOT active FROM pg_replication_slots")
		db.SQL(b, "SELECT pg_drop_replication_slot('raw')")
	}
	fmt.Printf("pgbench keeps %.2f of its rate beside a feed, and %.2f beside pg_recvlogical\n", measure.Quantile(withFeed, 0.5), measure.Quantile(withRaw, 0.5))
}
