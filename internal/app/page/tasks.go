package page

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
)

const (
	// gridCells bounds the grid. With more tasks than that, a cell stands for several.
	gridCells = 10_000
	// pageRows is how many tasks, or outputs, the page lists at a time.
	pageRows = 50
	// namedFailures is how many failed tasks the head of the page names.
	namedFailures = 5
	// tasksRestFactor keeps the listing of very many tasks to a fifth of the time.
	tasksRestFactor = 4
)

// byUrgency orders the states. A cell of several tasks shows the first that it has.
var byUrgency = []string{tasks.StateFailed, tasks.StateRunning, tasks.StateWaiting, tasks.StateSkipped, tasks.StateSucceeded}

// taskPage is one service's grid of tasks, and a page of those that match a filter.
type taskPage struct {
	// Grid has a digit for each cell, which is an index into States.
	Grid    string    `json:"grid"`
	States  []string  `json:"states"`
	PerCell int       `json:"per_cell"`
	Columns []string  `json:"columns"`
	Rows    []taskRow `json:"rows"`
	// Failed are the first that have failed, whatever the filter.
	Failed []taskRow `json:"failed"`
	window
}

// window says which of the matching rows are sent.
type window struct {
	From    int `json:"from"`
	Step    int `json:"step"`
	Matched int `json:"matched"`
}

// paged returns the rows of a page that begins at from, or of the last page if there is no such row.
func paged[Row any](rows []Row, from string) ([]Row, window) {
	first, _ := strconv.Atoi(from) // anything else is the start
	first = max(min(first, (len(rows)-1)/pageRows*pageRows), 0)
	return rows[first:min(first+pageRows, len(rows))], window{From: first, Step: pageRows, Matched: len(rows)}
}

type taskRow struct {
	Index   int               `json:"index"`
	State   string            `json:"state"`
	Params  map[string]string `json:"params"`
	Tries   int               `json:"tries"`
	Node    string            `json:"node,omitzero"`
	Started int64             `json:"started,omitzero"`
	Ended   int64             `json:"ended,omitzero"`
	Message string            `json:"message,omitzero"`
}

func (h *Handler) serveTasks(w http.ResponseWriter, r *http.Request) {
	shown, err := h.load(r.Context())
	if err != nil {
		refuse(w, err)
		return
	}
	cache := &h.tasks
	if shown.content.Ended {
		cache = &h.finalTasks
	}
	all, err := cache.get(r.Context(), h.Tasks)
	replyJSON(w, describeTasks(ofService(all, r.FormValue("service")), r.FormValue("filter"), r.FormValue("from")), err)
}

// ofService returns a service's tasks, which must be side by side.
func ofService(all []tasks.Task, service string) []tasks.Task {
	from := slices.IndexFunc(all, func(t tasks.Task) bool { return t.Service == service })
	if from < 0 {
		return nil
	}
	to := from
	for to < len(all) && all[to].Service == service {
		to++
	}
	return all[from:to]
}

func describeTasks(all []tasks.Task, filter, from string) taskPage {
	p := taskPage{States: byUrgency, PerCell: max((len(all)+gridCells-1)/gridCells, 1), Columns: []string{}, Rows: []taskRow{}}
	if len(all) > 0 {
		p.Columns = slices.AppendSeq(p.Columns, maps.Keys(all[0].Params))
		slices.Sort(p.Columns)
	}
	grid := make([]byte, (len(all)+p.PerCell-1)/p.PerCell)
	var groups [3][]*tasks.Task // the failed, the running, and the rest
	words := strings.Fields(strings.ToLower(filter))
	for n := range all {
		task := &all[n]
		urgency := max(slices.Index(byUrgency, task.State), 0)
		if task.State == tasks.StateFailed && len(p.Failed) < namedFailures {
			p.Failed = append(p.Failed, toTaskRow(task))
		}
		digit := '0' + byte(urgency)
		grid[n/p.PerCell] = min(cmp.Or(grid[n/p.PerCell], digit), digit)
		if !slices.ContainsFunc(words, func(word string) bool { return !taskMatches(task, word) }) {
			group := &groups[min(urgency, len(groups)-1)]
			*group = append(*group, task)
		}
	}
	p.Grid = string(grid)
	var shown []*tasks.Task
	shown, p.window = paged(slices.Concat(groups[:]...), from)
	for _, t := range shown {
		p.Rows = append(p.Rows, toTaskRow(t))
	}
	return p
}

func toTaskRow(t *tasks.Task) taskRow {
	row := taskRow{Index: t.Index, State: t.State, Params: t.Params, Tries: t.Tries, Node: t.Node, Message: t.Message}
	if !t.StartedAt.IsZero() {
		row.Started = t.StartedAt.UnixMilli()
	}
	if !t.EndedAt.IsZero() {
		row.Ended = t.EndedAt.UnixMilli()
	}
	return row
}

// taskMatches tests one word of a filter, in lower case: #7 or #7-19 for indexes, NAME=VALUE for a parameter, or any part of a cell.
func taskMatches(t *tasks.Task, word string) bool {
	if indexes, ok := strings.CutPrefix(word, "#"); ok {
		first, last, _ := strings.Cut(indexes, "-")
		low, lowErr := strconv.Atoi(first)
		high, highErr := strconv.Atoi(cmp.Or(last, first))
		if lowErr == nil && highErr == nil {
			return low <= t.Index && t.Index <= high
		}
	}
	holds := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
	name, value, _ := strings.Cut(word, "=")
	for column, cell := range t.Params {
		if holds(cell) || (strings.EqualFold(column, name) && strings.EqualFold(cell, value)) {
			return true
		}
	}
	return word == strconv.Itoa(t.Index) || holds(t.State) || holds(t.Node) || holds(t.Message)
}
