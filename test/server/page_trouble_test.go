package server_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/spanfeed/spanfeed/test/etcdtest"
	"github.com/spanfeed/spanfeed/test/wait"
)

// createIdleFeeds makes enough feeds for the page to start as a list.
func (s *site) createIdleFeeds() {
	s.sqlite("idle.db", items(1))
	var file strings.Builder
	for i := range 6 {
		fmt.Fprintf(&file, "yearly%d: {source: idle.db, into: y%[1]d, schedule: '0 0 29 2 *'}\n", i)
	}
	must(s, os.WriteFile(s.path("feeds.yaml"), []byte(file.String()), 0o600))
	s.run("create", "--file", "feeds.yaml")
}

// serveUndecided serves a list whose first feed needs a decision about a new column.
func (s *site) serveUndecided(name string) *node {
	s.createIdleFeeds()
	s.sqlite("app.db", items(1))
	s.run("create", name, "app.db", "--into", "out", "--on-schema-change", "stop")
	server := s.serve()
	s.awaitRows("out", 1)
	s.sqlite("app.db", "ALTER TABLE items ADD colour DEFAULT 'red'")
	s.awaitState(name, "needs-decision")
	return server
}

func TestPageLeadsFromALineToItsDecision(t *testing.T) {
	s := newSite(t)
	p := openPage(t, s.serveUndecided("app").url)
	p.awaitText(".feed .badge", "needs-decision")
	p.evaluate(`(real => { window.posts = 0; window.fetch = (path, how) => { posts += how.method === 'POST'; return real(path, how) } })(fetch)`)
	const focusAndPosts = `[document.activeElement.matches('.trouble'), document.querySelector('.decision').checkVisibility(), posts]`

	p.do(chromedp.DoubleClick(chromedp.CSS(".feed .toggle")))
	p.await(focusAndPosts, "true,true,0")
	p.do(chromedp.Click(chromedp.CSS(".feed .name")), chromedp.SendKeys(chromedp.CSS(".feed .toggle"), "\r\r"))
	p.await(focusAndPosts, "true,true,0")
	p.look("decision", 900, "light")

	const placeOfChoices = `document.querySelector('.decision').offsetTop - document.querySelector('.feed').offsetTop`
	place := p.evaluate(placeOfChoices)
	p.do(chromedp.Click(chromedp.CSS(".feed .again")))
	p.awaitText(".feed .outcome", "stopped again")
	p.await(placeOfChoices, place)
	p.await(`document.querySelector('.feed').ariaBusy`, "false")
	p.look("stopped-again", 900, "light")

	p.do(chromedp.Click(chromedp.CSS(".feed .toggle")), chromedp.KeyEvent("\t"))
	p.await(`document.activeElement.innerText`, "Scan the table again")
	p.do(chromedp.KeyEvent("\r"))
	s.awaitState("app", "running")
	p.awaitText("#summary", "all well")
	p.await(`document.querySelector('.outcome').checkVisibility()`, "false")
}

func TestPageTellsASilentStoreFromASilentServer(t *testing.T) {
	s := newSite(t)
	link := etcdtest.New(t).Proxy(t)
	s.state = "etcd://" + link.Addr + "/spanfeed"
	s.sqlite("app.db", items(1))
	s.run("create", "app", "app.db", "--into", "out")
	server := s.serve()
	s.awaitRows("out", 1)
	p := openPage(t, server.url)
	p.awaitText("#summary", "all well")

	link.Cut()
	var header string
	wait.For(t, "a warning", func() bool {
		header = p.evaluate(`document.querySelector('header').innerText`)
		return strings.Contains(header, "copy of")
	})
	if strings.Contains(header, "all well") || strings.Count(header, "copy of") != 1 {
		t.Errorf("with a stale copy of the store, the page says: %s", header)
	}
	p.look("store-stale", 900, "light")

	wait.For(t, "the status to fail", func() bool {
		code, _ := server.ask("GET", "/api/feeds", nil)
		return code == http.StatusServiceUnavailable
	})
	p.await(`/lost touch with its state store.*What is shown is from/.test(document.querySelector('#alarm').innerText)`, "true")
	p.look("store-silent", 900, "light")

	link.Mend()
	p.awaitText("#summary", "all well")
	p.await(`[document.querySelector('#alarm').hidden, document.querySelector('#feeds').className]`, "true,")
	server.Kill()
	p.awaitText("#alarm", "The server does not answer")
}

func TestPageDatesAFailedPressAndLetsItGo(t *testing.T) {
	s := newSite(t)
	s.sqlite("app.db", items(1))
	s.run("create", "app", "app.db", "--into", "out")
	p := openPage(t, s.serve().url)
	p.awaitText(".feed .badge", "running")
	p.evaluate(`(real => { window.fetch = (path, how) => how.method === 'POST' ? Promise.reject(new Error('the link is down')) : real(path, how) })(fetch)`)
	const told = `document.querySelector('.outcome').checkVisibility()`

	p.do(chromedp.Click(chromedp.CSS(".toggle")))
	p.await(`/Pause did not work at .*UTC: the link is down/.test(document.querySelector('.outcome').innerText)`, "true")
	// A refresh alone does not outdate it: the feed is still not paused.
	s.run("create", "other", "app.db", "--into", "other")
	p.awaitText("#summary", "2 feeds")
	p.await(told, "true")
	p.look("failed-press", 900, "light")
	p.do(chromedp.Click(chromedp.CSS(".outcome button")))
	p.await(`[`+told+`, document.activeElement.innerText]`, "false,Pause")

	p.do(chromedp.Click(chromedp.CSS(".toggle")))
	p.await(told, "true")
	s.run("pause", "app")
	p.await(told, "false")
}

func TestPageFitsAPhone(t *testing.T) {
	s := newSite(t)
	p := openPage(t, s.serveUndecided("orders_of_the_northern_warehouse").url)
	p.awaitText(".feed .badge", "needs-decision")
	const overflowing = `[...document.querySelectorAll('header, #narrow, .feed, .head, .notice, .decision')]
		.filter(box => box.scrollWidth > box.clientWidth).map(box => box.id || box.className || box.tagName)`
	for _, view := range []string{"list", "card"} {
		for _, width := range []int64{320, 375, 490} {
			p.look(fmt.Sprint("phone-", view, "-", width), width, "light")
			if found := p.evaluate(overflowing); found != "" {
				t.Errorf("the %s at %d px overflows in %s", view, width, found)
			}
			if p.evaluate(`document.querySelector('.name').offsetHeight > 100`) != "false" {
				t.Errorf("the %s at %d px leaves a name no room", view, width)
			}
		}
		p.do(chromedp.Click(chromedp.CSS(".feed .name")))
	}
}
