package hadoop

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"
)

const (
	// pageConnectTimeout is short because a firewall may drop packets to a web port, and callers can do without it.
	pageConnectTimeout = 2 * time.Second
	// pageTimeout allows for a ResourceManager's first answer, which takes seconds.
	pageTimeout = 15 * time.Second
	// nodeTimeout is shorter, since a check before a submission can do without a node.
	nodeTimeout = 5 * time.Second
	// maxPageBytes is room for thousands of queues.
	maxPageBytes = 64 << 20
)

// ReadManagerPage decodes the XML at a path of the ResourceManager's web port. It asks all ResourceManagers at once,
// and takes the first answer.
func (c *Cluster) ReadManagerPage(ctx context.Context, path string, into any) error {
	managers, err := c.cfg.ResourceManagers()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	type answer struct {
		page []byte
		err  error
	}
	answers := make(chan answer, len(managers))
	for _, m := range managers {
		go func() {
			page, err := c.fetchPage(ctx, c.cfg.WebScheme()+"://"+m.WebAddress+path)
			answers <- answer{page, err}
		}()
	}
	for range managers {
		a := <-answers
		if a.err == nil {
			return xml.Unmarshal(a.page, into)
		}
		err = errors.Join(err, a.err)
	}
	return err
}

// NodeCPU asks a NodeManager's web port for its CPU, as uname -m spells it. It returns "" if that does not tell.
func (c *Cluster) NodeCPU(ctx context.Context, webAddress string) string {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	page, err := c.fetchPage(ctx, c.cfg.WebScheme()+"://"+webAddress+"/jmx?get=java.lang:type=OperatingSystem::Arch")
	var reply struct{ Beans []struct{ Arch string } }
	if err != nil || json.Unmarshal(page, &reply) != nil || len(reply.Beans) == 0 {
		return ""
	}
	return strings.Replace(reply.Beans[0].Arch, "amd64", "x86_64", 1)
}

func (c *Cluster) fetchPage(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unconnected := time.AfterFunc(pageConnectTimeout, cancel)
	defer unconnected.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { unconnected.Stop() }})
	response, err := c.get(ctx, address, "application/xml")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", address, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
}
