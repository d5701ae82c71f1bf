package agent

import (
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/container/logfile"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestTheClockMovesOnlyAsFarAsItMust(t *testing.T) {
	var c masterClock
	for _, step := range []struct {
		name                               string
		askedAt, reading, answeredAt, want int64
	}{
		{"clocks that agree, and a slow answer", 100, 101, 900, 0},
		{"the master is about 5000 ahead", 1000, 6010, 1300, 4710},
		{"a quicker exchange", 2000, 7010, 2020, 4990},
		{"a slower one", 3000, 8500, 3900, 4990},
		{"a new master, which is behind", 4000, 1010, 4020, -2990},
	} {
		c.adjust(step.askedAt, step.reading, step.answeredAt)
		if c.ahead.Load() != step.want {
			t.Errorf("%s: got %d, want %d", step.name, c.ahead.Load(), step.want)
		}
	}
}

func TestLinesAreTimedByTheMastersClock(t *testing.T) {
	store, before := newLogStore(t.TempDir()), time.Now()
	store.clock.adjust(before.UnixMicro(), before.Add(-time.Hour).UnixMicro(), before.UnixMicro())
	log, err := store.create("w_0", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := log.input.WriteString("hello\n"); err != nil {
		t.Fatal(err)
	}
	live, err := store.read(t.Context(), &pb.ReadLogRequest{Instance: "w_0", WaitMs: time.Minute.Milliseconds()})
	if err != nil {
		t.Fatal(err)
	}
	for source, times := range map[string][]byte{"live": live.GetTimes(), "saved": log.finish().GetTimes()} {
		at := logfile.Decode(times).At(0) + time.Hour.Milliseconds()
		if at < before.UnixMilli() || at > time.Now().UnixMilli() {
			t.Errorf("%s: the times are %q, and it is now %d here", source, times, time.Now().UnixMilli())
		}
	}
}
