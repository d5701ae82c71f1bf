package hdfs

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"fmt"
	"math/bits"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// fileCipher encrypts or decrypts any part of one file in an encryption zone.
type fileCipher struct {
	block cipher.Block
	iv    []byte
}

// KeyProvider returns the URI of the key server that the NameNode names, or "" if it names none.
func (f *FileSystem) KeyProvider(ctx context.Context) (string, error) {
	defaults, err := f.serverDefaults(ctx)
	return defaults.GetKeyProviderUri(), err
}

// cipherOf returns nil for a file outside any zone.
func (f *FileSystem) cipherOf(ctx context.Context, file *hadooppb.FileEncryptionInfo) (*fileCipher, error) {
	if file == nil {
		return nil, nil
	}
	if file.GetSuite() != hadooppb.CipherSuite_AES_CTR_NOPADDING || len(file.GetIv()) != aes.BlockSize {
		return nil, errCipher
	}
	provider, err := f.KeyProvider(ctx)
	if err != nil {
		return nil, err
	}
	key, err := f.opts.UnwrapKey(ctx, provider, file)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("its key cannot be used: %w", err)
	}
	return &fileCipher{block, file.GetIv()}, nil
}

// apply turns src, which lies at offset in the file, into dst. They may be the same.
func (c *fileCipher) apply(dst, src []byte, offset int64) {
	low, carry := bits.Add64(binary.BigEndian.Uint64(c.iv[8:]), uint64(offset/aes.BlockSize), 0)
	counter := binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(c.iv)+carry)
	stream := cipher.NewCTR(c.block, binary.BigEndian.AppendUint64(counter, low))
	skipped := make([]byte, offset%aes.BlockSize)
	stream.XORKeyStream(skipped, skipped)
	stream.XORKeyStream(dst, src)
}
