package logs

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"testing"
)

// FuzzIndex gives the fuzzer the serialized index alone, which in a whole file it seldom reaches intact.
func FuzzIndex(f *testing.F) {
	for _, name := range []string{"2.10.2/IFile-gz", "3.4.2/IFile-none-rolled"} {
		s := loadSample(f, name)
		data := s.files[s.firstUpload()].Data
		end := len(data) - 32 - 4 // before the mark and the length
		seed := data[end-int(binary.BigEndian.Uint32(data[end:])) : end]
		if _, err := decodeJava(bufio.NewReader(bytes.NewReader(seed))); err != nil {
			f.Fatalf("%s: %v", name, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := decodeJava(bufio.NewReader(bytes.NewReader(data)))
		if err != nil {
			return
		}
		if x, _ := newIndex(root, int64(len(data))); len(x.entries) > len(data) {
			t.Errorf("%d entries from %d bytes", len(x.entries), len(data))
		}
	})
}
