package shape

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spanfeed/spanfeed/internal/change"
	"github.com/spanfeed/spanfeed/internal/fault"
)

func tableOf(columns string) change.Table {
	table := change.Table{Topic: "t", Key: []string{"id"}}
	for column := range strings.SplitSeq(columns, ",") {
		name, class, _ := strings.Cut(column, ":")
		table.Columns = append(table.Columns, change.Column{Name: name, Type: change.Type{Class: change.Class(class)}})
	}
	return table
}

func apply(t *testing.T, f *Filter, table change.Table, row change.Row) ([]change.Row, error) {
	t.Helper()
	row.Schema, row.Key = change.NewSchema("t", "", table.Columns, table.Key), []byte("[1]")
	kept, err := f.Apply(&change.Batch{Rows: []change.Row{row}})
	if err != nil {
		return nil, err
	}
	return kept.Rows, nil
}

var sample = tableOf("id:int64,big:decimal,f:float64,nan:decimal,s:text,no:text,n:int32,at:instant,end:date,j:json,nj:json,tags:list,Order Date:text,flag:dynamic,count:int32,b:bool,never:instant,u:uuid")

const sampleRow = `{"id":9007199254740993,"big":12345678901234567890.01,"f":0.1,"nan":"NaN","s":"Héllo","no":null,"n":null,"at":"2026-01-01T12:00:00.5+00:00",` +
	`"end":"infinity","j":{"a": {"b": [1, 2.5]}, "items": [{"p": 11}, {}]},"nj":null,"tags":["x",null],"Order Date":"d","flag":1,"count":3,"b":null,` +
	`"never":null,"u":"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}`

func TestExpressions(t *testing.T) {
	for want, expressions := range map[int][]string{
		1: {
			`id == 9007199254740993`, `id > 9007199254740992.0`, `id * 10000 / 10000 == id`, `id % 2 == 1`, `-id < 0`,
			`s == "Héllo" && big == 12345678901234567890.01`, `big > decimal("12345678901234567890")`, `f + 0.2 == 0.3`, `f in [0.1, 2]`, `f < .5 && f < 1e3`,
			`nan > big`, `round(f) == 0`, `count ** 2 == 9`, `count in 1..5`, `count not in [1, 2]`, `1 < count < 5`, `7 / 2 == 3.5`,
			`no == nil`, `no != "x"`, `(n ?? 0) == 0`, `n > 1 || count == 3`, `!(n > 1 && count == 4)`, `(n > 1 ? 1 : 2) == 2`, `b == nil`,
			`lower(s) startsWith "hé"`, `s matches "^H"`, `s + "!" == "Héllo!"`, `len(s) == 5`, `split(s, "l")[0] == "Hé"`,
			`at > "2026-01-01"`, `at == "2026-01-01T14:00:00.5+02:00"`, `at < date("2027-01-01")`, `at.Year() == 2026`, `end > at`, `at + duration("24h") > "2026-01-02"`,
			`j.a.b[1] == 2.5`, `j.x.y == nil`, `nj?.a == nil`, `j?.a?.b[-1] > 2`, `"a" in j`, `any(j.items, .p > 10)`, `!all(j.items, .p > 10)`, `"x" in tags`,
			`$env["Order Date"] == "d"`, `flag`, `flag == true`, `let x = count; x > 2`, `isNumber(flag) and not isNumber(s)`,
			`at.Month() == 1`, `at.Weekday() == 4`, `at.Unix() > 5`, `never.Year() == nil`, `never?.Year() == nil`, `s[0:1] == "H"`, `s[1:] != s`, `s not endsWith "x"`,
			`split(s, "é") == ["H", "llo"]`, `max([f, 0]) == 0.1`, `sum(j.a.b) == 3.5`, `sum(j.a.b, # * 2.5) == 8.75`, `any([big], # == 12345678901234567890.01)`,
			`u == "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"`, `u in ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"]`,
		},
		0: {
			`id == 9007199254740992`, `big == 12345678901234567890.02`, `n > 1`, `!(n > 1)`, `n + 1 > 0`, `n > 1 || count == 4`, `!(n > 1 || count == 4)`, `b`, `!b`,
			`lower(no) == ""`, `no contains "x"`, `no matches "x"`, `count / 0 > 1`, `nj.a == 1`, `"x" in nj`, `any(nj, # > 1)`, `flag == "1"`, `isNumber(s) && flag > "a"`,
			`no not endsWith "x"`, `!(no matches "x")`, `!(s contains no)`, `no[0:1] == "x"`, `s[0:n] == "x"`, `never.Year() > 0`, `at.After(never)`, `max(1, n) > 0`, `count in 1..n`,
		},
	} {
		for _, text := range expressions {
			var kept []change.Row
			f, err := Compile(Settings{Where: []string{"t:" + text}}, []change.Table{sample})
			if err == nil {
				kept, err = apply(t, f, sample, change.Row{Op: change.Read, After: []byte(sampleRow)})
			}
			if err != nil || len(kept) != want {
				t.Errorf("%s keeps %d rows, %v", text, len(kept), err)
			}
		}
	}
}

func TestMistakesAreFoundAtTheStart(t *testing.T) {
	for _, text := range []string{
		"", "s", "s > 1", "count +", `at > "yesterday"`, `at in ["yesterday"]`, "at < now()", "nothing(s)", "$env != nil", `s matches "("`, "id > 99999999999999999999",
		strings.Repeat("(", 9000) + "b" + strings.Repeat(")", 9000),
	} {
		if _, err := Compile(Settings{Where: []string{"t:" + text}}, []change.Table{sample}); fault.KindOf(err) != fault.Usage {
			t.Errorf("%.50s gives %v", text, err)
		}
	}
}

// The column may be an excluded one, and the error is logged and stored.
func TestAFailureShowsNoValue(t *testing.T) {
	for text, want := range map[string]string{
		`int(s) > 1`: `"int" at character 1`, `date(s) > at`: `"date"`, `"x" matches s + "("`: `"matches" at character 5`,
		`j.a > s`: "a list or an object cannot be compared with a text", `decimal(s) > 1`: "no number",
	} {
		f, err := Compile(Settings{Where: []string{"t:" + text}}, []change.Table{sample})
		if err == nil {
			_, err = apply(t, f, sample, change.Row{Op: change.Read, After: []byte(sampleRow)})
		}
		if fault.KindOf(err) != fault.Decision || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "llo") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestAnExpressionCannotRunAway(t *testing.T) {
	doubled := func(first, next, last string) string {
		text := "let a0 = " + first + "; "
		for i := range 40 {
			text += fmt.Sprintf("let a%d = %s; ", i+1, strings.ReplaceAll(next, "A", fmt.Sprint("a", i)))
		}
		return text + last
	}
	for _, text := range []string{
		doubled("s", "A + A", "len(a40) > 0"),
		doubled("count", "A * A", "a40 > 0"),
		doubled("[s]", "[A, A]", "a40 == a40"),
		doubled("{k: s}", "{k: A, l: A}", "a40 == a40"),
		`let r = 1..100000; all(r, {all(r, {all(r, {true})})})`,
		`let long = repeat(s, 100000); all(1..100000, {!(long contains "z")})`,
		`len(reduce(1..100, #acc + #acc, s)) > 0`,
		`len(uniq(1..500000)) > count`,
	} {
		f, err := Compile(Settings{Where: []string{"t:" + text}}, []change.Table{sample})
		if err == nil {
			_, err = apply(t, f, sample, change.Row{Op: change.Read, After: []byte(sampleRow)})
		}
		if !errors.Is(err, errOverBudget) || fault.KindOf(err) != fault.Decision {
			t.Errorf("%.60s gives %v", text, err)
		}
	}
}

func TestTheBudgetGrowsWithTheRow(t *testing.T) {
	table := tableOf("id:int64,s:text")
	f, err := Compile(Settings{Where: []string{"t:" + strings.Repeat(`s contains "b" || `, 9) + `s endsWith "a"`}}, []change.Table{table})
	if err != nil {
		t.Fatal(err)
	}
	kept, err := apply(t, f, table, change.Row{Op: change.Read, After: []byte(`{"id":1,"s":"` + strings.Repeat("a", baseBudget/8) + `"}`)})
	if err != nil || len(kept) != 1 {
		t.Errorf("%d rows are kept: %v", len(kept), err)
	}
}

func TestColumnsOfOtherShapes(t *testing.T) {
	quoted := tableOf("id,a,pw")
	quoted.Columns[2].Name = "p,w"
	f, err := Compile(Settings{ExcludeColumns: []string{`t: "p,w" `}}, []change.Table{quoted})
	if err != nil || delivered(t, f, quoted) != "id,a" {
		t.Fatalf("a quoted name gives %v", err)
	}
	f, _ = Compile(Settings{ExcludeColumns: []string{"t:pw"}}, []change.Table{tableOf("id,a,pw")})
	for _, c := range []struct{ columns, after, unavailable, want string }{
		{"id,a,pw,unseen", `{"id":1,"a":2,"pw":3,"unseen":4}`, "", `{"id":1,"a":2}`},
		{"id,a,renamed", `{"id":1,"a":2,"renamed":3}`, "", `{"id":1,"a":2}`},
		{"id,a,old,pw", `{"id":1,"a":2,"old":3,"pw":4}`, "", `{"id":1,"a":2}`},
		{"id,pw,a", `{"id":1,"pw":2,"a":3}`, "", `{"id":1}`},
		{"id,a", `{"id":1,"a":2}`, "", `{"id":1,"a":2}`},
		{"id,a,pw", `{"id":1}`, `["a","pw"]`, `{"id":1}["a"]`},
		{"id,a,pw", `{"id":1,"a":2}`, `["pw"]`, `{"id":1,"a":2}`},
	} {
		kept, err := apply(t, f, tableOf(c.columns), change.Row{Op: change.Update, After: []byte(c.after), Unavailable: []byte(c.unavailable)})
		if err != nil || string(kept[0].After)+string(kept[0].Unavailable) != c.want {
			t.Errorf("%s gives %s%s, %v", c.after, kept[0].After, kept[0].Unavailable, err)
		}
	}
}

// Only the race detector can fail this.
func TestRowsAreFilteredWhileTheCatalogIsFollowed(t *testing.T) {
	tables := []change.Table{tableOf("id:int64")}
	f, err := Compile(Settings{Where: []string{"t:id > 1"}}, tables)
	if err != nil {
		t.Fatal(err)
	}
	followed := make(chan error)
	go func() {
		_, err := f.Follow(tables, tables)
		followed <- err
	}()
	kept, err := apply(t, f, tables[0], change.Row{Op: change.Read, After: []byte(`{"id":1}`)})
	if err = errors.Join(err, <-followed); err != nil || len(kept) != 0 {
		t.Errorf("%d rows were kept: %v", len(kept), err)
	}
}

// delivered returns the columns that a filter keeps of a table.
func delivered(t *testing.T, f *Filter, table change.Table) string {
	t.Helper()
	described, err := f.Describe([]change.Table{table})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(namesOf(described[0].Columns), ",")
}

// A sink may describe a schema's columns to its server, as in an index's mapping.
func TestASweepNamesNoColumn(t *testing.T) {
	table := tableOf("id,pw")
	f, _ := Compile(Settings{ExcludeColumns: []string{"t:pw"}}, []change.Table{table})
	kept, err := apply(t, f, table, change.Row{Op: change.Sweep})
	if err != nil || len(kept) != 1 || kept[0].Schema.Topic != "t" || kept[0].Schema.Index("pw") >= 0 {
		t.Errorf("got %d rows, or the excluded column, %v", len(kept), err)
	}
}

func TestFingerprintIgnoresOrderAndOtherTables(t *testing.T) {
	one := Settings{Columns: []string{"t:a,b"}}.Fingerprint("t")
	same := Settings{Columns: []string{"public.t:b", "t: a", "u:c"}}.Fingerprint("t")
	if other := (Settings{ExcludeColumns: []string{"t:a,b"}}).Fingerprint("t"); one == "" || one != same || one == other {
		t.Errorf("got %q, %q and %q", one, same, other)
	}
}
