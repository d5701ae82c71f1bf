package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/yarnctl/yarnctl/internal/base/termtext"
)

const (
	// redrawRowsEvery bounds how often changes to the rows alone are drawn.
	redrawRowsEvery = 50 * time.Millisecond
	// maxRowBytes is more than any terminal has room for.
	maxRowBytes = 4096

	eraseBelow = "\r\x1b[J"
	// With wrapping off a row takes one line however wide it is, so the way back up is known.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	resetStyle      = "\x1b[0m"
)

// liveRows are lines at the foot of a terminal that change in place, while other output scrolls by above them.
// The cursor rests at the start of the first, so erasing them needs no count of lines.
type liveRows struct {
	out io.Writer
	// mu is shared with all who write to the terminal. Write, erase and draw are called with it held.
	mu *sync.Mutex

	rows  []liveRow
	drawn bool
	timer *time.Timer // runs while a change waits to be drawn
}

type liveRow struct{ key, text string }

// beginLiveRows has notes keep clear of rows on that terminal. All callers share the same rows.
func (p *program) beginLiveRows(terminal io.Writer) *liveRows {
	p.printing.Lock()
	defer p.printing.Unlock()
	if p.live == nil {
		p.live = &liveRows{out: terminal, mu: &p.printing}
	}
	return p.live
}

// set changes a row, or adds it after the others. An empty text removes it.
func (l *liveRows) set(key, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.rows, func(row liveRow) bool { return row.key == key })
	text = termtext.Colored(text[:min(len(text), maxRowBytes)])
	switch {
	case at < 0 && text == "":
		return
	case at < 0:
		l.rows = append(l.rows, liveRow{key, text})
	case text == "":
		l.rows = slices.Delete(l.rows, at, at+1)
	default:
		l.rows[at].text = text
	}
	if l.timer == nil {
		l.timer = time.AfterFunc(redrawRowsEvery, l.redraw)
	}
}

func (l *liveRows) redraw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = nil
	l.draw()
}

// close takes all rows off the terminal.
func (l *liveRows) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = nil
	l.rows = nil
	l.erase()
}

// Write prints whole lines above the rows, in one piece so that nothing flickers.
func (l *liveRows) Write(lines []byte) (int, error) {
	var screen bytes.Buffer
	if l.drawn {
		screen.WriteString(eraseBelow)
	}
	screen.Write(lines)
	l.drawn = len(l.rows) > 0
	if l.drawn {
		l.render(&screen)
	}
	_, err := screen.WriteTo(l.out)
	return len(lines), err
}

// erase makes room for a write by some other way, which draw is to follow. Both do nothing on nil.
func (l *liveRows) erase() {
	if l != nil && l.drawn {
		l.drawn = false
		_, _ = io.WriteString(l.out, eraseBelow) // the next line of logs meets the same error
	}
}

func (l *liveRows) draw() {
	if l != nil {
		_, _ = l.Write(nil) // as in erase
	}
}

func (l *liveRows) render(screen *bytes.Buffer) {
	shown := l.rows
	if room := l.room(); len(shown) > room {
		shown = append(slices.Clone(shown[:room-1]), liveRow{text: fmt.Sprintf("and %d more", len(shown)-room+1)})
	}
	screen.WriteString(wrapOff)
	for n, row := range shown {
		if n > 0 {
			screen.WriteString("\r\n")
		}
		screen.WriteString(row.text + resetStyle)
	}
	if len(shown) > 1 {
		fmt.Fprintf(screen, "\x1b[%dA", len(shown)-1)
	}
	screen.WriteString("\r" + wrapOn)
}

// room is how many rows fit, with some lines left for what scrolls by.
func (l *liveRows) room() int {
	const usualHeight, keptFree = 24, 4
	_, height, err := term.GetSize(terminalOf(l.out))
	if err != nil || height == 0 {
		height = usualHeight
	}
	return max(height-keptFree, 1)
}
