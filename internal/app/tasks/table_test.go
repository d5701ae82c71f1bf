package tasks

import (
	"bytes"
	"testing"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func FuzzTable(f *testing.F) {
	f.Add([]byte("1\x00x\x00\x00\x00half\x00"))
	f.Add(bytes.Repeat([]byte("ab\x00c\x00d\x00"), indexEvery))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := NewTable(&pb.Table{Columns: []string{"a", "b"}, Values: data})
		values := bytes.Split(data, []byte{0})
		if want := (len(values) - 1) / 2; table.Len() != want {
			t.Fatalf("got %d rows, want %d", table.Len(), want)
		}
		for n := range table.Len() {
			if row := table.Row(n); row["a"] != string(values[2*n]) || row["b"] != string(values[2*n+1]) {
				t.Errorf("row %d is %q", n, row)
			}
		}
		if row := table.Row(table.Len()); len(row) > 0 {
			t.Errorf("past the end is %q", row)
		}
	})
}
