package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

//go:embed static
var static embed.FS

// The scripts of a document share one scope, in this order.
var (
	applicationDocument = newDocument("index.html", "lib/morphdom.min.js", "lib/anser.min.js", "dom.js", "format.js", "poll.js",
		"summary.js", "updates.js", "stages.js", "listing.js", "tasks.js", "outputs.js", "charts.js", "instances.js",
		"ansi.js", "logpane.js", "logs.js", "page.js")
	runsDocument = newDocument("runs.html", "lib/morphdom.min.js", "dom.js", "format.js", "poll.js", "runs.js")
)

// document is a page in one piece, since YARN's proxy hides whether its address ends in a slash.
type document struct{ text, policy string }

func newDocument(markup string, scripts ...string) func() document {
	return sync.OnceValue(func() document {
		style, script := joinFiles("page.css"), joinFiles(scripts...)
		parts := strings.NewReplacer("<style></style>", "<style>"+style+"</style>",
			`<script type="module"></script>`, `<script type="module">`+script+"</script>")
		policy := fmt.Sprintf("default-src 'none'; script-src 'sha256-%s'; style-src 'sha256-%s'; img-src data:; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(script), hash(style))
		return document{parts.Replace(joinFiles(markup)), policy}
	})
}

func joinFiles(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := static.ReadFile("static/" + name)
		if err != nil {
			panic(err) // the names are fixed, and the files are in the binary
		}
		text.Write(data)
	}
	return text.String()
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (d document) serve(w http.ResponseWriter) {
	w.Header().Set("Content-Security-Policy", d.policy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, d.text) // the viewer has gone
}
