package history

import (
	"bytes"
	"encoding/csv"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

var create = flag.Bool("create", false, "write the files of the current format to testdata")

// finished is an application whose worker failed once, under its first master, and was restarted in place.
func finished() *pb.State {
	container := &pb.Container{Id: "container_2", Node: "node-1:8041"}
	return &pb.State{
		Application: &pb.Application{
			Name: "=cmd()", SubmittedAt: 1000, AttemptsStartedAt: []int64{2000, 7000},
			Masters: []*pb.Container{{Id: "container_1", Node: "node-2:8041"}, {Id: "container_3", Node: "node-1:8041"}},
			Outcome: &pb.Outcome{Status: pb.FinalStatus_FINAL_STATUS_KILLED, At: 8000, Verdict: &pb.Verdict{Cause: "killed", Message: "stopped\n\nmore"}},
		},
		Services: []*pb.Service{{Name: "worker", MemoryMb: 1024, Vcores: 2}},
		Instances: []*pb.Instance{
			{
				Id: "worker_0", Service: "worker", State: appstate.Failed, Container: container,
				RequestedAt: 2001, GrantedAt: 2500, LocalizedAt: 2900, StartedAt: 3000, ReadyAt: 3500, EndedAt: 5000,
				ExitCode: new(int32(-104)), ExitMessage: "too much, \"memory\"", Failure: &pb.Failure{Cause: "memory"},
			},
			{Id: "worker_1", Service: "worker", State: appstate.Killed, Container: container, InPlace: true, StartedAt: 7500, ReadyAt: 7500, EndedAt: 9000},
		},
		Usage: []*pb.Usage{
			{Instance: "worker_0", ElapsedMs: []int64{1000}, MemoryBytes: []int64{100}, CpuMs: []int64{500}},
			{Instance: "worker_0", ElapsedMs: []int64{1000, 2000}, MemoryBytes: []int64{100, 300}, CpuMs: []int64{500, 2500}},
			// It ran for 3 s, but the second master heard of it only 1.5 s before its end.
			{Instance: "worker_1", ElapsedMs: []int64{3000}, MemoryBytes: []int64{200}, CpuMs: []int64{1000}},
		},
	}
}

const wantEvents = `time,event,instance,service,rank,node,container_id,state,cause,exit_code,message
1970-01-01T00:00:01.000Z,submitted,,,,,,,,,'=cmd()
1970-01-01T00:00:02.000Z,master_started,,,,node-2:8041,container_1,,,,master 1
1970-01-01T00:00:02.001Z,requested,worker_0,worker,0,,,,,,
1970-01-01T00:00:02.500Z,granted,worker_0,worker,0,node-1:8041,container_2,,,,
1970-01-01T00:00:02.900Z,localized,worker_0,worker,0,node-1:8041,container_2,,,,
1970-01-01T00:00:03.000Z,started,worker_0,worker,0,node-1:8041,container_2,,,,
1970-01-01T00:00:03.500Z,ready,worker_0,worker,0,node-1:8041,container_2,,,,
1970-01-01T00:00:05.000Z,ended,worker_0,worker,0,node-1:8041,container_2,FAILED,memory,-104,"too much, ""memory"""
1970-01-01T00:00:07.000Z,master_started,,,,node-1:8041,container_3,,,,master 2
1970-01-01T00:00:07.500Z,started,worker_1,worker,0,node-1:8041,container_2,,,,restarted in place
1970-01-01T00:00:09.000Z,ended,worker_1,worker,0,node-1:8041,container_2,KILLED,stopped,,
1970-01-01T00:00:09.000Z,finished,,,,,,KILLED,killed,,stopped
`

const wantUsage = `time,instance,service,rank,seconds,memory_bytes,cpu_seconds,cores,asked_memory_bytes,asked_vcores
1970-01-01T00:00:04.000Z,worker_0,worker,0,1,100,0.5,0.5,1073741824,2
1970-01-01T00:00:05.000Z,worker_0,worker,0,1,300,2,2,1073741824,2
1970-01-01T00:00:09.000Z,worker_1,worker,0,3,200,1,0.333,1073741824,2
`

func readCSV[R any](t *testing.T, table Table[R], dir appdir.Dir, state *pb.State) string {
	t.Helper()
	var text strings.Builder
	rows, err := table.Read(t.Context(), dir, state)
	if err == nil {
		err = table.WriteCSV(&text, rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func checkTables(t *testing.T, dir appdir.Dir, state *pb.State) {
	t.Helper()
	if diff := cmp.Diff(wantEvents+wantUsage, readCSV(t, Events(), dir, state)+readCSV(t, Usage(), dir, state)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func scratch(t *testing.T) appdir.Dir {
	t.Helper()
	return appdir.Dir{FS: appdir.Disk(), Root: t.TempDir(), ID: "app"}
}

func TestTablesAreTheSameBeforeAndAfterSaving(t *testing.T) {
	dir := scratch(t)
	checkTables(t, dir, finished())
	saved := make(chan error)
	for range 4 {
		go func() { saved <- Save(t.Context(), dir, finished()) }()
	}
	for range 4 {
		if err := <-saved; err != nil {
			t.Error(err)
		}
	}
	checkTables(t, dir, finished())
	checkTables(t, dir, nil)
	files, _ := filepath.Glob(filepath.Join(dir.History(), "*", "*"))
	if drafts, _ := filepath.Glob(filepath.Join(dir.History(), "*.tmp")); len(files) != 2 || len(drafts) != 0 {
		t.Errorf("four savers left %q and %q", files, drafts)
	}
}

// These files were written by a release, and must never change.
func TestStoredFilesStillOpen(t *testing.T) {
	if *create {
		if err := Save(t.Context(), appdir.Dir{FS: appdir.Disk(), Root: "testdata", ID: "v" + version}, finished()); err != nil {
			t.Fatal(err)
		}
	}
	checkTables(t, appdir.Dir{FS: appdir.Disk(), Root: "testdata", ID: "v1"}, nil)
}

func storedEvents(tb testing.TB) []byte {
	tb.Helper()
	file, err := os.ReadFile("testdata/history/v1/events/000001.arrow")
	if err != nil {
		tb.Fatal(err)
	}
	return file
}

func TestEveryDamageIsNoticed(t *testing.T) {
	whole := storedEvents(t)
	for n := range whole {
		flipped := bytes.Clone(whole)
		flipped[n] ^= 0x40
		for _, file := range [][]byte{flipped, bytes.Clone(whole[:n])} {
			if _, err := Events().decode(file); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("damage at byte %d gave %v", n, err)
			}
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	file := bytes.ReplaceAll(storedEvents(t), []byte("\x01\x00\x00\x001\x00"), []byte("\x01\x00\x00\x002\x00"))
	setChecksum(file)
	if _, err := Events().decode(file); err == nil || !strings.Contains(err.Error(), `has format "2"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	whole := storedEvents(f)
	f.Add(whole)
	f.Add([]byte("ARROW1crc32:crc32:00000000"))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := Events().decode(bytes.Clone(file)); err == nil && !bytes.Equal(file, whole) {
			t.Error("a changed file was accepted")
		}
	})
}

func TestCSVCellsStayText(t *testing.T) {
	for _, want := range []string{"'=1+1", "'+1", "'-1", "'@SUM(A1)", "'\t=1", "' =1", "a,\n=1", "fine"} {
		message := strings.TrimPrefix(want, "'")
		var text bytes.Buffer
		if err := Events().WriteCSV(&text, []Event{{Message: message}}); err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(&text).ReadAll()
		if err != nil || rows[1][len(rows[1])-1] != want {
			t.Errorf("%q became %q, %v", message, rows, err)
		}
	}
}

func TestThinningKeepsPeaksAndTotals(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(minPoints, 32).Draw(t, "limit")
		var series Series
		var all []Point
		var p Point
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(1, 20_000), 1, 200).Draw(t, "gaps") {
			p = Point{p.Elapsed + gap, rapid.Int64Range(0, 1000).Draw(t, "memory"), p.CPU + gap/2}
			all = append(all, p)
			series.Add(p, limit)
			series.Add(p, limit)
		}
		if len(series.points) > limit || (len(all) <= limit && !slices.Equal(series.points, all)) {
			t.Fatalf("%d points became %d, with a limit of %d", len(all), len(series.points), limit)
		}
		for _, kept := range series.points {
			var want Point
			for ; len(all) > 0 && all[0].Elapsed <= kept.Elapsed; all = all[1:] {
				want = Point{all[0].Elapsed, max(want.Memory, all[0].Memory), all[0].CPU}
			}
			if kept != want {
				t.Fatalf("kept %v for points that amount to %v", kept, want)
			}
		}
		if len(all) > 0 {
			t.Fatalf("lost %v", all)
		}
	})
}

func TestAdvice(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		asked, peak    int64
		vcores         int
		seconds, cores float64
		want           string
	}{
		{16384 * mib, 5018 * mib, 1, 60, 1, "asked 16 GiB, peak 4.9 GiB. 6.5 GiB would do."},
		{1024 * mib, 700 * mib, 1, 60, 1, "asked 1 GiB, peak 700 MiB."},
		{512 * mib, 20 * mib, 1, 60, 0, "asked 512 MiB, peak 20 MiB."},
		{1024 * mib, 1000 * mib, 1, 60, 1, "asked 1 GiB, peak 1000 MiB. YARN kills an instance that goes over; ask for 1.5 GiB or more."},
		{1024 * mib, 700 * mib, 1, 60, 3.5, "asked 1 GiB, peak 700 MiB. It kept 3.5 cores busy with vcores: 1; ask for 4."},
		{1024 * mib, 700 * mib, 8, 60, 1.5, "asked 1 GiB, peak 700 MiB. It used at most 1.5 of its 8 vcores; 2 would do."},
		{1024 * mib, 700 * mib, 8, 2, 0, "asked 1 GiB, peak 700 MiB."},
	} {
		sample := Sample{Time: time.Now(), Seconds: c.seconds, CPUSeconds: c.cores * c.seconds, MemoryBytes: c.peak, AskedMemoryBytes: c.asked, AskedVCores: c.vcores}
		if got := ByService([]Sample{sample})[0].Advice; got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAdviceGoesByDasksOwnLimit(t *testing.T) {
	const facts = "asked 2 GiB, peak 1.78 GiB."
	for service, want := range map[string]string{
		"dask.worker":     facts + " Dask kills a worker that nears 1.88 GiB; raise worker_memory to 2.5 GiB or more.",
		"dask.worker.big": facts + " Dask kills a worker that nears 1.88 GiB; raise add_worker_group's memory to 2.5 GiB or more.",
		"dask.scheduler":  facts,
	} {
		sample := Sample{Service: service, Seconds: 1, MemoryBytes: 1825 << 20, AskedMemoryBytes: 2 << 30, AskedVCores: 1}
		if got := ByService([]Sample{sample})[0].Advice; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
