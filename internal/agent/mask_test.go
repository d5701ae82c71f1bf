package agent

import (
	"slices"
	"strings"
	"testing"
)

func maskInPieces(m *masker, text string, size int) string {
	var out []byte
	for piece := range slices.Chunk([]byte(text), size) {
		out = append(out, m.next(piece)...)
	}
	return string(append(out, m.flush()...))
}

func TestSecretsAreMaskedHoweverTheStreamIsCut(t *testing.T) {
	secrets := []string{"hunter22", "hunter22-and-more", "1", "first line\nsecond line\n"}
	const text = "1 hunter22, hunter22-and-more; second line hunter2"
	for size := 1; size <= len(text); size++ {
		if got := maskInPieces(newMasker(secrets), text, size); got != "1 ***, ***; *** hunter2" {
			t.Errorf("in pieces of %d: %q", size, got)
		}
	}
}

func TestOtherTextIsNotHeldBack(t *testing.T) {
	if got := string(newMasker([]string{"hunter22"}).next([]byte("Password: "))); got != "Password: " {
		t.Errorf("got %q", got)
	}
}

func FuzzMasker(f *testing.F) {
	f.Add("abab", "babababc", "xababababcabab", uint8(2))
	f.Fuzz(func(t *testing.T, a, b, text string, size uint8) {
		got := maskInPieces(newMasker([]string{a, b}), text, int(size)+1)
		if whole := newMasker([]string{a, b}).hide(text); got != whole && !strings.Contains(a+b, "*") {
			t.Errorf("in pieces %q, and whole %q", got, whole)
		}
	})
}
