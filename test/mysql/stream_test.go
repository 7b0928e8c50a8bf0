package mysql_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/test/consumer"
	"github.com/spanfeed/spanfeed/test/mysqltest"
	"github.com/spanfeed/spanfeed/test/spantest"
)

const twoRows = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2);"

// scannedFeed returns one whose first scan is over.
func scannedFeed(t *testing.T, db *mysqltest.Database, flags ...string) *spantest.Feed {
	t.Helper()
	feed := spantest.NewFeed(t, db.URL, append(flags, "--checkpoint-interval", "50ms")...)
	feed.CatchUp(t)
	return feed
}

// expectCaughtUp catches up, which must take so many scanned rows.
func expectCaughtUp(t *testing.T, feed *spantest.Feed, db *mysqltest.Database, scanned int, flags ...string) {
	t.Helper()
	before := consumer.Count(feed.Messages(t), "r")
	feed.CatchUp(t, flags...)
	if feed.Expect(t, db.Tables(t)); consumer.Count(feed.Messages(t), "r")-before != scanned {
		t.Fatalf("%d rows were scanned, and not %d", consumer.Count(feed.Messages(t), "r")-before, scanned)
	}
}

func awaitTables(t *testing.T, process *spantest.Process, feed *spantest.Feed, want consumer.Tables) {
	t.Helper()
	process.WaitFor(t, "the tables to arrive", func() bool { return consumer.Compare(consumer.Fold(feed.Messages(t)), want) == nil })
}

func expectDecision(t *testing.T, result spantest.Result, words string) {
	t.Helper()
	if result.Code != 3 || !strings.Contains(result.Stderr, words) {
		t.Fatalf("the feed exited %d, and should have stopped with %q", result.Code, words)
	}
}

func TestNamesInAnyLetterCase(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		server := mysqltest.NewServer(t, flavor, mysqltest.FoldNames)
		server.Admin().SQL(t, "CREATE DATABASE Shop")
		db := server.Database("SHOP")
		db.SQL(t, `CREATE TABLE Parent (id int PRIMARY KEY); CREATE TABLE Äpfel (id int PRIMARY KEY, v int);
			CREATE TABLE Child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES sHop.PARENT (ID) ON DELETE CASCADE);
			INSERT INTO parent VALUES (1), (2); INSERT INTO CHILD VALUES (1), (2); INSERT INTO ÄPFEL VALUES (1, 1)`)
		feed := scannedFeed(t, db)
		db.SQL(t, "TRUNCATE ShoP.ÄpFEL; INSERT INTO äpfel VALUES (2, 2)")
		expectCaughtUp(t, feed, db, 0)
		db.SQL(t, "DELETE FROM PARENT WHERE id = 1; ALTER TABLE ÄPFEL DROP V, ADD v int")
		expectCaughtUp(t, feed, db, 2)
	})
}

// The time of a commit is in its GTID's event, which has another form if that has a tag.
func TestTurningGTIDsOnAndTheTimesOfCommits(t *testing.T) {
	t.Parallel()
	server := mysqltest.Borrow(t, mysqltest.MySQL)
	db := server.NewDatabase(t, twoRows)
	feed := scannedFeed(t, db)
	now := func() string { return db.SQL(t, "SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000)") + "000" }
	setModes := func(modes ...string) {
		for _, mode := range modes {
			db.SQL(t, "SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = "+mode)
		}
	}
	times := []string{now()}
	insert := func(gtid string) {
		db.SQL(t, fmt.Sprintf("SET gtid_next = '%s'; INSERT INTO t VALUES (%d, 0)", gtid, 2+len(times)))
		times = append(times, now())
	}
	insert("AUTOMATIC")
	setModes("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON")
	insert("AUTOMATIC")
	if !strings.HasPrefix(db.SQL(t, "SELECT VERSION()"), "8.0.") {
		insert("AUTOMATIC:migration")
		insert("ffffffff-8080-0001-7f7f-fefefefefefe:a_tag_of_all_thirty_two_letters_:9000000000000000000")
	}
	// The backlog begins with a transaction that has no GTID, which the server will now not send.
	expectDecision(t, feed.TryCatchUp(t), "ON_PERMISSIVE")
	setModes("ON_PERMISSIVE")
	expectCaughtUp(t, feed, db, 0)
	setModes("OFF_PERMISSIVE", "OFF")
	db.SQL(t, "SET GLOBAL enforce_gtid_consistency = OFF")
	for i, m := range slices.DeleteFunc(feed.Messages(t), func(m consumer.Message) bool { return m.Op != "c" }) {
		if m.Updated <= times[i] || m.Updated >= times[i+1]+".1" {
			t.Errorf("the commit between %s and %s has the time %s", times[i], times[i+1], m.Updated)
		}
	}
}

func TestPreparedTransactions(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		server := mysqltest.Borrow(t, flavor)
		db := server.NewDatabase(t, twoRows+"CREATE TABLE cache (id int) ENGINE = MEMORY; INSERT INTO cache VALUES (1)")
		prepare := func(xid string, id int) {
			db.SQL(t, fmt.Sprintf("XA START '%s'; UPDATE t SET v = v + 10 WHERE id = %d; XA END '%[1]s'; XA PREPARE '%[1]s'", xid, id))
		}
		feed := scannedFeed(t, db)
		prepare("restarted", 1)
		prepare("purged", 2)
		feed.CatchUp(t)
		server.Stop(t)
		server.Start(t)
		// The server logs a statement for a table in memory that its restart has emptied.
		db.SQL(t, "SELECT * FROM cache; DROP TABLE cache; XA COMMIT 'restarted'")
		expectCaughtUp(t, feed, db, 0)

		db.SQL(t, "FLUSH BINARY LOGS")
		last, _ := server.Head(t)
		feed.CatchUp(t)
		server.PurgeBefore(t, last)
		db.SQL(t, "XA COMMIT 'purged'")
		expectCaughtUp(t, feed, db, 2)
	})
}

func TestTheBinlogChangesUnderAStream(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		server := mysqltest.Borrow(t, flavor)
		db, reset := server.NewDatabase(t, twoRows), "RESET BINARY LOGS AND GTIDS;"
		if flavor == mysqltest.MariaDB || strings.HasPrefix(db.SQL(t, "SELECT VERSION()"), "8.0.") {
			reset = "RESET MASTER;"
		}
		feed := scannedFeed(t, db)
		process := feed.Start(t)
		for _, checksum := range []string{"CRC32", "NONE", "CRC32"} {
			db.SQL(t, "SET GLOBAL binlog_checksum = "+checksum+"; UPDATE t SET v = v + 1")
			awaitTables(t, process, feed, db.Tables(t))
		}
		db.SQL(t, reset+"DELETE FROM t WHERE id = 1")
		expectDecision(t, process.Wait(t), "binlog")
		expectCaughtUp(t, feed, db, 1, "--on-history-loss", "rescan")

		// Now the new file has the old one's name, and is soon longer.
		process = feed.Start(t)
		db.SQL(t, "UPDATE t SET v = 0")
		awaitTables(t, process, feed, db.Tables(t))
		process.Signal(syscall.SIGSTOP)
		db.SQL(t, reset+"INSERT INTO t SELECT i, i FROM "+mysqltest.Series(3, 500))
		process.Signal(syscall.SIGCONT)
		expectDecision(t, process.Wait(t), "binlog")
		expectCaughtUp(t, feed, db, 499, "--on-history-loss", "rescan")

		// A power loss can leave a file that ends inside an event.
		db.SQL(t, "DELETE FROM t WHERE id > 2")
		file, size := server.Head(t)
		end, err := strconv.ParseInt(size, 10, 64)
		must(t, err)
		db.SQL(t, "FLUSH BINARY LOGS")
		must(t, os.Truncate(filepath.Join(server.Dir, file), end-1000))
		expectDecision(t, feed.TryCatchUp(t, "--on-history-loss", "stop"), "damaged")
		expectCaughtUp(t, feed, db, 1, "--on-history-loss", "rescan")
	})
}

// The catalog shows nothing of this migration, so only what the feed has stored can tell that a scan is owed.
func TestAKillBetweenAMigrationAndTheEndOfItsScan(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		db := mysqltest.NewDatabase(t, flavor, "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT i, i FROM "+mysqltest.Series(1, 300))
		feed := scannedFeed(t, db)
		for _, sign := range []string{"u", "r"} {
			before := consumer.Count(feed.Messages(t), sign)
			process := feed.Start(t, "--scan-rate", "30", "--scan-checkpoint-interval", "50ms")
			db.SQL(t, "ALTER TABLE t DROP v, ADD v int; UPDATE t SET v = 1 WHERE id = 1")
			process.WaitFor(t, "a message of the op "+sign, func() bool { return consumer.Count(feed.Messages(t), sign) > before })
			process.Kill()
			feed.CatchUp(t, "--scan-rate", "0")
			feed.Expect(t, db.Tables(t))
			db.SQL(t, "UPDATE t SET v = id")
			feed.CatchUp(t)
		}
	})
}

func TestPoliciesForAMigration(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		db := mysqltest.NewDatabase(t, flavor, twoRows)
		stopping, keeping := scannedFeed(t, db, "--on-schema-change", "stop"), scannedFeed(t, db, "--on-schema-change", "nobackfill")
		db.SQL(t, "ALTER TABLE t ADD INDEX (v), ADD maybe int; UPDATE t SET maybe = 1")
		expectCaughtUp(t, stopping, db, 0)
		before := db.Tables(t)

		db.SQL(t, "ALTER TABLE t ADD w int DEFAULT 7; UPDATE t SET v = 0 WHERE id = 1")
		for range 2 {
			expectDecision(t, stopping.TryCatchUp(t), `"t"`)
			stopping.Expect(t, before)
		}
		expectCaughtUp(t, stopping, db, 2, "--on-schema-change", "backfill")
		if result := keeping.CatchUp(t); !strings.Contains(result.Stderr, "left as they were") {
			t.Fatal("there is no warning")
		}
		keeping.Expect(t, consumer.Tables{"t": {db.Tables(t)["t"][0], []byte(`{"id":2,"v":2,"maybe":1}`)}})

		// Another table is no change of the schema, and its rows are all new.
		db.SQL(t, "CREATE TABLE _t_new LIKE t; INSERT INTO _t_new (id) VALUES (3); RENAME TABLE t TO _t_old, _t_new TO t; DROP TABLE _t_old")
		expectCaughtUp(t, keeping, db, 1)
	})
}

func TestBefore(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		db := mysqltest.NewDatabase(t, flavor, twoRows)
		feed := scannedFeed(t, db, "--before")
		db.SQL(t, "UPDATE t SET v = NULL WHERE id = 1; UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 1")
		expectCaughtUp(t, feed, db, 0)
		var got []string
		files, err := filepath.Glob(filepath.Join(feed.Out, "*", "*.ndjson"))
		must(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			must(t, err)
			for line := range strings.Lines(string(text)) {
				var m struct {
					Op     string
					Before json.RawMessage
				}
				if must(t, json.Unmarshal([]byte(line), &m)); m.Op != "r" {
					got = append(got, m.Op+string(m.Before))
				}
			}
		}
		if want := []string{`u{"id":1,"v":1}`, `d{"id":2,"v":2}`, "cnull", `d{"id":1,"v":null}`}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		// A delete that has only its key would do without --before.
		db.SQL(t, "INSERT INTO t VALUES (4, 4); SET binlog_row_image = MINIMAL; DELETE FROM t WHERE id = 3")
		expectCaughtUp(t, feed, db, 1)
	})
}

func TestAnExcludedColumnNeverLeaks(t *testing.T) {
	t.Parallel()
	const table = `CREATE TABLE t (id int PRIMARY KEY, n int, pad longtext, a text, secret text); INSERT INTO t VALUES (1, 0, REPEAT('x', 200000), 'open', 'hush')`
	expectKept := func(t *testing.T, feed *spantest.Feed, db *mysqltest.Database) {
		t.Helper()
		messages := feed.Messages(t)
		if i := slices.IndexFunc(messages, func(m consumer.Message) bool { return strings.Contains(string(m.After), "hush") }); i >= 0 {
			t.Fatalf("the column has leaked in a message of the op %q: %s", messages[i].Op, strings.ReplaceAll(string(messages[i].After), "xx", ""))
		}
		if rows := consumer.Fold(messages)["t"]; !strings.Contains(string(rows[0]), `"n":`+db.SQL(t, "SELECT n FROM t")) {
			t.Fatalf("the feed has %.40s", rows)
		}
	}
	t.Run("renamed beside the feed", func(t *testing.T) {
		// On a shared server, another test's DROP DATABASE has the catalog read again. If that finds the rename before the stream does, the feed stops.
		db := mysqltest.NewServer(t, mysqltest.MariaDB).NewDatabase(t, table)
		feed := scannedFeed(t, db, "--exclude-columns", "t:secret")
		process := feed.Start(t)
		for n, migration := range []string{"DO 0", "ALTER TABLE t RENAME COLUMN secret TO x", "ALTER TABLE t CHANGE X `y z` text"} {
			db.SQL(t, migration+"; UPDATE t SET n = n + 1")
			process.WaitFor(t, "the update", func() bool {
				messages := feed.Messages(t)
				return messages[len(messages)-1].Resolved != "" && strings.Contains(string(consumer.Fold(messages)["t"][0]), fmt.Sprintf(`"n":%d`, n+1))
			})
		}
		process.Stop(t)
		expectKept(t, feed, db)
	})

	// These wait in a backlog. Each @ stands for more than a chunk of changes. The catalog is then ahead
	// of the stream, so the feed stops at a name that it cannot account for, until it is told to exclude that.
	for name, migration := range map[string]struct{ script, stopsAt string }{
		"renamed twice":          {"@ ALTER TABLE t RENAME COLUMN secret TO x; @ ALTER TABLE t CHANGE X y text; @", "y"},
		"renamed and back":       {"ALTER TABLE t RENAME COLUMN secret TO x; @ ALTER TABLE t RENAME COLUMN x TO secret; @", ""},
		"swapped in place":       {"@ ALTER TABLE t CHANGE a secret text AFTER pad, CHANGE secret a text AFTER pad; @", ""},
		"swapped and back":       {strings.Repeat("ALTER TABLE t CHANGE a secret text AFTER pad, CHANGE secret a text AFTER pad; @", 2), ""},
		"through a dropped name": {"ALTER TABLE t DROP a; ALTER TABLE t RENAME COLUMN secret TO a; @ ALTER TABLE t RENAME COLUMN a TO b; @", "b"},
		"under a dropped name":   {"ALTER TABLE t DROP a, CHANGE secret a text; @ ALTER TABLE t CHANGE a secret text, ADD a text AFTER pad; @", ""},
		"copied":                 {"CREATE TABLE copy LIKE t; INSERT INTO copy SELECT * FROM t; @", ""},
		"by an online migration": {
			"CREATE TABLE _t_new LIKE t; ALTER TABLE _t_new RENAME COLUMN secret TO x; INSERT INTO _t_new SELECT * FROM t; RENAME TABLE t TO _t_old, _t_new TO t; @", "x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := mysqltest.NewDatabase(t, mysqltest.MariaDB, table)
			feed, excluded := spantest.NewFeed(t, db.URL, "--checkpoint-interval", "50ms"), "t:secret"
			feed.CatchUp(t, "--exclude-columns", excluded)
			db.SQL(t, strings.ReplaceAll(migration.script, "@", strings.Repeat("UPDATE t SET n = n + 1;", 3)))
			if migration.stopsAt != "" {
				expectDecision(t, feed.TryCatchUp(t, "--exclude-columns", excluded), "the new column "+strconv.Quote(migration.stopsAt))
				excluded = "t:" + migration.stopsAt
			}
			feed.CatchUp(t, "--exclude-columns", excluded)
			expectKept(t, feed, db)
		})
	}
}

func TestCascadesThatNeverEnd(t *testing.T) {
	t.Parallel()
	db := mysqltest.NewDatabase(t, mysqltest.MariaDB, `CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO parent SELECT i FROM `+mysqltest.Series(1, 2000)+"; INSERT INTO child SELECT id FROM parent")
	feed, run, deleted := scannedFeed(t, db, "--scan-checkpoint-interval", "50ms"), db.Session(t), 0
	cascade := func() {
		deleted++
		run("DELETE FROM parent WHERE id = " + strconv.Itoa(deleted))
	}
	for range 50 {
		cascade()
	}
	expectCaughtUp(t, feed, db, 2000-deleted)

	process := feed.Start(t, "--scan-rate", "50")
	for pace := time.Tick(100 * time.Millisecond); process.Running() && deleted < 1000; <-pace {
		cascade()
	}
	expectDecision(t, process.Wait(t), "cascades=ignore")
	expectCaughtUp(t, feed, db, 2000-deleted, "--scan-rate", "0")
}
