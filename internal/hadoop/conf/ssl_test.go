package conf

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAContainerUsesItsNodesTrustStore(t *testing.T) {
	dir := t.TempDir()
	for name, properties := range map[string]string{
		"core-site.xml":  `<property name="certs" value="/etc/certs"/>`,
		"ssl-client.xml": `<property name="ssl.client.truststore.location" value="${certs}/t.jks"/><property name="ssl.client.truststore.password" value="p"/>`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("<configuration>"+properties+"</configuration>"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HADOOP_CONF_DIR", dir)
	if path, password, err := FromMap(nil).TrustStore(); path != "/etc/certs/t.jks" || password != "p" || err != nil {
		t.Errorf("got %q, %q, %v", path, password, err)
	}
}
