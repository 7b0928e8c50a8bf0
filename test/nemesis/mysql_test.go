package nemesis

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spanfeed/spanfeed/test/mysqltest"
	"github.com/spanfeed/spanfeed/test/proxytest"
)

type mysql struct {
	db    *mysqltest.Database
	proxy *proxytest.Proxy
	// semiSync starts the names of the settings that make a commit wait for a replica, which never comes.
	semiSync string
}

func newMySQL(flavor mysqltest.Flavor, settings ...string) func(*testing.T) source {
	return func(t *testing.T) source {
		semiSync, all := "rpl_semi_sync_master", slices.Clone(settings)
		if flavor == mysqltest.MySQL {
			semiSync, all = "rpl_semi_sync_source", append(all, "plugin-load-add=semisync_source.so")
		}
		server := mysqltest.NewServer(t, flavor, append(all, semiSync+"_wait_point=AFTER_SYNC", "max-binlog-size=1M", "sql-mode=")...)
		return &mysql{server.NewDatabase(t, ""), proxytest.New(t, server.Addr()), semiSync}
	}
}

func (m *mysql) location() string {
	return strings.Replace(m.db.URL, m.db.Server.Addr(), m.proxy.Addr, 1)
}

func (m *mysql) writer(t *testing.T) func(context.Context, txn) error {
	conn, err := m.db.Dial()
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	run := func(statements ...string) error {
		for _, statement := range statements {
			if _, err := conn.Execute(statement); err != nil {
				return fmt.Errorf("%.100s: %w", statement, err)
			}
		}
		return nil
	}
	return func(_ context.Context, x txn) error {
		if conn.Ping() != nil {
			fresh, err := m.db.Dial()
			if err != nil {
				return err
			}
			conn = fresh
		}
		opening, closing := m.frame(x, fmt.Sprintf("'%d'", conn.GetConnectionID()))
		if err := run(opening...); err != nil {
			return err
		}
		time.Sleep(x.linger)
		return run(closing...)
	}
}

// frame returns the statements before a transaction lingers, and those after.
func (m *mysql) frame(x txn, xid string) (opening, closing []string) {
	if opening = slices.Clone(x.ddl); m.db.Server.Flavor == mysqltest.MySQL {
		opening = append(opening, fmt.Sprint("SET binlog_transaction_compression = ", x.compressed))
	}
	if x.twoPhase {
		opening = slices.Concat(opening, []string{"XA START " + xid}, x.sql, []string{"XA END " + xid, "XA PREPARE " + xid})
		closing = []string{"XA " + ending(x) + " " + xid}
	} else {
		opening, closing = slices.Concat(opening, []string{"BEGIN"}, x.sql), []string{ending(x)}
	}
	if x.unseen > 0 {
		wait := fmt.Sprintf("SET GLOBAL %s_timeout = %d, GLOBAL %[1]s_enabled = ON", m.semiSync, x.unseen.Milliseconds())
		closing = []string{wait, closing[0], "SET GLOBAL " + m.semiSync + "_enabled = OFF"}
	}
	return opening, closing
}

func (m *mysql) rows(t *testing.T) state {
	s := state{}
	for table, rows := range m.db.Tables(t) {
		for _, text := range rows {
			must(t, s.add(table, text))
		}
	}
	return s
}

func (m *mysql) faults() []fault {
	server := m.db.Server
	return []fault{
		cut("source", m.proxy),
		restart("restart", func(t *testing.T) { server.Stop(t); server.Start(t) }),
		restart("crash", func(t *testing.T) {
			// MariaDB would forget a recent XA ROLLBACK, and that transaction's locks would then stop the writers.
			m.db.SQL(t, "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
			server.Crash(t)
			server.Start(t)
		}),
		whileDead("purge the binlog", func(t *testing.T) { server.Purge(t) }),
	}
}

// MySQL's lanes have a table whose rows go when their parents do, unlogged.
const parentKeys = 10

func (g *generator) createInMySQL() {
	g.sql("CREATE TABLE @parts (id int PRIMARY KEY, seq int, val int) PARTITION BY RANGE (id) (%s)", partitionList())
	g.create("parents", "")
	g.create("kids", ", FOREIGN KEY (id) REFERENCES @parents (id) ON DELETE CASCADE")
	g.txn.ddl, g.txn.sql, g.attached = g.txn.sql, nil, partitions
	g.fill("parts")
	for id := range parentKeys {
		g.insert("parents", id)
		g.insert("kids", id)
	}
}

func partitionList() string {
	var list []string
	for n := range partitions {
		list = append(list, fmt.Sprintf("PARTITION p%d VALUES LESS THAN (%d)", n, (n+1)*partitionKeys))
	}
	return strings.Join(list, ", ")
}

func (g *generator) fillGaps(table string) {
	for id := range g.keys(table) {
		if g.rows[g.at(table, id)] == nil {
			g.insert(table, id)
		}
	}
}

// cascade takes one parent's kid away, and gives the others one each.
func (g *generator) cascade() {
	gone := g.IntN(parentKeys)
	g.fillGaps("kids")
	g.sql("DELETE FROM @parents WHERE id = %d", gone)
	g.forget("kids", gone, gone+1)
	g.insert("parents", gone)
}

// migrateInMySQL comes before a transaction, since DDL commits by itself. It has a number and a state of its own, and leaves the clock alone.
func (g *generator) migrateInMySQL() {
	g.seq++
	pick(g.Rand, []func(){
		g.addOrDropColumn, g.addOrDropColumn, g.renameColumn, g.swapInShadow, g.narrowAndWiden,
		func() { g.truncate(pick(g.Rand, g.tables())) },
		func() { g.sql("ALTER TABLE @%s FORCE", pick(g.Rand, g.tables())) },
		func() {
			n := g.IntN(partitions)
			g.sql("ALTER TABLE @parts TRUNCATE PARTITION p%d", n)
			g.forget("parts", n*partitionKeys, (n+1)*partitionKeys)
		},
	})()
	g.txn.ddl, g.txn.sql, g.txn.migrated, g.txn.migrates = g.txn.sql, nil, maps.Clone(g.rows), true
}

// swapInShadow does as an online migration does, and loses some rows.
func (g *generator) swapInShadow() {
	least := g.IntN(itemKeys / 4)
	g.sql("CREATE TABLE _@items_new LIKE @items")
	g.sql("INSERT INTO _@items_new SELECT * FROM @items WHERE id >= %d", least)
	g.sql("RENAME TABLE @items TO _@items_old, _@items_new TO @items")
	g.sql("DROP TABLE _@items_old")
	g.forget("items", 0, least)
}

// narrowAndWiden changes values, and leaves the catalog as it was.
func (g *generator) narrowAndWiden() {
	g.sql("ALTER TABLE @items MODIFY val smallint")
	g.sql("ALTER TABLE @items MODIFY val int")
	g.rewrite("items", func(r row) { r["val"] = strconv.Itoa(min(r.number("val"), math.MaxInt16)) })
}
