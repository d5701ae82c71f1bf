package submit

import (
	"bytes"
	"testing"

	"github.com/yarnctl/yarnctl/client/internal/plan"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/spec"
)

func parse(t *testing.T, sets ...string) *spec.Spec {
	t.Helper()
	s, err := spec.Parse([]byte("services: {w: {script: x, resources: {memory: 1, vcores: 1}}}"), spec.ParseOptions{Set: sets})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestYARNsLifetimeLeavesTheMasterTimeToStop(t *testing.T) {
	if got := submissionOf(plan.Plan{Spec: parse(t)}).GetApplicationTimeouts(); got != nil {
		t.Errorf("without a timeout: %v", got)
	}
	got := submissionOf(plan.Plan{Spec: parse(t, "timeout=1h", "services.w.stop.grace=30s")}).GetApplicationTimeouts()
	if len(got) != 1 || got[0].GetTimeout() != 3600+30+60 {
		t.Errorf("got %v", got)
	}
}

func TestLostMastersAreForgottenUnlessTheSpecCountsThem(t *testing.T) {
	for set, forgotten := range map[string]bool{"name=x": true, "max_attempts=3": false} {
		if got := submissionOf(plan.Plan{Spec: parse(t, set)}).GetAttemptFailuresValidityInterval(); (got > 0) != forgotten {
			t.Errorf("%s: got %d", set, got)
		}
	}
}

func TestOwnKeyMustMatchAndStaysOutOfTheStoredSpec(t *testing.T) {
	own, err := appkey.Generate()
	if err != nil {
		t.Fatal(err)
	}
	other, _, _ := applicationKey(nil, nil)
	s := parse(t)
	s.Master.Security = &spec.Security{CertBytes: string(own.GetCertificate()), KeyBytes: string(other.GetPrivateKey())}
	if _, found, _ := applicationKey(s.Master.Security, nil); found.Err() == nil {
		t.Error("a key of another certificate was accepted")
	}
	s.Master.Security.KeyBytes = string(own.GetPrivateKey())
	key, found, _ := applicationKey(s.Master.Security, nil)
	if !bytes.Equal(key.GetPrivateKey(), own.GetPrivateKey()) {
		t.Fatalf("the key was not used: %v", found.Err())
	}
	if manifest, err := new(gathered).manifest(s, key); err != nil || bytes.Contains(manifest.GetSpecJson(), []byte("security")) {
		t.Errorf("got %s, %v", manifest.GetSpecJson(), err)
	}
}
