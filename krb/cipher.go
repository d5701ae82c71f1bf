package krb

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"
)

type enctype struct {
	id      int32
	keySize int
	names   string // as krb5.conf may spell it: its own name first, its family last
}

// enctypes are those we can use, in order of preference.
var enctypes = [...]enctype{
	{etypeID.AES256_CTS_HMAC_SHA1_96, 32, "aes256-cts-hmac-sha1-96 aes256-cts aes256-sha1 aes"},
	{etypeID.AES128_CTS_HMAC_SHA1_96, 16, "aes128-cts-hmac-sha1-96 aes128-cts aes128-sha1 aes"},
	{etypeID.AES256_CTS_HMAC_SHA384_192, 32, "aes256-cts-hmac-sha384-192 aes256-sha2 aes"},
	{etypeID.AES128_CTS_HMAC_SHA256_128, 16, "aes128-cts-hmac-sha256-128 aes128-sha2 aes"},
	{etypeID.DES3_CBC_SHA1_KD, 24, "des3-cbc-sha1 des3-hmac-sha1 des3-cbc-sha1-kd des3"},
	{etypeID.RC4_HMAC, 16, "arcfour-hmac rc4-hmac arcfour-hmac-md5 rc4"},
}

func enctypeName(id int32) string {
	for _, e := range enctypes {
		if e.id == id {
			return strings.Fields(e.names)[0]
		}
	}
	return fmt.Sprint("encryption type ", id)
}

func isAES(id int32) bool {
	return id >= etypeID.AES128_CTS_HMAC_SHA1_96 && id <= etypeID.AES256_CTS_HMAC_SHA384_192
}

// parseEnctypes reads a list such as "DEFAULT -rc4, aes256-sha2", passing over what we cannot use.
func parseEnctypes(list string) []int32 {
	var ids []int32
	for _, word := range words(strings.ToLower(list)) {
		name := strings.TrimLeft(word, "+-")
		for _, e := range enctypes {
			switch {
			case name != "default" && !slices.Contains(strings.Fields(e.names), name):
			case word[0] == '-':
				ids = slices.DeleteFunc(ids, func(id int32) bool { return id == e.id })
			case !slices.Contains(ids, e.id):
				ids = append(ids, e.id)
			}
		}
	}
	return ids
}

// enctypes returns the types to ask a KDC for under the given setting. AES comes first, and is
// added if krb5.conf leaves it out, since a [Context] works with nothing else.
func (c *config) enctypes(setting string) []int32 {
	listed := parseEnctypes(cmp.Or(c.value("libdefaults", setting), c.value("libdefaults", "permitted_enctypes"), "default"))
	aes := slices.DeleteFunc(slices.Clone(listed), func(id int32) bool { return !isAES(id) })
	if len(aes) == 0 {
		aes = parseEnctypes("aes")
	}
	return append(aes, slices.DeleteFunc(listed, isAES)...)
}

// A key is checked before it reaches gokrb5's ciphers, which trust the lengths they are given.
type key types.EncryptionKey

func (k key) cipher() (etype.EType, error) {
	if !slices.ContainsFunc(enctypes[:], func(e enctype) bool { return e.id == k.KeyType && e.keySize == len(k.KeyValue) }) {
		return nil, fmt.Errorf("a %d-byte key of %s is not supported", len(k.KeyValue), enctypeName(k.KeyType))
	}
	return crypto.GetEtype(k.KeyType)
}

func (k key) encrypt(plain []byte, usage uint32) (types.EncryptedData, error) {
	cipher, err := k.cipher()
	if err != nil {
		return types.EncryptedData{}, err
	}
	_, sealed, err := cipher.EncryptMessage(k.KeyValue, plain, usage)
	return types.EncryptedData{EType: k.KeyType, Cipher: sealed}, err
}

func (k key) decrypt(sealed []byte, usage uint32) ([]byte, error) {
	cipher, err := k.cipher()
	if err != nil {
		return nil, err
	}
	if len(sealed) <= cipher.GetConfounderByteSize()+cipher.GetHMACBitLength()/8 {
		return nil, errors.New("the ciphertext is too short")
	}
	return cipher.DecryptMessage(k.KeyValue, sealed, usage)
}

func (k key) checksum(data []byte, usage uint32) (types.Checksum, error) {
	cipher, err := k.cipher()
	if err != nil {
		return types.Checksum{}, err
	}
	sum, err := cipher.GetChecksumHash(k.KeyValue, data, usage)
	return types.Checksum{CksumType: cipher.GetHashID(), Checksum: sum}, err
}
