package hadoop

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/socks"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/trust"
)

func newWebTransport(cfg *conf.Config, proxy socks.Proxy) *http.Transport {
	verifier := trust.NewVerifier(func() (trust.Store, error) {
		path, password, err := cfg.TrustStore()
		return trust.Store{Path: path, Password: password}, err
	})
	dialTLS := func(ctx context.Context, _, address string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(address)
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		conn, err := proxy.DialTLS(ctx, address, verifier.Config(host))
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
	// Like Java, it ignores http_proxy, which on a cluster is the way out to the internet.
	return &http.Transport{
		DialContext:           proxy.Within(5 * time.Second),
		DialTLSContext:        dialTLS,
		ResponseHeaderTimeout: time.Minute,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   8,
	}
}

// HTTPClient returns a client for the web ports of Hadoop's daemons. It answers
// a demand for SPNEGO if we have a Kerberos ticket, and without Kerberos it gives
// our user name. Reading a body is bounded only by the request's context.
func (c *Cluster) HTTPClient() *http.Client { return &http.Client{Transport: &webLogin{cluster: c}} }

// get asks a web port once, with our identity. It follows no redirect, which leads to a login page or away from a
// standby. accept may be empty.
func (c *Cluster) get(ctx context.Context, address, accept string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	if accept != "" {
		request.Header.Set("Accept", accept)
	}
	return c.HTTPClient().Transport.RoundTrip(request)
}

// webLogin adds our identity to requests.
type webLogin struct{ cluster *Cluster }

func (w *webLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	c := w.cluster
	if c.kerberos == nil {
		return c.web.RoundTrip(withParameter(request, "user.name", cmp.Or(c.opts.ProxyUser, c.opts.User)))
	}
	if c.opts.ProxyUser != "" {
		request = withParameter(request, "doAs", c.opts.ProxyUser)
	}
	client, loginErr := c.kerberos.get(request.Context())
	if loginErr == nil {
		c.spnegoOnce.Do(func() { c.spnego = client.Transport(c.web) })
		return c.spnego.RoundTrip(request)
	}
	// Whether a web port demands Kerberos is the site's choice, so try without.
	response, err := c.web.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%s demands Kerberos: %w", request.URL.Host, loginErr)
	}
	return response, err
}

func withParameter(request *http.Request, name, value string) *http.Request {
	if request.URL.Query().Has(name) {
		return request
	}
	request = request.Clone(request.Context())
	if request.URL.RawQuery != "" {
		request.URL.RawQuery += "&"
	}
	request.URL.RawQuery += name + "=" + url.QueryEscape(value)
	return request
}
