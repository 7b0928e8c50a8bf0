package mysql_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/test/mysqltest"
	"github.com/spanfeed/spanfeed/test/proxytest"
	"github.com/spanfeed/spanfeed/test/spantest"
)

// pagesRead is what the server has logged of a user's queries of a table.
type pagesRead struct{ connections, examined int }

func (u *terminal) pagesOf(table string) (p pagesRead) {
	row := u.db.SQL(u, "SELECT COUNT(DISTINCT thread_id), SUM(rows_examined) FROM mysql.slow_log "+
		"WHERE user_host LIKE '"+u.user+"[%' AND sql_text LIKE '%FROM `"+table+"` FORCE%'")
	_, err := fmt.Sscan(row, &p.connections, &p.examined)
	must(u.T, err)
	return p
}

func TestLargeTablesAreReadInRangesBySeveralWorkers(t *testing.T) {
	const rows = 40_000
	mysqltest.Each(t, func(t *testing.T, flavor mysqltest.Flavor) {
		server := mysqltest.NewServer(t, flavor, "slow-query-log=ON", "log-output=TABLE", "long-query-time=0", "transaction-isolation=READ-UNCOMMITTED")
		t.Run("uncommitted", func(t *testing.T) { scanBesideAnOpenTransaction(t, server.NewDatabase(t, twoOrders)) })
		for name, table := range map[string][2]string{
			"text":      {"a varchar(40), PRIMARY KEY (a)", "CONCAT('Key é', i)"},
			"uuid":      {"a binary(16), PRIMARY KEY (a)", "UNHEX(MD5(i))"},
			"composite": {"a int, b enum('z', 'y'), c date, PRIMARY KEY (a, b, c DESC)", "i DIV 30000, 1 + i % 2, '2000-01-01' + INTERVAL i DAY"},
			"uneven":    {"a bigint, PRIMARY KEY (a)", "IF(i % 10000 = 0, i * 100000000000000, i)"},
		} {
			db := server.NewDatabase(t, fmt.Sprintf("CREATE TABLE t (%s); INSERT INTO t SELECT %s FROM %s; ANALYZE TABLE t", table[0], table[1], mysqltest.Series(1, rows)))
			u := newTerminal(t, db)
			u.expect(0, "40,000 scanned rows", "run", u.url(), "--into", "out", "--scan-workers", "4", "--until", "now")
			// Looking ahead reads a row once more.
			if got := u.pagesOf("t"); got.connections < 2 || got.examined < rows || got.examined > 5*rows/2 {
				t.Errorf("%s: %d connections had the server read %d rows of %d", name, got.connections, got.examined, rows)
			}
		}
	})
}

// scanBesideAnOpenTransaction is for a server whose sessions see uncommitted rows unless they ask otherwise.
func scanBesideAnOpenTransaction(t *testing.T, db *mysqltest.Database) {
	want, session := db.Tables(t), db.Session(t)
	session("BEGIN")
	session("UPDATE orders SET note = 'never committed'")
	feed := spantest.NewFeed(t, db.URL)
	feed.CatchUp(t)
	feed.Expect(t, want)
}

// Each page takes two round trips, and so longer than a span should. Spans that shrank for that would need an hour.
func TestADistantServerIsScanned(t *testing.T) {
	t.Parallel()
	db := mysqltest.NewDatabase(t, mysqltest.MariaDB, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT i FROM "+mysqltest.Series(1, 10_000))
	link := proxytest.NewDistant(t, db.Server.Addr(), 130*time.Millisecond)
	feed := spantest.NewFeed(t, strings.Replace(db.URL, db.Server.Addr(), link.Addr, 1))
	feed.CatchUp(t)
	feed.Expect(t, db.Tables(t))
}

func TestRowsThatTurnLargeKeepMemoryBounded(t *testing.T) {
	const mostMiB = 180
	t.Parallel()
	db := mysqltest.NewDatabase(t, mysqltest.MariaDB, "SET sql_log_bin = 0; CREATE TABLE t (id int PRIMARY KEY, body mediumtext);"+
		"INSERT INTO t SELECT i, IF(i > 20000, REPEAT(CHAR(1), 50000), '') FROM "+mysqltest.Series(1, 21_000))
	u := newTerminal(t, db)
	running := u.shell.Start(t, "run", u.url(), "--into", "out", "--exclude-columns", "t:body", "--scan-workers", "2")
	u.awaitWords(running, "the scan is complete")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", running.PID()))
	must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	kib, err := strconv.Atoi(strings.Fields(peak)[0])
	must(t, err)
	if kib>>10 > mostMiB {
		t.Errorf("300 MB of JSON took %d MiB", kib>>10)
	}
}
