package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func poll(t *testing.T, h *Handler, cursor string) (answer feedAnswer) {
	t.Helper()
	if err := json.Unmarshal(ask(h, "GET", "/logs?cursor="+cursor, nil).Body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestTabsShareAFeedThatEndsWhenNobodyAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, running := 0, 0
		h := New(Source{Logs: func(ctx context.Context, query LogQuery, yield func(Line) bool) error {
			started++
			running++
			yield(Line{Instance: "quiet", Text: "once"})
			for n := range 2 * maxLines {
				yield(Line{Instance: "loud", Text: fmt.Sprint(n)})
			}
			query.CaughtUp()
			<-ctx.Done()
			running--
			return ctx.Err()
		}})
		first := poll(t, h, "")
		if got := first.Lines; len(got) != 1+maxLines/2 || got[0].Text != "once" || got[len(got)-1].Text != fmt.Sprint(2*maxLines-1) {
			t.Errorf("got %d lines, from %v", len(got), got[0])
		}
		if next := poll(t, h, first.Cursor); len(next.Lines) != 0 || len(poll(t, h, "").Lines) != len(first.Lines) || started != 1 {
			t.Errorf("%d lines came again, from %d feeds", len(next.Lines), started)
		}
		time.Sleep(keepFeedFor + time.Second)
		synctest.Wait()
		if running != 0 {
			t.Error("the logs are still followed")
		}
		poll(t, h, "")
		if again := poll(t, h, first.Cursor); len(again.Lines) != len(first.Lines) {
			t.Errorf("the cursor of an earlier feed gave %d lines", len(again.Lines))
		}
		h.Close()
		if running != 0 {
			t.Error("the logs are followed after Close")
		}
	})
}

func TestAFeedThatFailedIsTriedAgain(t *testing.T) {
	failure := errors.New("no route")
	h := New(Source{Logs: func(context.Context, LogQuery, func(Line) bool) error { return failure }})
	defer h.Close()
	if answer := poll(t, h, ""); answer.Error != "no route" || answer.Done {
		t.Errorf("got %+v", answer)
	}
	failure = nil
	if answer := poll(t, h, ""); answer.Error != "" || !answer.Done {
		t.Errorf("then got %+v", answer)
	}
}

func TestADownloadIsNeverAPage(t *testing.T) {
	h := New(Source{Logs: func(_ context.Context, query LogQuery, yield func(Line) bool) error {
		if query.Target == "nobody" {
			return fs.ErrNotExist
		}
		yield(Line{Instance: query.Target, Text: "<html><script>"})
		return nil
	}})
	defer h.Close()
	got := ask(h, "GET", "/logs/download?target=a%22%0D%0AX:y", nil)
	header := fmt.Sprint(got.Header())
	for _, want := range []string{"application/octet-stream", "attachment; filename*=utf-8''a%22%0D%0AX%3Ay.log", "nosniff", "sandbox"} {
		if !strings.Contains(header, want) || got.Body.String() != "<html><script>\n" {
			t.Errorf("want %s in %s, before %q", want, header, got.Body)
		}
	}
	if got := ask(h, "GET", "/logs/download?target=nobody", nil); got.Code != 404 || got.Header().Get("Content-Disposition") != "" {
		t.Errorf("a missing log gave %d %v", got.Code, got.Header())
	}
}
