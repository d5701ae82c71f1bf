package frontend

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
)

func FuzzServiceAndPort(f *testing.F) {
	for _, seed := range []string{"api:http", "worker_0:8080", "api", ":80", "a:0", "a:65535", "a:65536", "a:-1", "a:99999999999999999999"} {
		f.Add(seed)
	}
	portName := regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	f.Fuzz(func(t *testing.T, text string) {
		target, port, _ := strings.Cut(text, ":")
		isName, err := checkTarget(target, port)
		number, isNumber := new(big.Int).SetString(port, 10)
		switch {
		case target == "", port == "", isNumber && (number.Sign() < 1 || number.BitLen() > 16):
			if err == nil {
				t.Error("it was accepted")
			}
		case isNumber, portName.MatchString(port):
			if err != nil || isName == isNumber {
				t.Errorf("got %v, %v", isName, err)
			}
		}
	})
}
