package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/plan"
	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// timeoutMargin is ample for an application to stop at its timeout, and for nodes to aggregate its logs.
const timeoutMargin = 2 * time.Hour

// tokenURIs lists the places that containers need delegation tokens for.
func tokenURIs(r Request, root staging.Root, stored storage) []string {
	uris := slices.Concat([]string{root.Location.String()}, r.Spec.FileSystems, stored.outputURIs, stored.files.DirectURIs(), urisOf(stored.reused))
	// Scripts expect to reach the default HDFS even if they are staged on another.
	if defaultFS := r.Cluster.Config().DefaultFS(); strings.HasPrefix(defaultFS, "hdfs://") && !hasBorrowedTokens(r.Cluster) {
		uris = append(uris, defaultFS)
	}
	return uris
}

// hasBorrowedTokens reports whether we log in with tokens that were given to us, as in a container. Such a login can
// fetch no more tokens, and those that it has are still needed by their owner.
func hasBorrowedTokens(cluster *hadoop.Cluster) bool { return len(cluster.Credentials().Tokens()) > 0 }

// prepareRenewal returns what a master needs to fetch new tokens. It returns nil if that is not wanted, or if the
// keytab cannot be read, which the plan then refuses.
func prepareRenewal(ctx context.Context, r Request, uris []string) (*pb.Renewal, error) {
	settings := r.Cluster.Config()
	if !r.RenewTokens || !settings.Kerberos() {
		return nil, nil
	}
	keytab, err := os.ReadFile(strings.TrimPrefix(r.Keytab, "FILE:"))
	if err != nil {
		return nil, nil
	}
	principal, err := r.Cluster.Principal(ctx)
	if err != nil {
		return nil, err
	}
	renewal := &pb.Renewal{Keytab: keytab, Principal: principal, Uris: uris, LastsMs: plan.RenewInterval(settings).Milliseconds()}
	if r.Impersonated || os.Getenv("HADOOP_PROXY_USER") != "" {
		renewal.ProxyUser = r.User
	}
	return renewal, nil
}

// fetchTokens gets the tokens that containers log in with. [Check] does not, since issuing one changes the cluster.
func (c *Checked) fetchTokens(ctx context.Context) (*token.Credentials, error) {
	tokens, err := c.cluster.DelegationTokens(ctx, c.tokenURIs...)
	if err != nil {
		return nil, err
	}
	// A failure here is only a warning: many sites name a key server that few of their users need.
	keys, err := c.cluster.KeyServerTokens(ctx, c.tokenURIs...)
	if err != nil && ctx.Err() == nil {
		c.shipping.Reporter.Notify("warning: its containers cannot use encryption zones: %v", err)
	}
	tokens.Merge(keys)
	return tokens, nil
}

// unrenewableError is YARN's refusal of an application for a token that it cannot renew.
type unrenewableError struct {
	token       *hadooppb.Token
	diagnostics string
}

func (e *unrenewableError) Error() string { return e.diagnostics }

// unrenewableIn returns the token that YARN's diagnostics say it could not renew, or nil.
func unrenewableIn(diagnostics string, tokens *token.Credentials) *hadooppb.Token {
	for _, t := range tokens.Tokens() {
		described, _ := token.Describe(t)
		if described.Renewer != "" && strings.Contains(diagnostics, fmt.Sprintf("Failed to renew token: Kind: %s, Service: %s,", t.GetKind(), t.GetService())) {
			return t
		}
	}
	return nil
}

// doWithoutRenewal prepares another try, under a new id, with a token that YARN will not try to renew. Only a
// submission shows which issuers the ResourceManager knows and is trusted by.
func (c *Checked) doWithoutRenewal(ctx context.Context, tokens *token.Credentials, refused *hadooppb.Token) error {
	if hasBorrowedTokens(c.cluster) {
		return errors.New("a borrowed token cannot be replaced")
	}
	receipt, err := c.cluster.DropRenewer(ctx, tokens, refused, c.tokenURIs...)
	if err != nil {
		return err
	}
	fresh, err := c.cluster.ResourceManager().NewApplication(ctx)
	if err != nil {
		return err
	}
	c.shipping.Reporter.Notify("YARN cannot renew the token for %s and has refused %s, so it is submitted again with one that needs no renewal",
		receipt.GetService(), yarn.FormatApplicationID(c.id))
	c.id = fresh.GetApplicationId()
	return nil
}

// tokenEnds says when the submitted tokens stop working, in Unix milliseconds. 0 is not before the application ends.
type tokenEnds struct {
	// access is for the containers themselves, and aggregation for the nodes' upload of their logs.
	access, aggregation int64
}

// endsOf also warns of a token that nobody will renew.
func (c *Checked) endsOf(ctx context.Context, tokens *token.Credentials) tokenEnds {
	var ends tokenEnds
	first := tokens.MaxDate()
	if first.IsZero() {
		return ends
	}
	timeout := time.Duration(c.Plan.Spec.Timeout)
	mayOutlive := func(end time.Time) bool {
		return !end.IsZero() && (timeout == 0 || timeout+timeoutMargin > time.Until(end))
	}
	unrenewed := c.cluster.UnrenewedEnd(ctx, tokens, plan.RenewInterval(c.cluster.Config()), c.tokenURIs...)
	if end := c.cluster.AggregationEnd(ctx, tokens, unrenewed); mayOutlive(end) {
		ends.aggregation = end.UnixMilli()
	}
	if c.renewal != nil {
		return ends
	}
	if mayOutlive(unrenewed) && unrenewed.Before(first) {
		first = unrenewed
		c.shipping.Reporter.Notify("warning: a token that YARN does not renew ends at %s; for a longer run, use --keytab with --renew-tokens", first.Format(time.DateTime))
	}
	ends.access = first.UnixMilli()
	return ends
}
