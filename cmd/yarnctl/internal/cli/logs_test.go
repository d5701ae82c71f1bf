package cli

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestSince(t *testing.T) {
	zone := time.FixedZone("", 3600)
	now := time.Date(2026, 3, 3, 12, 0, 0, 0, zone)
	for text, want := range map[string]time.Time{
		"90":                       now.Add(-90 * time.Second),
		"2d":                       now.Add(-48 * time.Hour),
		"2026-03-01":               time.Date(2026, 3, 1, 0, 0, 0, 0, zone),
		"2026-03-01 14:30":         time.Date(2026, 3, 1, 14, 30, 0, 0, zone),
		"2026-03-01T14:30:00.250Z": time.Date(2026, 3, 1, 14, 30, 0, 250e6, time.UTC),
	} {
		if got, err := parseSince(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestBatcherHoldsNothingBackForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got writes
		b := &batcher{out: &got, mu: new(sync.Mutex)}
		for _, line := range []string{"a", "b", "c", "", "d"} {
			if line == "" {
				time.Sleep(2 * batchFor)
			} else if _, err := b.Write([]byte(line)); err != nil {
				t.Fatal(err)
			}
		}
		if want := (writes{"a", "bc", "d"}); !slices.Equal(got, want) || b.flush() != nil {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzSince(f *testing.F) {
	for _, seed := range []string{"90", "1d 2h", "-5m", "-1d", "2026-03-01", "2026-03-01T14:30:00.250+05:30", "1e30"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 3, 12, 0, 0, 0, time.FixedZone("", 3600))
	f.Fuzz(func(t *testing.T, text string) {
		since, err := parseSince(text, now)
		if err != nil || text == "" {
			return
		}
		// A date is taken as it is written, and an age is never in the future.
		if !strings.HasPrefix(text, since.Format(time.DateOnly)) && since.After(now) {
			t.Errorf("got %v", since)
		}
	})
}
