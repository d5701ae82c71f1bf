package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestTasksAreFilteredWithFailuresFirst(t *testing.T) {
	all := []tasks.Task{
		{Index: 0, State: tasks.StateSucceeded, Params: map[string]string{"LR": "0.1"}},
		{Index: 1, State: tasks.StateRunning, Params: map[string]string{"LR": "0.15"}, Node: "node-a"},
		{Index: 2, State: tasks.StateFailed, Params: map[string]string{"LR": "#x"}, Message: "ValueError"},
	}
	for filter, want := range map[string]string{
		"": "210", "lr=0.1": "0", "0.1": "10", "0.1 running": "1", "#1-2": "21", "#0": "0", "#x": "2", "valueerror": "2", "node-a": "1", "lr=": "",
	} {
		var got strings.Builder
		p := describeTasks(all, filter, "")
		for _, row := range p.Rows {
			fmt.Fprint(&got, row.Index)
		}
		if got.String() != want || p.Grid != "410" || len(p.Failed) != 1 {
			t.Errorf("%q: got %s, want %s; the grid is %s", filter, &got, want, p.Grid)
		}
	}
}

func TestOneFailureShowsAmongVeryManyTasks(t *testing.T) {
	all := make([]tasks.Task, 10*gridCells+1)
	for n := range all {
		all[n] = tasks.Task{Index: n, State: tasks.StateSucceeded}
	}
	all[25].State = tasks.StateFailed
	p := describeTasks(all, "", "")
	if p.PerCell != 11 || len(p.Grid) > gridCells || !strings.HasPrefix(p.Grid, "4404") || len(p.Rows) != pageRows || p.Rows[0].Index != 25 {
		t.Errorf("got %d cells of %d, from %.4s, and %d rows", len(p.Grid), p.PerCell, p.Grid, len(p.Rows))
	}
	for from, want := range map[string]int{"-5": 0, "50": 50, "999999": len(all) - 1, "x": 0} {
		if got := describeTasks(all, "", from).From; got != want {
			t.Errorf("from %s, the page begins at %d", from, got)
		}
	}
}

func TestAHeadlineQuotesNoLog(t *testing.T) {
	failure := &pb.FailureKind{Task: 7, Failure: &pb.Failure{Summary: "exit code 1", ErrorLine: "SECRET", Excerpt: "SECRET"}}
	if got := headline(verdict.OfTasks("fit", 40, []verdict.TaskGroup{{Kind: failure, Tasks: []int32{7}}}, "")); got != "fit: 1 of 40 failed: 7" {
		t.Errorf("got %q", got)
	}
}

func FuzzTaskFilter(f *testing.F) {
	f.Add("#7-119 lr=0.1", "50")
	f.Add("#- = #99999999999999999999", "-1")
	f.Add("", "9223372036854775807")
	all := make([]tasks.Task, 3*pageRows)
	for n := range all {
		all[n] = tasks.Task{Index: n, State: byUrgency[n%len(byUrgency)], Params: map[string]string{"LR": "0.1"}}
	}
	f.Fuzz(func(t *testing.T, filter, from string) {
		p := describeTasks(all, filter, from)
		if p.From < 0 || len(p.Rows) != min(p.Matched-p.From, pageRows) || (p.Matched > 0 && len(p.Rows) == 0) {
			t.Errorf("got %d rows from %d, of %d", len(p.Rows), p.From, p.Matched)
		}
	})
}
