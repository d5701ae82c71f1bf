package store

import (
	"context"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

const (
	// escapeMark and two hex digits stand for a byte. A plain % would not do: ordinary names hold those, as Hive's
	// ts=12%3A30 does, and must come back as they are.
	escapeMark = "%x"
	// maxNameLength is HDFS's default limit, in bytes.
	maxNameLength = 255
	// A longer name is cut into folders of about pieceLength bytes. Each ends in pieceEnd, and what is in it begins
	// with pieceStart, so that no piece is a name such as "..".
	pieceLength = 250
	pieceEnd    = escapeMark + "+"
	pieceStart  = "+"
)

// naming is a URI scheme. It escapes any file name into one that the scheme's file system accepts, and back. No two
// names are stored alike.
type naming string

func (n naming) refusesRune(r rune) bool {
	if n == "hdfs" {
		return r == ':'
	}
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' // S3 lists keys in XML, which cannot hold these
}

func (n naming) refusesCharacters(name string) bool {
	return !utf8.ValidString(name) || strings.ContainsFunc(name, n.refusesRune)
}

func (n naming) isReserved(name string) bool {
	return n == "hdfs" && (name == ".snapshot" || name == ".reserved")
}

func (n naming) isTooLong(name string) bool { return n == "hdfs" && len(name) > maxNameLength }

func (n naming) isPiece(name string) bool {
	return n == "hdfs" && len(name) >= pieceLength && strings.HasSuffix(name, pieceEnd)
}

// needsEscape also holds for a name that would be taken for the stored form of another.
func (n naming) needsEscape(name string) bool {
	return n != "file" && (n.refusesCharacters(name) || n.isReserved(name) || n.isTooLong(name) || n.isPiece(name) || n.original(name) != name)
}

func (n naming) escape(name string) string {
	var escaped strings.Builder
	for rest := name; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		invalid := r == utf8.RuneError && size == 1
		if invalid || n.refusesRune(r) || n.isReserved(rest) && rest == name || strings.HasPrefix(rest, escapeMark) {
			fmt.Fprintf(&escaped, "%s%02X", escapeMark, rest[0])
		} else {
			escaped.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	return escaped.String()
}

// original undoes escape. It leaves alone any name that escape would not have made.
func (n naming) original(stored string) string {
	parts := strings.Split(stored, escapeMark)
	for i, part := range parts[1:] {
		value, err := hex.DecodeString(part[:min(len(part), 2)])
		if err != nil || len(value) == 0 {
			return stored
		}
		parts[i+1] = string(value) + part[2:]
	}
	if name := strings.Join(parts, ""); name != stored && n.escape(name) == stored && n.needsEscape(name) {
		return name
	}
	return stored
}

// stored returns the path, usually of one element, that a name gets.
func (n naming) stored(name string) string {
	if !n.needsEscape(name) {
		return name
	}
	var folders strings.Builder
	rest := n.escape(name)
	for n.isTooLong(rest) {
		cut := pieceLength
		for !utf8.RuneStart(rest[cut]) {
			cut--
		}
		folders.WriteString(rest[:cut] + pieceEnd + "/")
		rest = pieceStart + rest[cut:]
	}
	return folders.String() + rest
}

// nameAt returns the original name of what is stored at a path.
func (n naming) nameAt(stored string) string {
	name := path.Base(stored)
	for folder := path.Dir(stored); n.isPiece(path.Base(folder)) && strings.HasPrefix(name, pieceStart); folder = path.Dir(folder) {
		name = strings.TrimSuffix(path.Base(folder), pieceEnd) + strings.TrimPrefix(name, pieceStart)
	}
	return n.original(name)
}

// storedPath escapes a path that a user gave by its original names. It changes only the names with characters that
// cannot be stored, so that a path through .snapshot still leads into a snapshot.
func (n naming) storedPath(given string) string {
	names := strings.Split(given, "/")
	for i, name := range names {
		if n.refusesCharacters(name) {
			names[i] = n.stored(name)
		}
	}
	return strings.Join(names, "/")
}

// JoinNameOf returns the place in the folder p for a copy of source: its name is unescaped, and then escaped as p needs.
func (p Place) JoinNameOf(source Place) Place {
	return p.Join(naming(p.Scheme).stored(naming(source.Scheme).nameAt(source.Path)))
}

// canJoin reports whether a name that p lists leads to a place below p. A key on S3 may be anything, such as a/../../b.
func (p Place) canJoin(name string) bool {
	return name != "" && name != "." && name != ".." && (p.Scheme == "hdfs" || !strings.Contains(name, "/"))
}

// listLongNames is like List, but looks into the folders that are pieces of a long name. Such an entry's Name is a path.
func (p Place) listLongNames(ctx context.Context) ([]vfs.Info, error) {
	entries, err := p.List(ctx)
	if err != nil || p.Scheme != "hdfs" {
		return entries, err
	}
	whole := make([]vfs.Info, 0, len(entries))
	for _, entry := range entries {
		if !entry.Mode.IsDir() || !naming(p.Scheme).isPiece(entry.Name) {
			whole = append(whole, entry)
			continue
		}
		inside, err := p.Join(entry.Name).listLongNames(ctx)
		if err != nil {
			return nil, err
		}
		for _, rest := range inside {
			rest.Name = path.Join(entry.Name, rest.Name)
			rest.InPrivateFolder = rest.InPrivateFolder || entry.CopyLimit() == vfs.Private
			whole = append(whole, rest)
		}
	}
	return whole, nil
}
