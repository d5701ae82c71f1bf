package agent

import (
	"os"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/container/logfile"
)

func TestWhatIsStillInThePipeIsKept(t *testing.T) {
	stored, err := logfile.Create(t.TempDir(), "w_0", 1<<20, 100)
	if err != nil {
		t.Fatal(err)
	}
	l := &logFile{stored: stored, drained: make(chan struct{}), clock: new(masterClock), buffer: make([]byte, 64<<10)}
	l.output, l.input, err = os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := l.input.WriteString("last words\n"); err != nil {
		t.Fatal(err)
	}
	// As when the disk has held the reader up past the limit, and a writer is still there.
	if err := l.output.SetReadDeadline(time.Now()); err != nil {
		t.Fatal(err)
	}
	l.fill()
	if got := l.finish().GetData(); string(got) != "last words\n" {
		t.Errorf("got %q", got)
	}
}
