package spec

import (
	"encoding/json"
	"math"
	"testing"
	"time"
)

func TestMiB(t *testing.T) {
	for text, want := range map[string]MiB{
		"512": 512, "1.2": 2, "1e3": 1000, "4 GiB": 4096, "4gi": 4096, "4G": 3815, "4 gb": 3815, "0.5GIB": 512,
		"1 B": 1, "1025 KiB": 2, "100MB": 96, "1 TiB": 1 << 20, "1 PB": 953674317, "GiB": 1024, "1_024": 1024,
	} {
		var got MiB
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "-0.5", "1,5 GiB", "4 gigs", "1 iB", "NaN", "inf", "1e99", "0x1p4", "1.2.3"} {
		if err := new(MiB).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	for m, want := range map[MiB]string{0: "0 MiB", 512: "512 MiB", 1536: "1.5 GiB", 3815: "3815 MiB", 4096: "4 GiB", 2 << 20: "2 TiB"} {
		equal(t, want, m.String())
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]string{
		"100ms": "100ms", "1h30m": "1h30m", "2d": "48h", "1.5D": "36h", "1d 2h 10s": "26h0m10s",
		"90": "1m30s", "0.25": "250ms", "0": "0s", "10 M": "10m", "20s": "20s",
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || got.String() != want {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "d", "soon", "1:30", "1 30m", "1d-1h", "1d5", "2 days", "NaN", "1e30", "999999d", "106751d24h"} {
		if err := new(Duration).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestUnitsInJSON(t *testing.T) {
	var got struct {
		D []Duration
		M []MiB
	}
	if err := json.Unmarshal([]byte(`{"D": [2, "1m", null, "2562047h47m16.854775807s"], "M": [3, "1 GiB"]}`), &got); err != nil {
		t.Fatal(err)
	}
	equal(t, []Duration{Duration(2 * time.Second), Duration(time.Minute), 0, math.MaxInt64}, got.D)
	equal(t, []MiB{3, 1024}, got.M)
}
