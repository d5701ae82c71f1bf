package conf

import (
	"os/user"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// settings builds a configuration from key=value words.
func settings(text string) *Config {
	m := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		m[key] = value
	}
	return FromMap(m)
}

func TestTypedValues(t *testing.T) {
	const vmem, attempts = "yarn.nodemanager.vmem-check-enabled", "yarn.resourcemanager.am.max-attempts"
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct{ got, want any }{
		"bool in any case":     {settings(vmem + "=FALSE").Bool(vmem), false},
		"bad bool is default":  {settings(vmem + "=no").Bool(vmem), true},
		"unknown bool":         {settings("").Bool("k"), false},
		"hex":                  {settings("k=-0x10").Int("k"), int64(-16)},
		"no octal":             {settings("k=022").Int("k"), int64(22)},
		"bad int is default":   {settings(attempts + "=many").Int(attempts), int64(2)},
		"no units":             {settings("k=5m").Int("k"), int64(0)},
		"list":                 {FromMap(map[string]string{"k": " a b,\n c\n d,, "}).List("k"), []string{"a b", "c", "d"}},
		"user.name":            {settings("").Get("hadoop.tmp.dir"), "/tmp/hadoop-" + me.Username},
		"circular references":  {settings("a=${b} b=${a}").Get("a"), "${b}"},
		"new name beats old":   {settings("fs.default.name=hdfs://old fs.defaultFS=hdfs://new").DefaultFS(), "hdfs://new"},
		"Hadoop 1 file system": {settings("fs.default.name=nn:9000").DefaultFS(), "hdfs://nn:9000"},
		"Kerberos in any case": {settings("hadoop.security.authentication=KERBEROS").Kerberos(), true},
		"simple by default":    {settings("").Kerberos(), false},
		"protections":          {settings("hadoop.rpc.protection=Privacy,integrity").Protections(), []string{"privacy", "integrity"}},
		"default protection":   {settings("").Protections(), []string{"authentication"}},
	} {
		if !cmp.Equal(tc.got, tc.want) {
			t.Errorf("%s: got %#v, want %#v", name, tc.got, tc.want)
		}
	}
}

func TestConfigIsImmutable(t *testing.T) {
	source := map[string]string{"k": "1"}
	c := FromMap(source)
	source["k"] = "2"
	if changed := c.With("k", "3"); changed.Get("k") != "3" || c.Get("k") != "1" {
		t.Errorf("the copy has %q and the original %q, want 3 and 1", changed.Get("k"), c.Get("k"))
	}
}

func TestResourceManagers(t *testing.T) {
	for _, tc := range []struct {
		settings string // ~ stands for yarn.resourcemanager.
		want     []ResourceManager
		err      string
	}{
		{"", []ResourceManager{{"", "0.0.0.0:8032", "0.0.0.0:8030", "0.0.0.0:8088"}}, ""},
		{"~hostname=h ~address=other:8050", []ResourceManager{{"", "other:8050", "h:8030", "h:8088"}}, ""},
		{"~address=h", []ResourceManager{{"", "h:8032", "h:8030", "h:8088"}}, ""},
		{"~hostname=::1 yarn.http.policy=HTTPS_ONLY ~webapp.address=x:1", []ResourceManager{{"", "[::1]:8032", "[::1]:8030", "[::1]:8090"}}, ""},
		{"~hostname=h ~ha.rm-ids=a,b ~hostname.a=x", []ResourceManager{{"", "h:8032", "h:8030", "h:8088"}}, ""},
		{
			"~ha.enabled=true ~ha.rm-ids=b,a, ~hostname.a=ha ~address.b=hb:1 ~scheduler.address.b=hb:2 ~webapp.address=unused:3",
			[]ResourceManager{{"b", "hb:1", "hb:2", "hb:8088"}, {"a", "ha:8032", "ha:8030", "ha:8088"}}, "",
		},
		{"~ha.enabled=true", nil, "list them in yarn.resourcemanager.ha.rm-ids"},
		{"~ha.enabled=true ~ha.rm-ids=a ~address=unused:1", nil, "set yarn.resourcemanager.hostname.a"},
		{"~address=h:http", nil, `yarn.resourcemanager.address is "h:http"`},
		{"~hostname=${master}", nil, `yarn.resourcemanager.hostname is "${master}"`},
	} {
		got, err := settings(strings.ReplaceAll(tc.settings, "~", "yarn.resourcemanager.")).ResourceManagers()
		if !cmp.Equal(got, tc.want) || !errorHas(err, tc.err) {
			t.Errorf("with %q: got %v, %v; want %v, %q", tc.settings, got, err, tc.want, tc.err)
		}
	}
}

func errorHas(err error, text string) bool {
	return (err == nil) == (text == "") && (err == nil || strings.Contains(err.Error(), text))
}

const federation = `fs.defaultFS=viewfs://Main dfs.nameservices=ha,single,broken
	dfs.ha.namenodes.ha=n-1,n-2,n-3 dfs.namenode.rpc-address.ha.n-1=a:9000 dfs.namenode.rpc-address.ha.n-2=b
	dfs.namenode.rpc-address.single=c:9000 dfs.ha.namenodes.broken=x
	dfs.client.failover.proxy.provider.remote=p dfs.ha.namenodes.remote=r dfs.namenode.rpc-address.remote.r=d:1
	dfs.client.failover.proxy.provider.vip=org.apache.hadoop.hdfs.server.namenode.ha.IPFailoverProxyProvider
	dfs.ha.namenodes.leftover=l dfs.namenode.rpc-address.leftover.l=e:1
	fs.viewfs.mounttable.Main.link./data=hdfs://ha/d fs.viewfs.mounttable.Main.link./data/cold/=s3a://bucket
	fs.viewfs.mounttable.Main.link./tmp=hdfs://plain:1/ fs.viewfs.mounttable.Main.link./loop=viewfs://Main/loop
	fs.viewfs.mounttable.other.linkFallback=hdfs://single/rest`

func TestNameNodes(t *testing.T) {
	c := settings(federation)
	for authority, tc := range map[string]struct {
		want        []string
		nameservice bool
		err         string
	}{
		"ha":       {[]string{"a:9000", "b:8020"}, true, ""},
		"ha:8020":  {[]string{"a:9000", "b:8020"}, true, ""},
		"remote":   {[]string{"d:1"}, true, ""},
		"single":   {[]string{"c:9000"}, false, ""},
		"vip":      {[]string{"vip:8020"}, false, ""},
		"leftover": {[]string{"leftover:8020"}, false, ""},
		"[::1]:9":  {[]string{"[::1]:9"}, false, ""},
		"broken":   {nil, true, "dfs.namenode.rpc-address.broken.ID"},
		"h:port":   {nil, false, "neither a nameservice nor"},
		"":         {nil, false, "write hdfs://ha/ or hdfs://single/"},
	} {
		got, err := c.NameNodes(authority)
		if !cmp.Equal(got, tc.want) || !errorHas(err, tc.err) || c.IsNameservice(authority) != tc.nameservice {
			t.Errorf("%q: got %v, %v, %v; want %+v", authority, got, c.IsNameservice(authority), err, tc)
		}
	}
	want := map[string][]string{"ha": {"a:9000", "b:8020"}, "single": {"c:9000"}, "plain:1": {"plain:1"}}
	if diff := cmp.Diff(want, c.AllNameNodes()); diff != "" {
		t.Errorf("AllNameNodes (-want +got):\n%s", diff)
	}
}

func TestResolve(t *testing.T) {
	const plain, cloud = "fs.defaultFS=hdfs://nn:9000/", "fs.defaultFS=gs://bucket dfs.namenode.rpc-address=nn"
	for _, tc := range []struct{ settings, path, want, err string }{
		{plain, "/a b/%20#x?y:z", "hdfs://nn:9000/a b/%20#x?y:z", ""},
		{plain, "HDFS:///a//b/../c/", "hdfs://nn:9000/a/c", ""},
		{plain, "hdfs:/a", "hdfs://nn:9000/a", ""},
		{plain, "hdfs://other", "hdfs://other/", ""},
		{plain, "file:///a", "file:///a", ""},
		{plain, "a/b", "", "not an absolute path"},
		{"", "/a", "file:///a", ""},
		{"", "hdfs:///a", "", "write hdfs://HOST:PORT/"},
		{"fs.defaultFS=/x", "/a", "", "change it to a URI"},
		{cloud, "/a", "gs://bucket/a", ""},
		{cloud, "hdfs:///a", "hdfs://nn:8020/a", ""},
		{federation, "/data/x y", "hdfs://ha/d/x y", ""},
		{federation, "viewfs:///data", "hdfs://ha/d", ""},
		{federation, "/data/cold/x", "s3a://bucket/x", ""},
		{federation, "viewfs://other/user/me", "hdfs://single/rest/user/me", ""},
		{federation, "/database", "", "not mounted: use a path under /data or"},
		{federation, "viewfs://main/data", "", "has no mount table"},
		{federation, "/loop", "", "form a loop"},
		{"fs.defaultFS=viewfs:/// fs.viewfs.mounttable.default.linkMergeSlash=hdfs://nn/", "/a", "hdfs://nn/a", ""},
	} {
		got, err := settings(tc.settings).Resolve(tc.path)
		if !errorHas(err, tc.err) || err == nil && got.String() != tc.want {
			t.Errorf("Resolve(%q) = %v, %v; want %q, %q", tc.path, got, err, tc.want, tc.err)
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, seed := range []string{"/data/a#b", "hdfs://h:1/../x", "viewfs://other/", "//h/x", "a:b"} {
		f.Add(seed)
	}
	c := settings(federation)
	f.Fuzz(func(t *testing.T, name string) {
		first, err := c.Resolve(name)
		if err != nil {
			return
		}
		if second, err := c.Resolve(first.String()); err != nil || second != first {
			t.Errorf("%q gives %#v, and that gives %#v, %v", name, first, second, err)
		}
	})
}

func TestPortable(t *testing.T) {
	c := settings(`master=m yarn.resourcemanager.hostname=${master} yarn.resourcemanager.principal.pattern=*
		hadoop.security.key.provider.path=kms://https@k:9600/kms fs.defaultFS=hdfs://nn:1/a@b
		yarn.nodemanager.remote-app-log-dir=s3a://AKIA:se/cret@bucket/logs
		fs.s3a.secret.key=secret ssl.client.truststore.password=secret yarn.resourcemanager.addressbook=x
		yarn.nodemanager.runtime.linux.allowed-runtimes=docker dfs.namenode.delegation.token.max-lifetime=9`)
	want := map[string]string{
		"yarn.resourcemanager.hostname":                   "m",
		"yarn.resourcemanager.principal.pattern":          "*",
		"hadoop.security.key.provider.path":               "kms://https@k:9600/kms",
		"fs.defaultFS":                                    "hdfs://nn:1/a@b",
		"yarn.nodemanager.runtime.linux.allowed-runtimes": "docker",
		"dfs.namenode.delegation.token.max-lifetime":      "9",
		"yarn.nodemanager.remote-app-log-dir":             "s3a://bucket/logs",
	}
	if diff := cmp.Diff(want, c.Portable()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	here := settings(federation)
	if diff := cmp.Diff(here.AllNameNodes(), FromMap(here.Portable()).AllNameNodes()); diff != "" {
		t.Errorf("a container finds other NameNodes (-here +there):\n%s", diff)
	}
}
