package hadoop

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

const (
	aclKey = "yarn.acl.enable"
	// maxSettingsSize allows for a server that ignores the name in the query, and sends all its settings.
	maxSettingsSize = 4 << 20
)

// ACLsEnabled asks the ResourceManagers' web ports whether YARN checks who may see an application. It reports false
// only if all that can be reached say so.
func (c *Cluster) ACLsEnabled(ctx context.Context) (bool, error) {
	values, errs := make([]string, len(c.managers)), make([]error, len(c.managers))
	var asking sync.WaitGroup
	for i, manager := range c.managers {
		asking.Go(func() { values[i], errs[i] = c.askSetting(ctx, manager, aclKey) })
	}
	asking.Wait()
	if slices.ContainsFunc(values, func(value string) bool { return value != "" && !strings.EqualFold(value, "false") }) {
		return true, nil
	}
	if slices.Contains(errs, nil) {
		errs = slices.DeleteFunc(errs, isDialError) // a standby may be down
	}
	err := errors.Join(errs...)
	return err != nil, err
}

func isDialError(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial"
}

// askSetting returns a setting as a running ResourceManager has it. A standby answers too.
func (c *Cluster) askSetting(ctx context.Context, manager conf.ResourceManager, key string) (string, error) {
	address := manager.WebAddress
	if host, port, _ := net.SplitHostPort(address); net.ParseIP(host).IsUnspecified() {
		// A wildcard address would reach this machine, so use the host of the RPC address.
		host, _, _ = net.SplitHostPort(manager.Address)
		address = net.JoinHostPort(host, port)
	}
	response, err := c.get(ctx, c.cfg.WebScheme()+"://"+address+"/conf?name="+key, "")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var settings struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if response.StatusCode == http.StatusOK && xml.NewDecoder(io.LimitReader(response.Body, maxSettingsSize)).Decode(&settings) == nil {
		for _, property := range settings.Properties {
			if value := strings.TrimSpace(property.Value); property.Name == key && value != "" {
				return value, nil
			}
		}
	}
	return "", fmt.Errorf("%s does not show %s (%s)", address, key, response.Status)
}
