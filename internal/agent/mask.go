package agent

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	masked = "***"
	// shortestSecret spares a value such as 1, whose masking would wreck the log and protect nothing.
	shortestSecret = 4
	// A line of a secret that has several is masked by itself too, unless it is so short that other text would match.
	shortestSecretLine = 8
)

// masker hides secrets in a stream, however its pieces are cut. A nil one hides nothing.
type masker struct {
	secrets [][]byte // the longest first
	// held is the end of the stream so far, which may be the beginning of a secret.
	held []byte
}

func newMasker(values []string) *masker {
	m := &masker{}
	for _, value := range values {
		if trimmed := strings.TrimSpace(value); len(trimmed) >= shortestSecret {
			m.secrets = append(m.secrets, []byte(trimmed))
		}
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= shortestSecretLine {
				m.secrets = append(m.secrets, []byte(line))
			}
		}
	}
	if len(m.secrets) == 0 {
		return nil
	}
	slices.SortFunc(m.secrets, func(a, b []byte) int { return cmp.Or(cmp.Compare(len(b), len(a)), bytes.Compare(a, b)) })
	m.secrets = slices.CompactFunc(m.secrets, bytes.Equal)
	return m
}

// next takes a piece, and returns as much of the stream as is safe to show.
func (m *masker) next(piece []byte) []byte {
	if m == nil {
		return piece
	}
	data := slices.Concat(m.held, piece)
	cut := m.undecidedFrom(data)
	m.held = data[cut:]
	return m.replace(data[:cut])
}

// undecidedFrom returns where a secret may have begun that is not whole yet, but not within one that is.
func (m *masker) undecidedFrom(data []byte) int {
	cut := max(len(data)-len(m.secrets[0])+1, 0)
	for cut < len(data) && !slices.ContainsFunc(m.secrets, func(s []byte) bool { return len(s) > len(data)-cut && bytes.HasPrefix(s, data[cut:]) }) {
		cut++
	}
	for moved := true; moved; {
		moved = false
		for _, secret := range m.secrets {
			from := max(cut-len(secret)+1, 0)
			if at := bytes.Index(data[from:min(cut+len(secret)-1, len(data))], secret); at >= 0 && from+at < cut {
				cut = from + at
				moved = true
			}
		}
	}
	return cut
}

// flush returns what was held back, at the end of the stream.
func (m *masker) flush() []byte {
	if m == nil {
		return nil
	}
	rest := m.replace(m.held)
	m.held = nil
	return rest
}

func (m *masker) replace(data []byte) []byte {
	for _, secret := range m.secrets {
		data = bytes.ReplaceAll(data, secret, []byte(masked))
	}
	return data
}

// hide masks a whole text. Unlike the other methods, it is safe for concurrent use.
func (m *masker) hide(text string) string {
	if m == nil {
		return text
	}
	return string(m.replace([]byte(text)))
}

// hideIn masks the words of an exit that have not come through the log.
func (m *masker) hideIn(exit *pb.Exit) {
	exit.LaunchError = m.hide(exit.GetLaunchError())
	exit.OutputsError = m.hide(exit.GetOutputsError())
}
