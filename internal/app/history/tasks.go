package history

import (
	"time"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
)

// Tasks is the table of tasks, with a column param_NAME for each parameter. It is only written, for users.
func Tasks(params []string) Table[tasks.Task] {
	columns := []column[tasks.Task]{
		textColumn("service", func(t *tasks.Task) *string { return &t.Service }),
		intColumn("index", func(t *tasks.Task) *int { return &t.Index }),
		textColumn("state", func(t *tasks.Task) *string { return &t.State }),
		intColumn("tries", func(t *tasks.Task) *int { return &t.Tries }),
		optionalIntColumn("exit_code", func(t *tasks.Task) **int { return &t.ExitCode }),
		textColumn("instance", func(t *tasks.Task) *string { return &t.Instance }),
		textColumn("node", func(t *tasks.Task) *string { return &t.Node }),
		optionalTimeColumn("started_at", func(t *tasks.Task) *time.Time { return &t.StartedAt }),
		optionalTimeColumn("ended_at", func(t *tasks.Task) *time.Time { return &t.EndedAt }),
		textColumn("message", func(t *tasks.Task) *string { return &t.Message }),
	}
	for _, name := range params {
		columns = append(columns, textColumn("param_"+name, func(t *tasks.Task) *string { return new(t.Params[name]) }))
	}
	return Table[tasks.Task]{name: "tasks", columns: columns}
}
