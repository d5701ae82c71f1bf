package krb

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
)

var (
	errDamaged     = errors.New("truncated or damaged")
	errUnsupported = errors.New("this type of cache is not supported")
)

// A ticket is a credential for one server.
type ticket struct {
	server     principal
	key        key
	end        time.Time
	renewUntil time.Time
	wire       messages.Ticket
}

// A cache is the content of a ticket cache at one moment.
type cache struct {
	name    string // names this cache even after its collection switches to another
	owner   principal
	tickets []*ticket
	damaged bool // some entry could not be read
}

// readCache reads the cache of the given name. One that does not exist gives [fs.ErrNotExist].
func readCache(ctx context.Context, cfg *config, name string) (*cache, error) {
	kind, residual, ok := strings.Cut(name, ":")
	if !ok || strings.Contains(kind, "/") {
		kind, residual = "FILE", name
	}
	switch kind {
	case "FILE":
		return readFileCache(residual)
	case "DIR":
		return readDirCache(residual)
	case "KEYRING":
		return readKeyringCache(residual)
	case "KCM":
		return readKCMCache(ctx, cfg.value("libdefaults", "kcm_socket"), residual)
	}
	return nil, errUnsupported
}

// readDirCache reads DIR::file, or the primary cache of DIR:directory.
func readDirCache(residual string) (*cache, error) {
	if file, ok := strings.CutPrefix(residual, ":"); ok {
		return readFileCache(file)
	}
	primary, err := readFile(filepath.Join(residual, "primary"))
	if errors.Is(err, fs.ErrNotExist) {
		primary = []byte("tkt")
	} else if err != nil {
		return nil, err
	}
	file, _, _ := strings.Cut(string(primary), "\n")
	if !strings.HasPrefix(file, "tkt") || strings.Contains(file, "/") {
		return nil, errDamaged
	}
	return readFileCache(filepath.Join(residual, file))
}

func readFileCache(path string) (*cache, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parseFileCache("FILE:"+path, data)
}

// parseFileCache reads versions 3 and 4 of the format. It keeps the entries before any damage,
// since another program may be appending to the file.
func parseFileCache(name string, data []byte) (*cache, error) {
	r := &reader{data: data}
	magic, version := r.uint(1), r.uint(1)
	if magic != 5 || version != 3 && version != 4 {
		return nil, errDamaged
	}
	if version == 4 {
		r.counted(2) // header fields
	}
	c, err := newCache(name, r)
	if err != nil {
		return nil, err
	}
	for len(r.data) > 0 {
		c.readEntry(r, version)
	}
	return c, nil
}

// newCache returns an empty cache of the principal that r holds.
func newCache(name string, r *reader) (*cache, error) {
	owner := readCachedPrincipal(r)
	if r.short || len(owner.parts) == 0 {
		return nil, errDamaged
	}
	return &cache{name: name, owner: owner}, nil
}

func readCachedPrincipal(r *reader) principal {
	p := principal{nameType: int32(r.uint(4))}
	count := r.uint(4)
	p.realm = string(r.counted(4))
	r.repeat(count, func() { p.parts = append(p.parts, string(r.counted(4))) })
	return p
}

// readEntry reads one credential, and keeps it if it is an ordinary ticket of the cache's owner.
func (c *cache) readEntry(r *reader, version uint32) {
	client := readCachedPrincipal(r)
	t := &ticket{server: readCachedPrincipal(r)}
	t.key.KeyType = int32(int16(r.uint(2)))
	if version == 3 {
		r.uint(2) // the key type again
	}
	t.key.KeyValue = r.counted(4)
	r.bytes(8) // times of the login and of the ticket's start
	t.end, t.renewUntil = r.time(), r.time()
	userToUser := r.uint(1) != 0
	r.uint(4)     // flags
	for range 2 { // addresses, then authorization data
		r.repeat(r.uint(4), func() { r.uint(2); r.counted(4) })
	}
	encoded := r.counted(4)
	r.counted(4) // second ticket

	switch {
	case r.short:
		c.damaged = true
	case t.server.realm == "X-CACHECONF:" || t.end.Unix() == 0: // a setting, or a removed entry
	case userToUser || !client.equal(c.owner):
	case t.wire.Unmarshal(encoded) != nil:
		c.damaged = true
	default:
		if t.server.realm == "" { // stored under the name asked for, before a referral
			t.server.realm = t.wire.Realm
		}
		c.tickets = append(c.tickets, t)
	}
}

// tgt returns the ticket-granting ticket of the owner's realm that lasts longest, or nil.
func (c *cache) tgt() *ticket {
	var best *ticket
	home := tgsPrincipal(c.owner.realm, c.owner.realm)
	for _, t := range c.tickets {
		if t.server.equal(home) && (best == nil || t.end.After(best.end)) {
			best = t
		}
	}
	return best
}
