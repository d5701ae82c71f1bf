package verdict

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	tracebackStart = "Traceback (most recent call last):"

	plainLines     = 8
	tracebackLines = 10
	linesAfter     = 3
	maxLine        = 300
	maxExcerpt     = 1500
	// Masking a value such as "1" would hide exit codes and protect nothing.
	minSecret = 4
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	secretName = lazy(`(?i)secret|passw|passphrase|token|credential|private|auth|(^|_)(key|pwd|pass|pat|dsn)($|_)|apikey`)
	// harmlessName is taken out of a name first: a tokenizer and an author are no secrets.
	harmlessName   = lazy(`(?i)tokeni[sz]|authors?($|_)`)
	assignment     = lazy(`\b([A-Za-z_]\w*)=('[^'\n]*'?|\S+)`)
	urlPassword    = lazy(`(://[^/\s:]*:)[^/\s]+@`)
	terminalEscape = lazy(`\x1b\[[0-?]*[ -/]*[@-~]`)
	shellTrace     = lazy(`^\++ `)
	// PyTorch puts the rank before each line of a traceback.
	rankPrefix = lazy(`^\[rank\d+\]: ?`)
	varying    = lazy(`0x[0-9a-f]+|\d+`)
)

// mask hides the values of secret-looking variables, and passwords in URLs.
func (s Subject) mask(text string) string {
	var secrets []string
	for name, value := range s.Env {
		if isSecret(name, value) {
			// Line by line, because an excerpt may hold only part of a value such as a PEM key.
			for line := range strings.Lines(value) {
				secrets = append(secrets, strings.TrimSpace(line), strings.TrimSpace(printable(line)))
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	// Secrets that the spec never saw: from a trace that follows other output on its line, or a dump of variables.
	text = assignment().ReplaceAllStringFunc(text, func(pair string) string {
		if name, value, _ := strings.Cut(pair, "="); len(value) >= minSecret && isSecret(name, value) {
			return name + "=***"
		}
		return pair
	})
	return urlPassword().ReplaceAllString(text, "$1***@")
}

func isSecret(name, value string) bool {
	isSwitch := strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
	return !isSwitch && secretName().MatchString(harmlessName().ReplaceAllString(name, ""))
}

// inQuote reports whether a shell's trace is inside single quotes at the end of a line, given that of its start.
func inQuote(line string, quoted bool) bool {
	for n := 0; n < len(line); n++ {
		if line[n] == '\'' {
			quoted = !quoted
		} else if line[n] == '\\' && !quoted {
			n++
		}
	}
	return quoted
}

// outputLines returns the lines of a log's end that are fit to publish.
func (s Subject) outputLines(tail *pb.LogTail) []string {
	text := string(tail.GetData())
	if tail.GetOffset() > 0 {
		// The first line is cut, and half a secret would escape the mask.
		_, text, _ = strings.Cut(text, "\n")
	}
	// Secrets are looked for in the text as it will be shown, or a colour or a progress bar could hide one.
	var shown, lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:] // a progress bar's last state
		shown = append(shown, rankPrefix().ReplaceAllString(printable(line), ""))
	}
	for line := range strings.SplitSeq(s.mask(strings.Join(withoutTraces(shown), "\n")), "\n") {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, keepStart(line, maxLine))
		}
	}
	return lines
}

// withoutTraces drops the lines of set -x, with those over which a quoted argument of theirs runs on.
func withoutTraces(lines []string) []string {
	var kept []string
	for n := 0; n < len(lines); n++ {
		if !shellTrace().MatchString(lines[n]) {
			kept = append(kept, lines[n])
			continue
		}
		// A quote that never closes was no trace's, but part of a diff, say.
		for end, quoted := n, false; end < len(lines); end++ {
			if quoted = inQuote(lines[end], quoted); !quoted {
				n = end
				break
			}
		}
	}
	return kept
}

// printable makes a line safe for a terminal and valid for protobuf.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if r != '\t' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, terminalEscape().ReplaceAllString(strings.ToValidUTF8(line, "\uFFFD"), ""))
}

// liftError picks the lines that tell why a script failed, and the one among them that says most.
func liftError(lines []string) (excerpt []string, gist string) {
	if len(lines) == 0 {
		return nil, ""
	}
	if start := lastIndex(lines, tracebackStart); start >= 0 {
		end := start + 1
		for end < len(lines) && strings.HasPrefix(lines[end], " ") {
			end++
		}
		// A parent that only says that its child failed has the child's own traceback above it.
		if end < len(lines) && strings.HasPrefix(lines[end], "subprocess.CalledProcessError") && lastIndex(lines[:start], tracebackStart) >= 0 {
			excerpt, gist = liftError(lines[:start])
			return append(slices.Clone(excerpt), "...", lines[end]), gist
		}
		if end < len(lines) {
			return withEnding(lastLines(lines[start:end+1], tracebackLines), lines[end+1:]), lines[end]
		}
	}
	if at := lastIndex(lines, "Caused by: "); at >= 0 {
		rest := slices.DeleteFunc(slices.Clone(lines[at+1:]), isJavaFrame)
		return withEnding(lines[at:at+1], rest), lines[at]
	}
	if kept := slices.DeleteFunc(slices.Clone(lines), isJavaFrame); len(kept) > 0 {
		lines = kept
	}
	return lastLines(lines, plainLines), lines[len(lines)-1]
}

// withEnding adds the last of what followed an error, since the script may have died of something later.
func withEnding(excerpt, rest []string) []string {
	if len(rest) > linesAfter {
		return slices.Concat(excerpt, []string{"..."}, lastLines(rest, linesAfter))
	}
	return slices.Concat(excerpt, rest)
}

func isJavaFrame(line string) bool {
	return strings.HasPrefix(line, "\tat ") || strings.HasPrefix(line, "\t... ")
}

func lastIndex(lines []string, prefix string) int {
	for i, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, prefix) {
			return i
		}
	}
	return -1
}

func lastLines(lines []string, n int) []string { return lines[max(len(lines)-n, 0):] }

// shape blanks the numbers in a line, so that failures that differ by a rank or a port compare equal.
func shape(line string) string { return varying().ReplaceAllString(line, "#") }

func keepStart(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	cut := limit - len("...")
	for cut > 0 && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + "..."
}

// keepEnd drops whole lines from the start until the text fits.
func keepEnd(text string, limit int) string {
	for len(text) > limit {
		_, rest, more := strings.Cut(text, "\n")
		if !more {
			return keepStart(text, limit)
		}
		text = rest
	}
	return text
}
