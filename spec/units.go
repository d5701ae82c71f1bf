package spec

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Duration is a [time.Duration] that is written as 100ms, 1h30m or 2d. A bare number is seconds.
type Duration time.Duration

// String is like [time.Duration.String], without the parts that are zero at the end.
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Letter case and spaces around a unit do not matter.
func (d *Duration) UnmarshalText(text []byte) error {
	value, ok := parseDuration(strings.ToLower(strings.TrimSpace(string(text))))
	if !ok {
		return notA("a duration", text, "write a number and a unit (ms, s, m, h or d), such as 30s or 1h30m")
	}
	*d = Duration(value)
	return nil
}

// UnmarshalJSON reads text, or a number of seconds.
func (d *Duration) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, d.UnmarshalText) }

func parseDuration(text string) (time.Duration, bool) {
	if seconds, ok := parseDecimal(text); ok {
		return scale(seconds, time.Second)
	}
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if endsInDigit(words[i-1]) && endsInDigit(words[i][:1]) {
			return 0, false // "1 30m" is not 130m
		}
	}
	text = strings.Join(words, "")
	count, rest, found := strings.Cut(text, "d")
	if !found {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	number, isNumber := parseDecimal(count)
	days, fits := scale(number, 24*time.Hour)
	if rest == "" {
		return days, isNumber && fits
	}
	more, err := time.ParseDuration("+" + rest)
	return days + more, isNumber && fits && err == nil && number >= 0 && days+more >= days
}

func endsInDigit(text string) bool { return strings.TrimRight(text, "0123456789") != text }

func scale(count float64, unit time.Duration) (time.Duration, bool) {
	nanoseconds := math.Round(count * float64(unit))
	return time.Duration(nanoseconds), math.Abs(nanoseconds) < math.MaxInt64
}

// MiB is an amount of memory in mebibytes. It is written as a number of them, or with a unit: "4 GiB", "500 MB".
// As in Skein, K, M, G, T and P, with or without B, are powers of 1000, and a fraction of a MiB is rounded up.
type MiB int64

// String uses the largest binary unit in which m is exact to a quarter: "512 MiB", "1.5 GiB".
func (m MiB) String() string {
	switch {
	case m >= 1<<20 && m%(1<<18) == 0:
		return strconv.FormatFloat(float64(m)/(1<<20), 'f', -1, 64) + " TiB"
	case m >= 1<<10 && m%(1<<8) == 0:
		return strconv.FormatFloat(float64(m)/(1<<10), 'f', -1, 64) + " GiB"
	}
	return strconv.FormatInt(int64(m), 10) + " MiB"
}

// UnmarshalText implements [encoding.TextUnmarshaler]. Letter case and spaces do not matter.
func (m *MiB) UnmarshalText(text []byte) error {
	compact := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	number := strings.TrimRightFunc(compact, unicode.IsLetter)
	unit := compact[len(number):]
	if number == "" && unit != "" {
		number = "1" // Skein reads "GiB" as one of them
	}
	count, isNumber := parseDecimal(number)
	bytes, isUnit := bytesPer(unit)
	size := math.Ceil(count * bytes / (1 << 20))
	if !isNumber || !isUnit || count < 0 || size > 1<<53 {
		return notA("an amount of memory", text, "write a number of MiB, or a number and a unit such as 512 MiB or 1.5 GiB")
	}
	*m = MiB(size)
	return nil
}

// UnmarshalJSON reads a number of MiB, or text.
func (m *MiB) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, m.UnmarshalText) }

func bytesPer(unit string) (float64, bool) {
	switch unit {
	case "":
		return 1 << 20, true
	case "b":
		return 1, true
	}
	power := strings.IndexByte("kmgtp", unit[0]) + 1
	switch unit[1:] {
	case "", "b":
		return math.Pow10(3 * power), power > 0
	case "i", "ib":
		return math.Ldexp(1, 10*power), power > 0
	}
	return 0, false
}

// parseDecimal is [strconv.ParseFloat] without hexadecimal, infinity and NaN.
func parseDecimal(text string) (float64, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil && strings.Trim(text, "0123456789._eE+-") == ""
}

func notA(what string, text []byte, suggestion string) error {
	return origin{}.refuse(fmt.Sprintf("%q is not %s", shorten(string(text)), what), suggestion)
}

func unmarshalScalar(data []byte, unmarshalText func([]byte) error) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	return unmarshalText([]byte(text))
}
