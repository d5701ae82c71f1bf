//go:build !linux

package krb

func readKeyringCache(string) (*cache, error) { return nil, errUnsupported }
