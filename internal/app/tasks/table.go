package tasks

import (
	"bytes"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// indexEvery rows have their place noted. The rest are found by a short search from there.
const indexEvery = 16

// Table gives the rows of a service's parameters. The zero value has no columns.
type Table struct {
	stored *pb.Table
	starts []int
	rows   int
}

// Tables returns the table of each service that has one.
func Tables(params *pb.Parameters) map[string]Table {
	tables := map[string]Table{}
	for name, stored := range params.GetServices() {
		tables[name] = NewTable(stored)
	}
	return tables
}

// NewTable indexes a stored table. It leaves out a last row that is not whole.
func NewTable(stored *pb.Table) Table {
	t := Table{stored: stored}
	for at := 0; len(stored.GetColumns()) > 0; t.rows++ {
		if t.rows%indexEvery == 0 {
			t.starts = append(t.starts, at)
		}
		at = t.skipRow(at)
		if at < 0 {
			break
		}
	}
	return t
}

// skipRow returns where the next row begins, or -1.
func (t Table) skipRow(at int) int {
	for range t.stored.GetColumns() {
		length := bytes.IndexByte(t.stored.GetValues()[at:], 0)
		if length < 0 {
			return -1
		}
		at += length + 1
	}
	return at
}

// Len returns the number of rows.
func (t Table) Len() int { return t.rows }

// Row returns a task's values by column.
func (t Table) Row(task int) map[string]string {
	row := make(map[string]string, len(t.stored.GetColumns()))
	if task < 0 || task >= t.rows {
		return row
	}
	at := t.starts[task/indexEvery]
	for range task % indexEvery {
		at = t.skipRow(at)
	}
	rest := t.stored.GetValues()[at:]
	for _, column := range t.stored.GetColumns() {
		var value []byte
		value, rest, _ = bytes.Cut(rest, []byte{0})
		row[column] = string(value)
	}
	return row
}
