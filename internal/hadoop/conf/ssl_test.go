package conf

import "testing"

func TestAContainerUsesItsNodesTrustStore(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", writeFiles(t, files{
		"core-site.xml":  site(prop("certs", "/etc/certs")),
		"ssl-client.xml": site(prop("ssl.client.truststore.location", "${certs}/t.jks"), prop("ssl.client.truststore.password", "p")),
	}))
	if path, password, err := FromMap(nil).TrustStore(); path != "/etc/certs/t.jks" || password != "p" || err != nil {
		t.Errorf("got %q, %q, %v", path, password, err)
	}
}
