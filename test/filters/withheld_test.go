package filters_test

import (
	"encoding/json"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spanfeed/spanfeed/test/consumer"
	"github.com/spanfeed/spanfeed/test/pgtest"
	"github.com/spanfeed/spanfeed/test/spantest"
)

const (
	accounts = `CREATE TABLE users (id int PRIMARY KEY, name text, password text); INSERT INTO users VALUES (1, 'ann', 'hunter2');`
	// lateWrite puts a row of each table into the log after a migration.
	lateWrite = `DO $$ DECLARE t text; BEGIN
		FOR t IN SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = 'public' LOOP EXECUTE 'UPDATE ' || t || ' SET id = id + 1'; END LOOP; END $$;`
)

var (
	excluding = []string{"--exclude-columns", "users:password"}
	choosing  = []string{"--columns", "users:name"}
)

// columnsOf says which columns each table has downstream, as "users(id name)".
func columnsOf(t *testing.T, feed *spantest.Feed) string {
	t.Helper()
	var all []string
	tables := consumer.Fold(feed.Messages(t))
	for _, topic := range slices.Sorted(maps.Keys(tables)) {
		for _, text := range tables[topic] {
			var row map[string]json.RawMessage
			if err := json.Unmarshal(text, &row); err != nil {
				t.Fatal(err)
			}
			all = append(all, topic+"("+strings.Join(slices.Sorted(maps.Keys(row)), " ")+")")
		}
	}
	return strings.Join(slices.Compact(all), " ")
}

func requireNoSecret(t *testing.T, feed *spantest.Feed) {
	t.Helper()
	if text := printed(t, feed); strings.Contains(text, "hunter2") {
		t.Fatalf("the withheld column was delivered:\n%s", text)
	}
}

func TestAWithheldColumnStaysWithheld(t *testing.T) {
	const stops = ""
	for name, c := range map[string]struct {
		migration string
		// These are the columns that arrive under each rule.
		excluding, choosing string
	}{
		"column renamed": {"ALTER TABLE users RENAME password TO secret;", "users(id name)", "users(id name)"},
		"other renamed":  {"ALTER TABLE users RENAME name TO login;", "users(id login)", "users(id login)"},
		"table renamed":  {"ALTER TABLE users RENAME TO people;", "people(id name)", "people(id name)"},
		"both renamed":   {"ALTER TABLE users RENAME TO people; ALTER TABLE people RENAME password TO secret;", "people(id name)", "people(id name)"},
		"name taken":     {"ALTER TABLE users RENAME password TO old; ALTER TABLE users ADD password text, ADD mail text;", "users(id mail name)", "users(id name)"},
		"names shifted":  {"ALTER TABLE users RENAME name TO login; ALTER TABLE users RENAME password TO name;", "users(id login)", "users(id login)"},
		"same names":     {"ALTER TABLE users DROP name; ALTER TABLE users RENAME password TO name; ALTER TABLE users ADD password text;", "users(id)", stops},
		"dropped":        {"ALTER TABLE users DROP password;", stops, "users(id name)"},
		"copied": {
			`CREATE TABLE "Users_backup" (id int PRIMARY KEY, name text, "Password" text); INSERT INTO "Users_backup" TABLE users;`,
			"Users_backup(id name) users(id name)", "Users_backup(id name) users(id name)",
		},
		"swapped": {
			"CREATE TABLE next (LIKE users INCLUDING ALL); INSERT INTO next TABLE users; ALTER TABLE users RENAME TO old; ALTER TABLE next RENAME TO users;",
			"old(id name) users(id name)", "old(id name) users(id name)",
		},
		"copied into a key": {"CREATE TABLE logins (id int, password text PRIMARY KEY); INSERT INTO logins SELECT id, password FROM users;", stops, stops},
	} {
		for want, rule := range map[*string][]string{&c.excluding: excluding, &c.choosing: choosing} {
			t.Run(name+rule[0], func(t *testing.T) {
				t.Parallel()
				db := pgtest.NewDatabase(t, accounts)
				feed := spantest.NewFeed(t, db.URL, rule...)
				feed.CatchUp(t)
				db.SQL(t, lateWrite+c.migration+lateWrite)
				// The second start has only what the first has stored.
				for range 2 {
					result := feed.TryCatchUp(t)
					if requireNoSecret(t, feed); *want == stops {
						expect(t, result, 3, "column")
						continue
					}
					if expect(t, result, 0, ""); columnsOf(t, feed) != *want {
						t.Fatalf("the feed has %s, want %s", columnsOf(t, feed), *want)
					}
					expect(t, feed.Shell.Run(t, "verify", db.URL, feed.Out), 0, "No difference")
					db.SQL(t, lateWrite)
				}
			})
		}
	}
}

// The stream's rows have the names that they had before, and only the catalog tells that one means another column.
func TestARunningFeedLooksAtTheCatalogBeforeTheRowsOfAMigration(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t, accounts)
	feed := spantest.NewFeed(t, db.URL, excluding...)
	feed.CatchUp(t)
	running := feed.Start(t)
	db.SQL(t, "UPDATE users SET name = 'seen'")
	running.WaitFor(t, "the stream", func() bool { return strings.Contains(printed(t, feed), "seen") })
	db.SQL(t, `BEGIN; ALTER TABLE users DROP name; ALTER TABLE users RENAME password TO name; ALTER TABLE users ADD password text;
		UPDATE users SET id = 77; COMMIT`)
	running.WaitFor(t, "the new row", func() bool { return strings.Contains(printed(t, feed), `"id":77`) })
	requireNoSecret(t, feed)
}

func TestANewTableIsLetThroughByARuleOfItsOwn(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t, accounts+"CREATE TABLE wifi (id int PRIMARY KEY, password text); INSERT INTO wifi VALUES (1, 'guest');")
	feed := spantest.NewFeed(t, db.URL, excluding...)
	feed.CatchUp(t)
	db.SQL(t, "CREATE TABLE doors (id int PRIMARY KEY, password text); INSERT INTO doors VALUES (1, 'sesame');")
	for _, step := range []struct {
		flags      []string
		says, want string
	}{
		{nil, "named like a withheld one", "doors(id) users(id name) wifi(id password)"},
		{[]string{"--columns", "doors:password"}, "scanning the table again", "doors(id password) users(id name) wifi(id password)"},
	} {
		if expect(t, feed.TryCatchUp(t, step.flags...), 0, step.says); columnsOf(t, feed) != step.want {
			t.Fatalf("with %v the feed has %s", step.flags, columnsOf(t, feed))
		}
	}
}

func TestAnEditOfTheFlagsLetsNoSecretOut(t *testing.T) {
	type start struct {
		migration, flags string
		code             int
	}
	const (
		copied  = "CREATE TABLE bak (LIKE users INCLUDING ALL); INSERT INTO bak TABLE users;"
		swapped = "ALTER TABLE users RENAME TO old; CREATE TABLE users (LIKE old INCLUDING ALL);"
		hidden  = "--exclude-columns users:password"
	)
	for name, c := range map[string]struct {
		starts []start
		want   string
	}{
		"a list grows":              {[]start{{"", "--columns users:id", 0}, {copied, "--columns users:id", 0}, {"", "--columns users:name", 0}}, "bak(id) users(id name)"},
		"the flag goes":             {[]start{{"", hidden, 0}, {copied, hidden, 0}, {lateWrite + "ALTER TABLE users DROP password", "", 0}}, "bak(id name) users(id name)"},
		"a follower gets a --where": {[]start{{"", hidden, 0}, {swapped, hidden, 0}, {"", hidden + " --where old:id>0", 0}}, "old(id name)"},
		"the flag follows by hand":  {[]start{{"", hidden, 0}, {lateWrite + swapped, "--exclude-columns old:password", 0}}, "old(id name)"},
		"both flags name a column":  {[]start{{"", hidden + " --columns users:name,password", 0}, {lateWrite, hidden + " --columns users:name,password", 0}}, "users(id name)"},
		"names are swapped meanwhile": {[]start{
			{"", "--columns users:name", 0},
			{"ALTER TABLE users RENAME name TO login; ALTER TABLE users RENAME password TO name", "--columns users:name --where users:id>0", 3},
		}, "users(id name)"},
		"another table is rebuilt": {[]start{
			{"CREATE TABLE wifi (id int PRIMARY KEY, password text); INSERT INTO wifi VALUES (1, 'guest')", hidden, 0},
			{"CREATE TABLE next (LIKE wifi INCLUDING ALL); INSERT INTO next TABLE wifi", hidden, 0},
			{"DROP TABLE wifi; ALTER TABLE next RENAME TO wifi", hidden, 0},
		}, "users(id name) wifi(id password)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := pgtest.NewDatabase(t, accounts)
			feed := spantest.NewFeed(t, db.URL)
			for _, s := range c.starts {
				db.SQL(t, s.migration+";SELECT")
				expect(t, feed.TryCatchUp(t, strings.Fields(s.flags)...), s.code, "")
				requireNoSecret(t, feed)
			}
			if columnsOf(t, feed) != c.want {
				t.Errorf("the feed has %s", columnsOf(t, feed))
			}
		})
	}
}

func TestWhereFollowsItsTable(t *testing.T) {
	t.Parallel()
	db := pgtest.NewDatabase(t, accounts+"INSERT INTO users VALUES (5, 'bob', 'public');")
	feed := spantest.NewFeed(t, db.URL, "--where", `users:name != "ann"`)
	feed.CatchUp(t)
	db.SQL(t, "ALTER TABLE users RENAME TO people;"+lateWrite)
	feed.CatchUp(t)
	if requireNoSecret(t, feed); columnsOf(t, feed) != "people(id name password)" {
		t.Fatalf("the feed has %s", columnsOf(t, feed))
	}
	db.SQL(t, "ALTER TABLE people RENAME name TO login; ALTER TABLE people ADD name text;"+lateWrite)
	if result := feed.TryCatchUp(t); result.Code == 0 {
		t.Error("the expression reads another column than it did")
	}
	requireNoSecret(t, feed)
}

// SQLite does not tell a rename from a drop and an addition.
// The table is a log of events, whose rows no later scan would bring if they were dropped with the secret.
func TestWhereHoldsForTheBacklogOfATableThatHasGone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, migration string }{
		"renamed":            {"t", "ALTER TABLE t RENAME TO other"},
		"a pattern, renamed": {"t*", "ALTER TABLE t RENAME TO t2"},
		"a pattern, dropped": {"t*", "DROP TABLE t"},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, s text); CREATE TABLE t9 (LIKE t INCLUDING ALL)")
			feed, flags := spantest.NewFeed(t, db.URL), []string{"--where", c.table + `:s == "public"`, "--append-only", "t*"}
			feed.CatchUp(t, flags...)
			db.SQL(t, "INSERT INTO t VALUES (1, 'secret'), (2, 'public'); "+c.migration)
			feed.CatchUp(t, flags...)
			if output := printed(t, feed); strings.Contains(output, "secret") || !strings.Contains(output, `"public"},"key":[2],"op":"c"`) {
				t.Errorf("the feed has delivered:\n%s", output)
			}
		})
	}
}

func TestOnSQLiteAFeedFollowsWhatItCanTellAndElseStops(t *testing.T) {
	for name, c := range map[string]struct{ migration, want string }{
		"table renamed": {"ALTER TABLE users RENAME TO people; UPDATE people SET id = 2", "people(id name)"},
		"rebuilt": {
			`CREATE TABLE Users_backup (id int PRIMARY KEY, name text, PASSWORD text); INSERT INTO Users_backup SELECT * FROM users; DROP TABLE users;
			CREATE TABLE users (id int PRIMARY KEY, name text, password text, mail text); INSERT INTO users SELECT *, 'm' FROM Users_backup`,
			"Users_backup(id name) users(id mail name)",
		},
		"column added":   {"ALTER TABLE users ADD mail text; UPDATE users SET mail = 'm'", "users(id mail name)"},
		"column renamed": {"ALTER TABLE users RENAME password TO secret; UPDATE users SET id = 2", ""},
		"name taken":     {"ALTER TABLE users RENAME password TO old; ALTER TABLE users ADD password text; UPDATE users SET id = 2", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "app.db")
			sql := func(script string) {
				if out, err := exec.Command("sqlite3", path, script).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			sql(accounts)
			feed := spantest.NewFeed(t, path, excluding...)
			feed.CatchUp(t)
			sql(c.migration)
			result := feed.TryCatchUp(t)
			if requireNoSecret(t, feed); c.want == "" {
				expect(t, result, 3, "column")
			} else if expect(t, result, 0, ""); columnsOf(t, feed) != c.want {
				t.Fatalf("the feed has %s", columnsOf(t, feed))
			}
		})
	}
}
