package am

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	fetchWithin = time.Minute
	// retryShare of a token's life passes between tries after a failure, which leaves many before it ends.
	retryShare = 50
)

// renewer is a back end that also replaces the application's tokens at half their life. Nobody renews the new
// ones, since YARN knows only of those that were submitted.
type renewer struct {
	backend
	renewal  *pb.Renewal
	settings *conf.Config
	share    func(fresh *token.Credentials)
	log      *slog.Logger
}

func (r *renewer) Run(ctx context.Context) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() { r.renew(ctx) })
	return r.backend.Run(ctx)
}

// renew fetches at once: a keytab that does not work on the nodes should show now, not in a week.
func (r *renewer) renew(ctx context.Context) {
	for {
		life := time.Duration(r.renewal.GetLastsMs()) * time.Millisecond
		pause := life / retryShare
		fresh, err := r.fetch(ctx)
		if !fresh.Empty() {
			r.share(fresh)
		}
		if err != nil {
			r.log.Warn("cannot fetch new tokens", "error", err)
		} else {
			r.log.Info("new tokens have been handed out")
			pause = min(life, time.Until(fresh.MaxDate())) / 2
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, time.Second)):
		}
	}
}

// fetch returns the other tokens, along with the error, if only a key server fails.
func (r *renewer) fetch(ctx context.Context) (*token.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchWithin)
	defer cancel()
	// In the container's own folder, and only for as long as the login takes.
	keytab, err := os.CreateTemp(".", ".yarnctl-keytab")
	if err != nil {
		return nil, err
	}
	defer os.Remove(keytab.Name())
	_, err = keytab.Write(r.renewal.GetKeytab())
	if err = errors.Join(err, keytab.Close()); err != nil {
		return nil, err
	}
	cluster, err := hadoop.Open(r.settings, hadoop.Options{
		Keytab: keytab.Name(), Principal: r.renewal.GetPrincipal(), ProxyUser: r.renewal.GetProxyUser(), Patience: fetchWithin,
	})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	fresh, err := cluster.DelegationTokens(ctx, r.renewal.GetUris()...)
	if err != nil {
		return nil, err
	}
	keys, err := cluster.KeyServerTokens(ctx, r.renewal.GetUris()...)
	fresh.Merge(keys)
	return fresh, err
}
