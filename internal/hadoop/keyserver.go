package hadoop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/hadoop/kms"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const keyProviderKey = "hadoop.security.key.provider.path"

// keyServer returns a client that uses our token for the provider if we hold one, and else our login.
func (c *Cluster) keyServer(ctx context.Context, uri string) (kms.Client, error) {
	provider, err := kms.ParseProvider(uri)
	if err != nil {
		return kms.Client{}, err
	}
	credentials := c.credentials.Load()
	t := credentials.Find(token.KindKMS, uri)
	if t == nil {
		t = credentials.FindByAddress(ctx, token.KindKMS, provider.Addresses...)
	}
	if t != nil {
		return kms.Client{Provider: provider, Transport: c.web, Token: t}, nil
	}
	return kms.Client{Provider: provider, Transport: &webLogin{cluster: c}}, nil
}

// unwrapKey asks the provider that the NameNode names, or else that of our configuration.
func (c *Cluster) unwrapKey(ctx context.Context, named string, file *hadooppb.FileEncryptionInfo) ([]byte, error) {
	uri := cmp.Or(named, c.cfg.Get(keyProviderKey))
	if uri == "" {
		return nil, fmt.Errorf("it is in an encryption zone, and no key server is known; copy %s from the cluster's core-site.xml", keyProviderKey)
	}
	server, err := c.keyServer(ctx, uri)
	if err != nil {
		return nil, err
	}
	return server.UnwrapKey(ctx, file)
}

// KeyServerTokens returns what DelegationTokens leaves out: a token for the key server of each HDFS, unless the
// Cluster holds one. Only encryption zones need them, so with an error it still returns those that it got.
func (c *Cluster) KeyServerTokens(ctx context.Context, uris ...string) (*token.Credentials, error) {
	credentials := &token.Credentials{}
	if c.kerberos == nil {
		return credentials, nil
	}
	providers, err := c.keyProviders(ctx, uris)
	for _, uri := range providers {
		err = errors.Join(err, c.fetchKeyServerToken(ctx, uri, credentials))
	}
	return credentials, err
}

func (c *Cluster) keyProviders(ctx context.Context, uris []string) ([]string, error) {
	authorities, err := c.hdfsAuthorities(slices.Concat(uris, c.logDirectories()))
	if err != nil {
		return nil, err
	}
	var providers []string
	for _, authority := range authorities {
		fs, err := c.FileSystem(authority)
		if err != nil {
			return providers, err
		}
		named, err := fs.KeyProvider(ctx)
		if err != nil {
			return providers, err
		}
		if uri := cmp.Or(named, c.cfg.Get(keyProviderKey)); strings.HasPrefix(uri, "kms://") && !slices.Contains(providers, uri) {
			providers = append(providers, uri)
		}
	}
	return providers, nil
}

func (c *Cluster) fetchKeyServerToken(ctx context.Context, uri string, into *token.Credentials) error {
	server, err := c.keyServer(ctx, uri)
	if err != nil || server.Token != nil {
		return err
	}
	renewer, err := c.renewer()
	if err != nil {
		return err
	}
	t, err := server.DelegationToken(ctx, renewer)
	if err != nil {
		return err
	}
	// Hadoop 3 finds the token by its service, the provider's URI. Hadoop 2 looks under a server's address.
	into.AddAs(c.tokenService(ctx, server.Addresses[0]), t)
	return nil
}
