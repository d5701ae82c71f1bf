package trust

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func selfSigned(commonName string, names ...string) *x509.Certificate {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "123456"))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: names, NotAfter: time.Now().Add(time.Hour)}
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
}

const password = "changeit"

// stores returns a certificate in each format.
func stores(certificate *x509.Certificate) map[string][]byte {
	var jks bytes.Buffer
	store := keystore.New()
	must(0, store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{
		CreationTime: time.Now(), Certificate: keystore.Certificate{Type: "X.509", Content: certificate.Raw},
	}))
	must(0, store.Store(&jks, []byte(password)))
	return map[string][]byte{
		"jks":    jks.Bytes(),
		"pkcs12": must(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{certificate}, password)),
		"pem":    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}),
	}
}

func TestVerify(t *testing.T) {
	named, common := selfSigned("common.test", "node.test"), selfSigned("*.cluster.test")
	for _, test := range []struct {
		name                   string
		trusted, shown         *x509.Certificate
		format, password, host string
		want                   string
	}{
		{"JKS", named, named, "jks", password, "node.test", ""},
		{"JKS without its password", named, named, "jks", "", "node.test", ""},
		{"JKS with a wrong password", named, named, "jks", "guess", "node.test", "password is wrong"},
		{"PKCS12", named, named, "pkcs12", password, "node.test", ""},
		{"PKCS12 with a wrong password", named, named, "pkcs12", "guess", "node.test", "cannot be read"},
		{"a stranger", named, selfSigned("common.test", "node.test"), "pem", "", "node.test", "is not trusted"},
		{"another host", named, named, "pem", "", "other.test", "is not for other.test"},
		{"a common name beside other names", named, named, "pem", "", "common.test", "is not for"},
		{"a common name alone", common, common, "pem", "", "node.cluster.test", ""},
		{"another host's common name", common, common, "pem", "", "node.test", "is not for"},
	} {
		t.Run(test.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "store")
			must(0, os.WriteFile(path, stores(test.trusted)[test.format], 0o600))
			v := NewVerifier(func() (Store, error) { return Store{path, test.password}, nil })
			err := v.verify(test.host, []*x509.Certificate{test.shown})
			if (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, data := range stores(selfSigned("seed")) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if certificates, err := parse(data, ""); err != nil && len(certificates) > 0 {
			t.Errorf("got certificates with %v", err)
		}
	})
}
