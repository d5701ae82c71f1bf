package logread

import (
	"bytes"

	"github.com/yarnctl/yarnctl/internal/base/termtext"
)

// cursorUp before a newline undoes it. That is how tqdm redraws a bar that stands below another.
const cursorUp = "\x1b[A"

// frames reduces each line that redraws itself to its last frame. Such a line can span many of a splitter's lines,
// since a bar that runs for hours is longer than maxLine.
type frames struct {
	// held is the end of a line that goes on, with the time and the offset at which that line began.
	held rawLine
	// undone is how many more empty lines a cursorUp has undone.
	undone int
}

// reduce changes the line in place, and reports whether it is complete. cut says that it is a piece of a long line.
func (f *frames) reduce(line *rawLine, cut bool) bool {
	if len(line.text) == 0 && f.undone > 0 {
		f.undone--
		return false
	}
	ups := 0
	for rest := line.text; line.terminated && bytes.HasSuffix(rest, []byte(cursorUp)); rest = rest[:len(rest)-len(cursorUp)] {
		ups++
	}
	*line = f.joined(*line)
	*f = frames{}
	start := termtext.LastFrameAt(line.text)
	if (ups > 0 || (cut && start > 0)) && len(line.text)-start < maxLine/2 {
		f.held = *line
		f.held.text = append([]byte("\r"), line.text[start:]...)
		if ups > 0 {
			f.held.text = append(f.held.text, '\r')
			f.undone = ups - 1
		}
		return false
	}
	line.text = frameAt(line.text, start)
	return true
}

// draft returns the line that is being written, of which the splitter has the rest.
func (f *frames) draft(rest rawLine) *rawLine {
	line := f.joined(rest)
	line.text = frameAt(line.text, termtext.LastFrameAt(line.text))
	return &line
}

// flush returns the line that is held, or nil.
func (f *frames) flush() *rawLine {
	if f.held.text == nil {
		return nil
	}
	line := f.draft(rawLine{})
	*f = frames{}
	return line
}

func (f *frames) joined(rest rawLine) rawLine {
	if f.held.text != nil {
		rest.text = append(bytes.Clone(f.held.text), rest.text...)
		rest.millis = f.held.millis
		rest.offset = f.held.offset
	}
	return rest
}

// frameAt leaves a line of one frame as it is. Otherwise the codes that move the cursor no longer make sense.
func frameAt(text []byte, start int) []byte {
	if start == 0 {
		return text
	}
	return []byte(termtext.Colored(string(text[start:])))
}
