package agents

import (
	"strings"
	"testing"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestALargeOffsetIsAWarningWhileItLasts(t *testing.T) {
	var c clocks
	first := newSession(nil)
	second := newSession(nil)
	ask := func(s *session, host string, masterAhead time.Duration) {
		c.note(s, &pb.ClockQuestion{AskedAt: 7, Host: host, MasterAhead: masterAhead.Microseconds()})
	}
	want := func(start string) {
		t.Helper()
		if got := strings.Join(c.warnings(), "\n"); !strings.HasPrefix(got, start) || (start == "") != (got == "") {
			t.Errorf("got %q, want %q", got, start)
		}
	}
	ask(first, "a", time.Second)
	want("")
	ask(first, "a", 30*time.Second)
	want("the clock of a is 30s behind the master's;")
	ask(second, "b", -45*time.Second)
	want("the clock of b is 45s ahead of the master's (the worst of 2 nodes);")
	c.forget(second)
	ask(first, "a", 0)
	want("")
}
