package logread

import (
	"bytes"
	"unicode/utf8"

	"github.com/yarnctl/yarnctl/internal/container/logfile"
)

// maxLine is the length at which a line is cut into pieces, so that one with no end cannot fill the memory.
const maxLine = 64 << 10

// splitter cuts consecutive pieces of a log into lines. The zero value begins at offset 0.
type splitter struct {
	// unread has been added but not yet returned. Its data lies in storage, which is reused.
	unread  logfile.Piece
	storage []byte
	// flushing is set if no more bytes will continue unread, because the log ends or has a gap there.
	flushing bool
	// skip is how many lines are still to be dropped.
	skip int
	// line is reused for every result.
	line rawLine
}

// rawLine is a line without its newline. It is valid until the splitter's next call.
type rawLine struct {
	text       []byte
	offset     int64
	millis     int64
	terminated bool
}

// end is the offset at which the next piece must begin.
func (s *splitter) end() int64 { return s.unread.End() }

// seek drops what is unread, and has the next piece begin at an offset.
func (s *splitter) seek(offset int64) { s.unread = logfile.Piece{Offset: offset} }

// add appends a piece. Call it only once next has returned every whole line.
func (s *splitter) add(piece logfile.Piece) {
	u, end := &s.unread, s.end()
	// The unfinished line keeps the time at which it was begun. The piece has no time but by its own marks.
	u.Marks = append(u.Marks[:0], logfile.Mark{Offset: u.Offset, Millis: u.Marks.At(u.Offset)}, logfile.Mark{Offset: end})
	for _, mark := range piece.Marks {
		u.Marks = append(u.Marks, logfile.Mark{Offset: max(mark.Offset, end), Millis: mark.Millis})
	}
	s.storage = append(append(s.storage[:0], u.Data...), piece.Data...)
	u.Data = s.storage
	s.flushing = false
}

// flush makes the bytes after the last newline a line of their own.
func (s *splitter) flush() { s.flushing = true }

// unfinished returns what follows the last whole line.
func (s *splitter) unfinished() rawLine {
	return rawLine{text: s.unread.Data, offset: s.unread.Offset, millis: s.unread.Marks.At(s.unread.Offset)}
}

// next returns the next line, or nil if that needs another piece.
func (s *splitter) next() *rawLine {
	for {
		line := s.cut()
		if line == nil || s.skip == 0 {
			return line
		}
		// The pieces of a long line count as one line.
		if line.terminated || (s.flushing && len(s.unread.Data) == 0) {
			s.skip--
		}
	}
}

func (s *splitter) cut() *rawLine {
	data := s.unread.Data
	length := bytes.IndexByte(data[:min(len(data), maxLine+1)], '\n')
	terminated := length >= 0
	switch {
	case terminated:
	case len(data) > maxLine:
		// Step back to the start of a character, if the text is UTF-8.
		length = maxLine
		for length > maxLine-utf8.UTFMax && !utf8.RuneStart(data[length]) {
			length--
		}
	case s.flushing && len(data) > 0:
		length = len(data)
	default:
		return nil
	}
	s.line.text = data[:length]
	s.line.offset = s.unread.Offset
	s.line.millis = s.unread.Marks.At(s.unread.Offset)
	s.line.terminated = terminated
	if terminated {
		length++
	}
	s.unread.Data = data[length:]
	s.unread.Offset += int64(length)
	return &s.line
}
