// Package mysql_test measures a feed beside the tools of MySQL and MariaDB.
//
//	go -C bench test ./mysql -run - -bench . -benchtime 1x
package mysql_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanfeed/spanfeed/bench/measure"
	"github.com/spanfeed/spanfeed/test/mysqltest"
	"github.com/spanfeed/spanfeed/test/proxytest"
	"github.com/spanfeed/spanfeed/test/spantest"
)

const runs = 3

var million = flag.Int("million", 1_000_000, "the number of rows that stands for a million, in a trial; a multiple of 1,000")

// orders is [measure.Orders]. Its rows are made from those of numbers, which is never followed.
var orders = `CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, status varchar(16), total decimal(12, 2),
		note varchar(64), paid boolean, meta json, created_at timestamp(3));
	CREATE TABLE numbers (n int PRIMARY KEY); INSERT INTO numbers SELECT i FROM ` + mysqltest.Series(1, 1000) + ";"

// fillOrders inserts up to a thousand rows, with ids after one.
func fillOrders(after, count int) string {
	return fmt.Sprintf(`INSERT INTO orders SELECT i, i * 7919 %% 100000, ELT(i %% 3 + 1, 'new', 'paid', 'shipped'), i %% 100000 / 100,
		MD5(i), i %% 2 = 0, JSON_OBJECT('channel', 'web', 'items', i %% 9), '2026-01-01' + INTERVAL i * 1001000 MICROSECOND
		FROM (SELECT %d + n AS i FROM numbers WHERE n <= %d) ids;`, after, count)
}

func inOneTransaction(rows int) string {
	var script strings.Builder
	for after := 0; after < rows; after += 1000 {
		script.WriteString(fillOrders(after, 1000))
	}
	return "BEGIN;" + script.String() + "COMMIT;"
}

func onEachServer(b *testing.B, run func(*testing.B, *mysqltest.Database)) {
	spantest.Binary(b)
	for _, flavor := range mysqltest.Flavors {
		b.Run(string(flavor), func(b *testing.B) {
			server := mysqltest.NewServer(b, flavor, "innodb-buffer-pool-size=1G", "loose-innodb-redo-log-capacity=1G", "loose-innodb-log-file-size=1G")
			run(b, server.NewDatabase(b, orders))
		})
	}
}

// feed is one that has a folder and a state of its own. Like the baselines, it uses no TLS.
type feed struct {
	b    *testing.B
	dir  string
	args []string
}

func newFeed(b *testing.B, url string) feed {
	dir := b.TempDir()
	return feed{b, dir, []string{
		"run", url + "?ssl-mode=disabled", "--table", "orders", "--into", filepath.Join(dir, "out"), "--state", filepath.Join(dir, "state"), "--until", "now",
	}}
}

func (f feed) catchUp() measure.Cost {
	return measure.Command(f.b, exec.Command(spantest.Binary(f.b), f.args...))
}

// finish catches up, makes sure of what was delivered, and removes the feed.
func (f feed) finish(count int, what string) measure.Cost {
	cost := f.catchUp()
	if !strings.Contains(strings.ReplaceAll(cost.Output, ",", ""), fmt.Sprintf(" %d %s", count, what)) {
		f.b.Fatalf("wanted %d %s: %s", count, what, cost.Output)
	}
	measure.Must(f.b, os.RemoveAll(f.dir))
	return cost
}

// intoSyncedFile returns the seconds that a command takes to write its output.
func intoSyncedFile(b *testing.B, cmd *exec.Cmd) float64 {
	file := filepath.Join(b.TempDir(), "output")
	defer func() { measure.Must(b, os.Remove(file)) }()
	shell := exec.Command("sh", append([]string{"-c", `"$@" >"$0" && sync "$0"`, file}, cmd.Args...)...)
	shell.Env = cmd.Env
	return measure.Command(b, shell).Seconds
}

func BenchmarkScan(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *mysqltest.Database) {
		rows, peak := 2**million, 0.0
		db.SQL(b, "SET sql_log_bin = 0;"+inOneTransaction(rows)+"ANALYZE TABLE orders; FLUSH TABLES orders FOR EXPORT")
		measure.Command(b, exec.Command("sync"))
		measure.Ratio(fmt.Sprintf("%s: scan of %d rows", db.Server.Flavor, rows), "a bare SELECT's time", "goal 1.0", runs, func() float64 {
			cost := newFeed(b, db.URL).finish(rows, "scanned rows")
			peak = max(peak, cost.PeakMiB)
			return cost.Seconds
		}, func() float64 {
			return intoSyncedFile(b, db.Server.Command("mysql", "--quick", "--batch", "-e", "SELECT * FROM orders", db.Name))
		})
		fmt.Printf("  peak memory %.0f MiB\n", peak)
	})
}

func BenchmarkDistantScan(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *mysqltest.Database) {
		db.SQL(b, "SET sql_log_bin = 0;"+inOneTransaction(*million)+"ANALYZE TABLE orders")
		scan := func(addr string) func() float64 {
			url := strings.Replace(db.URL, db.Server.Addr(), addr, 1)
			return func() float64 { return newFeed(b, url).finish(*million, "scanned rows").Seconds }
		}
		measure.Ratio(fmt.Sprintf("%s: scan of %d rows, %v away", db.Server.Flavor, *million, measure.RoundTrip), "the time on loopback", "no goal", runs,
			scan(proxytest.NewDistant(b, db.Server.Addr(), measure.RoundTrip).Addr), scan(db.Server.Addr()))
	})
}

func BenchmarkBacklog(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *mysqltest.Database) {
		var feeds []feed
		for i := range runs {
			feeds = append(feeds, newFeed(b, db.URL))
			feeds[i].catchUp()
		}
		file, start := db.Server.Head(b)
		var changes strings.Builder
		for n := 0; n < *million*6/10; n += 600 {
			fmt.Fprintf(&changes, "BEGIN; %s UPDATE orders SET status = 'late' WHERE id BETWEEN %d AND %d; DELETE FROM orders WHERE id BETWEEN %d AND %d; COMMIT;\n",
				fillOrders(n, 600), n+1, n+300, n+301, n+400)
		}
		db.SQL(b, changes.String()+"FLUSH TABLES orders FOR EXPORT")
		measure.Command(b, exec.Command("sync"))
		run, peak := -1, 0.0
		measure.Ratio(fmt.Sprintf("%s: backlog of %d changes", db.Server.Flavor, *million), "mysqlbinlog's time", "goal 0.3", runs, func() float64 {
			run++
			cost := feeds[run].finish(*million, "changes")
			peak = max(peak, cost.PeakMiB)
			return cost.Seconds
		}, func() float64 {
			return intoSyncedFile(b, db.Server.Command("mysqlbinlog", "--read-from-remote-server", "--to-last-log", "-vv", "--base64-output=DECODE-ROWS", "--start-position="+start, file))
		})
		fmt.Printf("  peak memory %.0f MiB\n", peak)
	})
}

func BenchmarkLargeTransaction(b *testing.B) {
	onEachServer(b, func(b *testing.B, db *mysqltest.Database) {
		f := newFeed(b, db.URL)
		f.catchUp()
		db.SQL(b, inOneTransaction(*million))
		fmt.Printf("%s: one transaction of %d rows: peak memory %.0f MiB (goal 150)\n", db.Server.Flavor, *million, f.finish(*million, "changes").PeakMiB)
	})
}
