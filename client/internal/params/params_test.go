package params

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/spec"
)

// read returns the columns, and then the values, joined by bars.
func read(t *testing.T, name, content string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := Read(path)
	return strings.Join(table.GetColumns(), "|") + " = " + strings.ReplaceAll(string(table.GetValues()), "\x00", "|"), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "lr|name = 0.1|a|007|b|"
	for name, c := range map[string]struct{ file, content, want string }{
		"clean":                 {"p.csv", "lr,name\n0.1,a\n007,b\n", clean},
		"no last newline":       {"p.csv", "lr,name\n0.1,a\n007,b", clean},
		"a mark and CRLF":       {"p.CSV", "\ufefflr,name\r\n0.1,a\r\n007,b\r\n", clean},
		"CR alone":              {"p.csv", "lr,name\r0.1,a\r007,b\r", clean},
		"UTF-16":                {"p.csv", "\xff\xfea\x00\n\x00b\x00", "a = b|"},
		"semicolons":            {"p.csv", "lr;name\n0.1;a\n007;b\n", clean},
		"tabs":                  {"p.tsv", "lr\tname\n0.1\ta\n007\tb\n", clean},
		"quoted":                {"p.csv", `"lr","name"` + "\n" + `"0.1","a"` + "\n" + `"007","b"`, clean},
		"empty rows":            {"p.csv", "\n,\nlr,name\n0.1,a\n,\n\n007,b\n,\n", clean},
		"spaces around headers": {"p.csv", " lr , name \n0.1,a\n007,b\n", clean},
		"spaces after commas":   {"p.csv", "lr, name\n0.1, \"a\"\n007, b\n", clean},
		"a title":               {"p.csv", "Sweep\nlr,name\n0.1,a\n007,b\n", clean},
		"a padded title":        {"p.csv", "My sweep, second try;\n;\nlr;name\n0.1;a\n007;b\n", clean},
		"Excel's hint":          {"p.csv", "sep=;\nlr;name\n0.1;a\n007;b\n", clean},
		"an empty last column":  {"p.csv", "lr,name,\n0.1,a,\n007,b,\n", clean},
		"pandas' index":         {"p.csv", ",lr,name\n0,0.1,a\n1,007,b\n", clean},
		"decimal commas":        {"p.csv", "lr;name\n0,1;a\n0,2;b\n", "lr|name = 0,1|a|0,2|b|"},
		"those in one column":   {"p.csv", "lr\n0,1\n0,2\n", "lr = 0,1|0,2|"},
		"text stays text":       {"p.csv", "a,b\n$(id),\"x,\ny\"\n5\" disk, =1+1\n", "a|b = $(id)|x,\ny|5\" disk| =1+1|"},
		"JSON Lines":            {"p.jsonl", `{"lr": 0.1, "name": "a"}` + "\n\n" + `{"name": "b", "lr": "007"}`, clean},
		"JSON as written":       {"p.json", `[{"a": 1.50, "b": [1, 2]}, {"a": null}]`, "a|b = 1.50|[1, 2]|||"},
		"plain lines":           {"p.txt", "a,b\r\n\r\n c\n", "line = a,b| c|"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := read(t, c.file, c.content); err != nil || got != c.want {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestRefusalsNameTheLineAndTheCause(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"empty":                {"p.csv", "", "no row of values"},
		"only a header":        {"p.csv", "a,b\n", "no row of values"},
		"no header":            {"p.csv", "1,2\n3,4\n", "line 1 has only numbers"},
		"one variable":         {"p.csv", "a b,A_B\n1,2\n", `line 1: the columns "a b" and "A_B"`},
		"a short row":          {"p.csv", "a,b,c\n1,2,3\n1,2\n1,2,3\n", "line 3 has 2 values"},
		"a long row":           {"p.csv", "a,b\n1,2\n1,2,3\n1,2\n", "line 3 has a value in column 3"},
		"an open quote":        {"p.csv", "a,b\n1,2\n\"1,2\n3,4\n", "line 3: a value starts with a quote"},
		"two files joined":     {"p.csv", "a,b\n1,2\na,b\n3,4\n", "line 3 repeats the header"},
		"title or header":      {"p.csv", "city\nParis,France\nRome,Italy\n", "either could be the header"},
		"a title with a comma": {"p.csv", "Sweep of models, March\nmodel,opt\nvit,adam\nmlp,sgd\n", "line 1 or line 2 could be the header"},
		"Latin-1":              {"p.csv", "a\ncaf\xe9\n", "line 2 is not UTF-8"},
		"a broken object":      {"p.jsonl", "{\"a\": 1}\n{\"a\": \n", "line 2 is not a JSON object"},
		"a NUL":                {"p.jsonl", `{"a": "\u0000"}`, "line 1: a variable cannot hold a NUL"},
		"one task too many":    {"p.txt", strings.Repeat("x\n", spec.MaxTasks+1), "line 1000001: the limit is"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := read(t, c.file, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.80q, %v", got, err)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"Title\n\na;b\n1;\"x\"\n", ",a\n0,b\"c\n", `[{"a": 1}, {"b": "c"}]`, "{\"a\": []}\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, ending := range []string{".csv", ".jsonl", ".txt"} {
			table, err := Parse(data, ending)
			if err != nil {
				continue
			}
			rows := tasks.NewTable(table).Len()
			if rows == 0 || rows*len(table.GetColumns()) != strings.Count(string(table.GetValues()), "\x00") {
				t.Errorf("%s: %d rows of %v", ending, rows, table)
			}
		}
	})
}
