package krb

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// webPort challenges like one of Hadoop's, and counts requests. A change of session expires its cookie.
type webPort struct {
	requests, session atomic.Int32
	refuseAll         bool
}

func (p *webPort) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.requests.Add(1)
	cookie := fmt.Sprintf(`hadoop.auth="u=alice&s=%d="`, p.session.Load())
	if p.refuseAll || r.Header.Get("Cookie") != cookie && !strings.HasPrefix(r.Header.Get("Authorization"), "Negotiate YI") {
		w.Header()["Www-Authenticate"] = []string{`Basic realm="x"`, "NTLM, negotiate"}
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("Set-Cookie", cookie+"; Path=/; HttpOnly")
	_, _ = io.Copy(w, r.Body)
}

func TestTransport(t *testing.T) {
	writeFile(t, useConfig(t, ""), cacheFile("alice@A", inHours(1), "HTTP/127.0.0.1@A"))
	web := &http.Client{Transport: login(t, Options{}).Transport(nil)}
	defer web.CloseIdleConnections()
	serve := func(p *webPort) string {
		server := httptest.NewServer(p)
		t.Cleanup(server.Close)
		return server.URL
	}
	post := func(step string, p *webPort, url string, body io.Reader, want string) {
		t.Helper()
		p.requests.Store(0)
		req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, url, body))
		resp, err := web.Do(req)
		if err != nil {
			t.Fatalf("%s: %v", step, err)
		}
		defer resp.Body.Close()
		got := fmt.Sprintf("%d %q in %d", resp.StatusCode, must(io.ReadAll(resp.Body)), p.requests.Load())
		if got != want || len(req.Header) > 0 {
			t.Errorf("%s: got %s, want %s; the caller's headers are now %v", step, got, want, req.Header)
		}
	}

	first, second, refusing := &webPort{}, &webPort{}, &webPort{refuseAll: true}
	url := serve(first)
	post("one-shot body", first, url, io.MultiReader(strings.NewReader("a")), `401 "" in 1`)
	post("challenge", first, url, strings.NewReader("a"), `200 "a" in 2`)
	post("cookie", first, url, strings.NewReader("b"), `200 "b" in 1`)
	post("no cookie for another port", second, serve(second), nil, `200 "" in 2`)
	first.session.Add(1)
	post("expired cookie", first, url, nil, `200 "" in 2`)
	post("no third try", refusing, serve(refusing), nil, `401 "" in 2`)

	resp, err := web.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, strings.Replace(url, "127.0.0.1", "localhost", 1), nil)))
	if err == nil {
		_ = resp.Body.Close()
	}
	wantError(t, err, "gives a KDC for the realm A")
}
