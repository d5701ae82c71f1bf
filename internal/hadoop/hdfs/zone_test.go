package hdfs

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"testing"
)

func TestAnyPartDecryptsAloneEvenWhereTheCounterCarries(t *testing.T) {
	block, err := aes.NewCipher(make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	iv := append(make([]byte, 8), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfe)
	plain := bytes.Repeat([]byte("0123456789"), 10)
	sealed := make([]byte, len(plain))
	cipher.NewCTR(block, iv).XORKeyStream(sealed, plain)
	for offset := range plain {
		part := bytes.Clone(sealed[offset:])
		(&fileCipher{block, iv}).apply(part, part, int64(offset))
		if !bytes.Equal(part, plain[offset:]) {
			t.Errorf("from %d: got %q", offset, part)
		}
	}
}
