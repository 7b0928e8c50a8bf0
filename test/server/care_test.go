package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spanfeed/spanfeed/test/pgtest"
)

// check runs "status --check", which must exit with this code and say this.
func (s *site) check(code int, saying string) {
	s.Helper()
	if result := s.Try(s.T, "status", "--check", "--state", s.state); result.Code != code || !strings.Contains(result.Stderr, saying) {
		s.Errorf("status --check exited %d, want %d and %q: %s", result.Code, code, saying, result.Stderr)
	}
}

func TestAMendedSecretNeedsOnlyARestart(t *testing.T) {
	s := newSite(t)
	db := pgtest.NewDatabase(t, "CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items VALUES (1)")
	as := func(role string) *site { s.Env = append(s.Env, "ROLE="+role); return s }
	s.check(1, "no feed")
	as("postgres").run("create", db.Name, strings.Replace(db.URL, "postgres@", "${ROLE}@", 1), "--into", "out")
	s.check(1, "no server has taken it")
	server := s.serve()
	s.awaitRows("out", 1)
	server.WaitFor(t, "the retained log", func() bool {
		_, text := server.ask("GET", "/metrics", nil)
		return strings.Contains(text, "spanfeed_retained_bytes{")
	})
	s.awaitState(db.Name, "running")
	s.check(0, "")
	if said := server.Stop(t).Stderr; strings.Contains(said, "added triggers") {
		t.Errorf("the server speaks of its own state as of a source: %s", said)
	}

	server = as("nobody").serve()
	s.await(db.Name, "the fault", func(found status) bool { return found.State == "failed" && found.Node == "" })
	s.check(1, "it has failed")
	server.expect(200, "spanfeed_retained_bytes{", "GET", "/metrics")
	server.Stop(t)

	db.SQL(t, "INSERT INTO items VALUES (2)")
	server = as("postgres").serve()
	if s.awaitRows("out", 2); !strings.Contains(server.Stderr(), "trying a feed again") {
		t.Errorf("the log is %s", server.Stderr())
	}
}

func TestAServerAppliesItsFileAtTheStartAndOnHangUp(t *testing.T) {
	s := newSite(t)
	s.sqlite("app.db", items(2))
	write := func(text string) { must(t, os.WriteFile(s.path("feeds.yaml"), []byte(text), 0o600)) }
	write("one: {source: app.db, innto: out}")
	s.refused(`Did you mean "into"`, "serve", "--file", "feeds.yaml", "--listen", "127.0.0.1:0")

	write("one: {source: app.db, into: out}")
	server := s.serve("--file", "feeds.yaml")
	s.awaitRows("out", 2)
	reload := func(text, saying string) {
		write(text)
		server.Signal(syscall.SIGHUP)
		server.WaitFor(t, saying, func() bool { return strings.Contains(server.Stderr(), saying) })
	}
	reload("one:\n  source: app.db\n  into: out\n  table: itmes", "feeds.yaml: line 4: there is no table")
	reload("one: {source: app.db, into: [out, second]}\ntwo: {source: app.db, into: other}", `"two" is created`)
	s.sqlite("app.db", "DELETE FROM items WHERE id = 1")
	for _, folder := range []string{"out", "second", "other"} {
		s.awaitRows(folder, 1)
	}
	reload("two: {source: app.db, into: other}", "spanfeed drop one")

	// Whoever alters a feed that the file still has is told that this will not last.
	for name, inFile := range map[string]bool{"one": false, "two": true} {
		if said := s.run("alter", name, "--scan-rate", "50").Stderr; strings.Contains(said, "make the same change in the file") != inFile {
			t.Errorf("alter %s said: %s", name, said)
		}
	}
	reload("two: {source: app.db, into: other}", `"two" is updated. That changes its scan-rate.`)
}

func TestARestartDoesNotSilenceADeadLetter(t *testing.T) {
	s := newSite(t)
	picky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"key":[1]`) {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	}))
	defer picky.Close()
	s.sqlite("app.db", items(2))
	s.run("create", "hook", "app.db", "--into", picky.URL, "--into", "out", "--dead-letters", "letters")
	server := s.serve()
	s.awaitRows("out", 2)
	server.Stop(t)

	s.serve()
	s.sqlite("app.db", "DELETE FROM items WHERE id = 2")
	s.awaitRows("out", 1)
	s.awaitState("hook", "running")
	s.check(1, "dead letters")
}
