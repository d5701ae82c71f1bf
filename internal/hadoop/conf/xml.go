package conf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Both limits are far above any real configuration; they bound the work that a wrong one can cause.
const (
	maxFiles      = 1000
	maxEntitySize = 4096
)

// An entry is one <property> as written.
type entry struct{ name, value, final string }

func (e *entry) setField(field, text string) {
	switch field {
	case "name":
		e.name = text
	case "value":
		e.value = text
	case "final":
		e.final = text
	}
}

func (l *loader) readFile(path string) error {
	if slices.Contains(l.reading, path) {
		return fmt.Errorf("%s includes itself", path)
	}
	if l.filesRead++; l.filesRead > maxFiles {
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	l.reading = append(l.reading, path)
	defer func() { l.reading = l.reading[:len(l.reading)-1] }()
	return l.parse(data, path)
}

// parse follows Hadoop in looking only at local element names, wherever they are nested.
func (l *loader) parse(data []byte, path string) error {
	data, err := toUTF8(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var (
		decoder  = xml.NewDecoder(bytes.NewReader(data))
		current  entry
		text     []byte
		missing  string // the target of the open include, while it needs a fallback
		elements int
	)
	fail := func(why string) error {
		line, _ := decoder.InputPos()
		return fmt.Errorf("%s:%d: %s", path, line, why)
	}
	for {
		token, err := decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return fail("not well-formed XML: " + syntax.Msg)
		}
		switch {
		case errors.Is(err, io.EOF) && elements == 0:
			return fail("there is no <configuration> element")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fail(err.Error())
		}
		switch token := token.(type) {
		case xml.Directive:
			decoder.Entity = declaredEntities(token)
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			elements++
			text = text[:0]
			switch token.Name.Local {
			case "property":
				current = entry{attribute(token, "name"), attribute(token, "value"), attribute(token, "final")}
			case "include":
				href := attribute(token, "href")
				if target, ok := l.findInclude(href, path); !ok {
					missing = href
				} else if err := l.readFile(target); err != nil {
					return err
				}
			case "fallback":
				if missing == "" {
					_ = decoder.Skip() // the next Token repeats any error
				}
				missing = ""
			}
		case xml.EndElement:
			switch name := token.Name.Local; {
			case name == "property":
				l.set(current, path)
			case name == "include" && missing != "":
				return fail(fmt.Sprintf("the included file %q is not on this machine and has no xi:fallback", missing))
			case len(text) > 0:
				current.setField(name, string(text))
			}
			text = text[:0]
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// findInclude tries the class path, a file: URL, then a path beside the including file.
// Other URLs are never fetched.
func (l *loader) findInclude(href, includer string) (string, bool) {
	if href == "" {
		return "", false
	}
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" {
		href = u.Path + u.Opaque
	}
	if !filepath.IsAbs(href) {
		if path, ok := l.find(href); ok {
			return path, true
		}
		href = filepath.Join(filepath.Dir(includer), href)
	}
	return filepath.Clean(href), exists(href)
}

var (
	declaredEncoding = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`encoding\s*=\s*["']([^"']+)["']`)
	})
	entityDeclaration = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`<!ENTITY\s+(\S+)\s+(?:"([^"<&]*)"|'([^'<&]*)')\s*>`)
	})
)

// declaredEntities returns the plain-text entities of a DOCTYPE.
func declaredEntities(doctype []byte) map[string]string {
	entities := map[string]string{}
	for _, m := range entityDeclaration().FindAllStringSubmatch(string(doctype), -1) {
		if value := m[2] + m[3]; len(value) <= maxEntitySize {
			entities[m[1]] = value
		}
	}
	return entities
}

// toUTF8 decodes a file by its byte order mark, else by its declaration. It removes both, since
// encoding/xml accepts only version 1.0 in UTF-8, and keeps the line numbers.
func toUTF8(raw []byte) ([]byte, error) {
	unmarked := encoding.Nop
	switch {
	case bytes.HasPrefix(raw, []byte("<\x00")):
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(raw, []byte("\x00<")):
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked.NewDecoder()), raw)
	if err != nil {
		return nil, err
	}
	declaration, body, _ := bytes.Cut(data, []byte("?>"))
	if fields := bytes.Fields(declaration); len(fields) == 0 || string(fields[0]) != "<?xml" {
		return data, nil
	}
	alreadyDecoded := !bytes.HasPrefix(raw, declaration)
	if m := declaredEncoding().FindSubmatch(declaration); m != nil && !alreadyDecoded {
		charset, err := htmlindex.Get(string(m[1]))
		if err != nil {
			return nil, fmt.Errorf("the declared encoding %q is unknown", m[1])
		}
		if body, err = charset.NewDecoder().Bytes(body); err != nil {
			return nil, err
		}
	}
	return append(bytes.Repeat([]byte("\n"), bytes.Count(declaration, []byte("\n"))), body...), nil
}
