package feedfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const clean = "feeds:\n  shop:\n    source: app.db\n    table: [orders]\n    scan-rate: 500\n    before: true\n"

func read(text string) (string, error) {
	entries, err := Parse("f.yaml", []byte(text))
	var got strings.Builder
	for _, entry := range entries {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		source, tables, rate, before := flags.String("source", "", ""), flags.StringArray("table", nil, ""), flags.Int("scan-rate", 0, ""), flags.Bool("before", false, "")
		if err := entry.SetFlags(flags); err != nil {
			return "", err
		}
		fmt.Fprintln(&got, entry.Name, *source, *tables, *rate, *before)
	}
	return got.String(), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":        clean,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"quoted":       strings.NewReplacer("500", `"500"`, "true", "'yes'", "[orders]", "orders").Replace(clean),
		"documents":    "---\n# nothing\n---\n" + clean + "...\n",
		"a list":       "- {name: shop, source: app.db, table: orders, scan-rate: 500, before: on}",
		"one feed":     "name: shop\nsource: app.db\ntable:\n- orders\nscan-rate: 500\nbefore: True",
		"merged":       "base: &b {source: app.db, scan-rate: 1}\nfeeds: {shop: {<<: *b, scan-rate: 500, table: orders, before: true}}",
	} {
		if got, err := read(text); got != "shop app.db [orders] 500 true\n" || err != nil {
			t.Errorf("%s reads as %q, %v", name, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "x-0: &a0 {source: x}\n"
	for i := 1; i < 15; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{strings.Replace(clean, "500", "fast", 1), `line 5: scan-rate cannot be "fast"`},
		{strings.Replace(clean, "500", "[1, 2]", 1), "line 5: scan-rate takes one value"},
		{strings.Replace(clean, "[orders]", "", 1), "line 4: table has no value"},
		{strings.Replace(clean, "[orders]", "{a: b}", 1), "line 4: table takes a text"},
		{strings.Replace(clean, "before", "table", 1), `line 6: "table" is given twice`},
		{strings.Replace(clean, "    before", "before", 1), `line 6: there is no key "before" beside`},
		{strings.Replace(clean, "    before", "\tbefore", 1), "line 6: "},
		{strings.Replace(clean, "    before", "   before", 1), "line 6: did not find"},
		{strings.Replace(clean, "500", "*fast", 1), "line 5: unknown anchor"},
		{strings.Replace(clean, "500", `"500`, 1), "line 5: found unexpected end"},
		{strings.Replace(clean, "feeds", "feed", 1), `line 1: "feed" is not a feed`},
		{clean + "---\n" + clean, "line 9: the feed \"shop\" is described twice"},
		{"- source: app.db", "line 1: the feed has no name"},
		{"", "describes no feed"},
		{clean + strings.Repeat("#", largestFile), "larger than 1 MiB"},
		{bomb + "feeds: {shop: *a14}", "with its aliases followed"},
		{"feeds: {shop: &a {<<: *a}}", "nest more than"},
	} {
		if _, err := read(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q gave %v, not %q", c.text, err, c.want)
		}
	}
}
