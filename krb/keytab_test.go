package krb

import (
	"bytes"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// keytabRecord encodes a key whose bytes are all the low byte of its version.
func keytabRecord(name string, version int, keyType byte, keySize int) []byte {
	p := must(parsePrincipal(name))
	record := []byte{0, byte(len(p.parts))}
	for _, field := range append([]string{p.realm}, p.parts...) {
		record = append(append(record, 0, byte(len(field))), field...)
	}
	return counted(slices.Concat(record, be32(1), be32(0), []byte{byte(version), 0, keyType, 0, byte(keySize)},
		bytes.Repeat([]byte{byte(version)}, keySize), be32(version)))
}

func oddKeytab() []byte {
	hole := append(be32(-3), 0, 0, 0)
	return slices.Concat([]byte{5, 2}, keytabRecord("alice@B", 1, 18, 32), hole,
		keytabRecord("alice@A", 255, 18, 32), keytabRecord("alice@A", 257, 17, 16), keytabRecord("alice@A", 257, 20, 32),
		keytabRecord("alice@A", 257, 1, 8), keytabRecord("alice@A", 3, 18, 32), keytabRecord("old@A", 1, 1, 8))
}

func TestKeytabChoices(t *testing.T) {
	entries, ok := parseKeytab(oddKeytab())
	if !ok {
		t.Fatal("refused the keytab")
	}
	for wanted, want := range map[string]string{"": "alice@B", "alice": "alice@A", "alice@B": "alice@B"} {
		if got := must(chooseOwner(entries, "k", wanted, "A")).String(); got != want {
			t.Errorf("%q chose %s, want %s", wanted, got, want)
		}
	}
	want := []key{{20, bytes.Repeat([]byte{1}, 32)}, {17, bytes.Repeat([]byte{1}, 16)}}
	if got := newestKeys(entries, must(parsePrincipal("alice@A")), []int32{18, 20}); !cmp.Equal(got, want) {
		t.Errorf("got keys %v, want those of version 257: %v", got, want)
	}
}

func TestUnusableKeytabs(t *testing.T) {
	path := useConfig(t, "") + ".keytab"
	wantError(t, loginError(t, Options{Keytab: path}), "cannot read the keytab", "no such file")
	whole := string(oddKeytab())
	for _, content := range []string{"", "\x05\x02", "text", whole[:len(whole)-9], whole + "\x80\x00\x00\x00"} {
		writeFile(t, path, content)
		wantError(t, loginError(t, Options{Keytab: path}), "is not a keytab, or is empty or truncated")
	}
	writeFile(t, path, whole)
	wantError(t, loginError(t, Options{Keytab: path, Principal: "bob"}), "no key for bob, only for alice@A, alice@B, old@A")
	wantError(t, loginError(t, Options{Keytab: path, Principal: "old"}), "no key of a supported type", "AES")
}

func FuzzKeytab(f *testing.F) {
	f.Add(oddKeytab())
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, ok := parseKeytab(data)
		if !ok {
			return
		}
		for _, k := range newestKeys(entries, entries[0].owner, nil) {
			if _, err := k.encrypt([]byte("x"), 1); err != nil {
				t.Errorf("chose an unusable key: %v", err)
			}
		}
	})
}
