package page

import (
	"bufio"
	"io"
	"mime"
	"net/http"
)

// serveDownload sends what write writes as a file to save. It is a script's work, so no browser may take it for a
// page of this origin, whose address holds the token.
func serveDownload(w http.ResponseWriter, name string, write func(io.Writer) error) {
	file := &attachment{to: w, name: name}
	buffer := bufio.NewWriterSize(file, 64<<10)
	err := write(buffer)
	if err == nil {
		file.begin()
		err = buffer.Flush()
	}
	if err != nil && file.begun {
		panic(http.ErrAbortHandler) // the only way left to say that the file is not whole
	} else if err != nil {
		refuse(w, err)
	}
}

// attachment sends its headers with the first bytes, so that an early failure can still be told in words.
type attachment struct {
	to    http.ResponseWriter
	name  string
	begun bool
}

func (a *attachment) begin() {
	if a.begun {
		return
	}
	a.begun = true
	a.to.Header().Set("Content-Type", "application/octet-stream")
	a.to.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	a.to.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
}

func (a *attachment) Write(data []byte) (int, error) {
	a.begin()
	return a.to.Write(data)
}
