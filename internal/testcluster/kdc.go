package testcluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
)

const krb5Conf = `[libdefaults]
 default_realm = %[1]s
 dns_lookup_kdc = false
 dns_lookup_realm = false
 rdns = false
 udp_preference_limit = 1
 ticket_lifetime = 24h
 renew_lifetime = 7d
 forwardable = true
[realms]
 %[1]s = {
  kdc = %[2]s
 }
[domain_realm]
 localhost = %[1]s
`

const kdcConf = `[kdcdefaults]
 kdc_listen = %[2]s
 kdc_tcp_listen = %[2]s
[realms]
 %[1]s = {
  database_name = %[3]s/principal
  key_stash_file = %[3]s/stash
  max_renewable_life = 7d
 }
[logging]
 kdc = STDERR
`

// startKDC creates the realm, starts its KDC and gets every user a ticket.
func (c *Cluster) startKDC(ctx context.Context) error {
	address := fmt.Sprint("127.0.0.1:", c.port("kdc", 0))
	err := writeFiles(c.dir, map[string]string{
		"krb5.conf": fmt.Sprintf(krb5Conf, Realm, address),
		"kdc.conf":  fmt.Sprintf(kdcConf, Realm, address, c.dir),
	})
	if err != nil {
		return err
	}
	if _, err := output(c.kerberosTool(ctx, "kdb5_util", "create", "-s", "-P", rand.Text())); err != nil {
		return fmt.Errorf("create a realm with MIT Kerberos, which `make tools` installs: %w", err)
	}
	keytabs := map[string]string{"hdfs/localhost": c.Keytab(Admin), "yarn/localhost": c.Keytab(Admin)}
	for _, node := range c.Nodes() {
		keytabs["HTTP/"+node.Host] = c.Keytab(Admin)
	}
	for _, user := range users {
		keytabs[user] = c.Keytab(user)
	}
	var requests strings.Builder
	for principal, keytab := range keytabs {
		fmt.Fprintf(&requests, "addprinc -randkey %s\nktadd -k \"%s\" %[1]s\n", principal, keytab)
	}
	kadmin := c.kerberosTool(ctx, "kadmin.local")
	kadmin.Stdin = strings.NewReader(requests.String())
	if _, err := output(kadmin); err != nil {
		return err
	}
	if err := c.start(ctx, "kdc"); err != nil {
		return err
	}
	for _, user := range append([]string{Admin}, users...) {
		kinit := c.kerberosTool(ctx, "kinit", "-kt", c.Keytab(user), c.Principal(user))
		kinit.Env = append(kinit.Env, c.Env(user)...)
		if _, err := output(kinit); err != nil {
			return err
		}
	}
	return nil
}

// kerberosTool runs one of MIT's programs through env, which finds it on the daemons' PATH.
func (c *Cluster) kerberosTool(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", argv...)
	cmd.Env = c.daemonEnv("client")
	return cmd
}
