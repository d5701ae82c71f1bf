package hadoop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
)

const (
	useIPKey = "hadoop.security.token.service.use_ip"
	// askTimeout leaves room for a NameNode's first answer on its web port, which takes several seconds.
	askTimeout   = 20 * time.Second
	maxTokenJSON = 64 << 10
)

// learnInsideHosts finds out what the nodes call each NameNode. They look for its token under its IP address, which a
// proxy never tells us, and which this machine's DNS may lack or have otherwise. A nameservice needs no address.
func (c *Cluster) learnInsideHosts(ctx context.Context, authorities []string) error {
	if c.opts.Proxy.Direct() || !c.cfg.Bool(useIPKey) {
		return nil
	}
	for _, authority := range authorities {
		addresses, err := c.cfg.NameNodes(authority)
		if err != nil {
			return err
		}
		host, _, _ := net.SplitHostPort(addresses[0])
		_, known := c.insideHosts.Load(host)
		if known || net.ParseIP(host) != nil || c.cfg.IsNameservice(authority) || c.fileSystemToken(ctx, authority, addresses) != nil {
			continue
		}
		inside, err := c.askInsideHost(ctx, authority, host)
		if err == nil {
			c.insideHosts.Store(host, inside)
		} else if _, lookupErr := token.Service(ctx, addresses[0], true); lookupErr != nil {
			return fmt.Errorf("the nodes look for the token of hdfs://%s under the IP address of %s, which this machine does not know; "+
				"add the address that it has inside the cluster to /etc/hosts. Asking the NameNode failed: %w", authority, host, err)
		}
	}
	return nil
}

// insideAddress returns host:port as the nodes write it, if that has been learnt.
func (c *Cluster) insideAddress(address string) (string, bool) {
	host, port, _ := net.SplitHostPort(address)
	inside, known := c.insideHosts.Load(host)
	if !known {
		return address, false
	}
	return inside.(string) + ":" + port, true
}

// askInsideHost reads the name of a token from WebHDFS, the one place where the NameNode itself names one. That token
// may have travelled in the clear, so it is cancelled at once.
func (c *Cluster) askInsideHost(ctx context.Context, authority, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	fs, err := c.FileSystem(authority)
	if err != nil {
		return "", err
	}
	began := time.Now()
	scheme, address := c.nameNodeWeb(host)
	text, err := c.webToken(ctx, scheme+"://"+address+"/webhdfs/v1/?op=GETDELEGATIONTOKEN")
	if err != nil {
		attempts := []ipc.Attempt{{Address: address, Err: err}}
		return "", &ipc.UnreachableError{Service: "NameNode's WebHDFS", Attempts: attempts, Waited: time.Since(began)}
	}
	t, ok := token.FromURLString(text)
	if !ok {
		return "", fmt.Errorf("WebHDFS at %s gave no token", address)
	}
	if err := fs.CancelDelegationToken(ctx, t); err != nil {
		return "", err
	}
	end := strings.LastIndex(t.GetService(), ":") // Java puts no brackets around IPv6
	if end <= 0 || net.ParseIP(t.GetService()[:end]).IsUnspecified() {
		return "", fmt.Errorf("WebHDFS at %s does not tell its address", address)
	}
	return t.GetService()[:end], nil
}

// nameNodeWeb takes only the port from the settings, whose host is often the wildcard.
func (c *Cluster) nameNodeWeb(host string) (scheme, address string) {
	scheme, usualPort := "http", "9870"
	if strings.EqualFold(c.cfg.Get("dfs.http.policy"), "HTTPS_ONLY") {
		scheme, usualPort = "https", "9871"
	}
	_, port, _ := net.SplitHostPort(c.cfg.Get("dfs.namenode." + scheme + "-address"))
	return scheme, net.JoinHostPort(host, cmp.Or(port, usualPort))
}

func (c *Cluster) webToken(ctx context.Context, url string) (string, error) {
	response, err := c.get(ctx, url, "")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New("HTTP " + response.Status)
	}
	var reply struct{ Token struct{ URLString string } }
	err = json.NewDecoder(io.LimitReader(response.Body, maxTokenJSON)).Decode(&reply)
	return reply.Token.URLString, err
}
