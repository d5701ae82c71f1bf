package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"syscall"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/words"
)

// logStyle is how a line looks, after any prefix.
type logStyle struct {
	timestamps bool
	// wholeLines ends every line with a newline, for output that is not meant to be the log byte for byte.
	wholeLines bool
}

func (s logStyle) append(to []byte, line client.LogLine) []byte {
	if s.timestamps && line.Time.IsZero() {
		to = append(to, "- "...)
	} else if s.timestamps {
		to = append(line.Time.AppendFormat(to, "2006-01-02T15:04:05.000Z07:00"), ' ')
	}
	to = append(to, line.Text...)
	if s.wholeLines || !line.Unterminated {
		to = append(to, '\n')
	}
	return to
}

// eachLine calls take with every line. A gap in a log is reported in its place, after a flush, and makes eachLine
// fail once all lines have been taken.
func (p *program) eachLine(lines iter.Seq2[client.LogLine, error], take func(client.LogLine) error, flush func() error) error {
	incomplete := map[client.LogLine]bool{}
	for line, err := range lines {
		if err == nil {
			err = take(line)
		} else if _, missing := errors.AsType[*client.MissingLogError](err); missing {
			flushErr := flush()
			p.note("%v", err)
			incomplete[line] = true
			err = flushErr
		}
		if err != nil {
			_ = flush() // the first error is the one to report
			return err
		}
	}
	if err := flush(); err != nil || len(incomplete) == 0 {
		return err
	}
	return fmt.Errorf("%s could not be read whole", words.Count(len(incomplete), "log"))
}

type logPrinter struct {
	*program
	logStyle
	out    io.Writer
	asText bool
	// unprefixed is the instance whose lines get no prefix.
	unprefixed string
	prefixes   map[[2]string]string
	// brokenPipe is set once whoever was reading the output has gone.
	brokenPipe bool
}

func (p *program) newLogPrinter(out io.Writer, asText bool) *logPrinter {
	return &logPrinter{program: p, out: out, asText: asText, prefixes: map[[2]string]string{}}
}

// print prints an application's logs. A progress bar comes as its last frame, unless the output is JSON or one log
// byte for byte. A follower on a terminal also sees it while it runs.
func (l *logPrinter) print(ctx context.Context, app *client.Application, options client.LogOptions) error {
	exact := looksLikeInstance(l.unprefixed) && !l.wholeLines
	options.LastFrames = l.asText && !exact
	options.Drafts = l.asText && options.Follow && supportsANSI(l.out)
	out := &batcher{out: l.out, mu: &l.printing}
	var live *liveRows
	if options.Drafts {
		live = l.beginLiveRows(l.out)
		defer live.close()
		out.out = live
		l.wholeLines = true
	}
	encoder := newEncoder(out)
	var text []byte
	err := l.eachLine(app.Logs(ctx, options), func(line client.LogLine) error {
		if !l.asText {
			return encoder.Encode(line)
		}
		text = l.format(text[:0], line)
		if line.Draft {
			live.set(l.prefix(line), string(text))
			return nil
		}
		if live != nil {
			live.set(l.prefix(line), "")
		}
		_, err := out.Write(text)
		return err
	}, out.flush)
	l.brokenPipe = errors.Is(out.flush(), syscall.EPIPE)
	return err
}

// looksLikeInstance reports whether a name ends as those of instances and containers do: in "_" and a number.
func looksLikeInstance(name string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem != name && strings.HasSuffix(stem, "_")
}

func (l *logPrinter) format(to []byte, line client.LogLine) []byte {
	style := l.logStyle
	if line.Instance != l.unprefixed || line.File != "" {
		to = append(to, l.prefix(line)...)
		style.wholeLines = true
	}
	return style.append(to, line)
}

func (l *logPrinter) prefix(line client.LogLine) string {
	key := [2]string{line.Instance, line.File}
	prefix, known := l.prefixes[key]
	if !known {
		prefix = "[" + plain(strings.TrimSpace(line.Instance+" "+line.File)) + "]"
		if supportsANSI(l.out) && os.Getenv("NO_COLOR") == "" {
			palette := []int{36, 32, 33, 35, 34, 96, 92, 93, 95, 94} // no red, which would look like an error
			prefix = fmt.Sprintf("\x1b[%dm%s\x1b[0m", palette[len(l.prefixes)%len(palette)], prefix)
		}
		prefix += " "
		l.prefixes[key] = prefix
	}
	return prefix
}
