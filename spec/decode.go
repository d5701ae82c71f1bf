package spec

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// commandsKey is Skein 0.5's way to write a script, accepted by the types for which takesCommands holds.
const commandsKey = "commands"

func takesCommands(t reflect.Type) bool {
	return t == reflect.TypeFor[Service]() || t == reflect.TypeFor[Master]()
}

// keyOf returns a field's name in a spec.
func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return key
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for f := range t.Fields() {
		keys = append(keys, keyOf(f))
	}
	return keys
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// decode stores n in v. It is led by v's type and JSON tags, so a new field needs no code here.
func (r *report) decode(n *node, v reflect.Value, p path) {
	if n.isNull() || r.overflowed {
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	expandShortForm(n, v.Type())
	switch k := v.Kind(); {
	case k == reflect.Struct && n.kind == mapping:
		r.decodeStruct(n, v, p)
	case k == reflect.Map && n.kind == mapping:
		r.decodeMap(n, v, p)
	case k == reflect.Slice && n.kind == list:
		r.decodeList(n, v, p)
	case k != reflect.Struct && k != reflect.Map && k != reflect.Slice && n.isScalar():
		r.decodeScalar(n, v, p)
	default:
		r.mismatch(n, v.Type(), p)
	}
}

// expandShortForm turns a file given by its source alone, or tasks given by their count or file, into the long form.
func expandShortForm(n *node, t reflect.Type) {
	if !n.isScalar() || n.isNull() {
		return
	}
	only := &node{origin: n.origin, kind: textScalar, text: n.text}
	_, isNumber := parseDecimal(strings.ReplaceAll(n.text, "_", ""))
	switch {
	case t == reflect.TypeFor[File]():
		only.key = "source"
	case t == reflect.TypeFor[Tasks]() && isNumber:
		only.key = "count"
		only.kind = n.kind
	case t == reflect.TypeFor[Tasks]():
		only.key = "from"
	default:
		return
	}
	n.kind = mapping
	n.children = []*node{only}
}

// expandList turns the list that outputs and after may be into a mapping, in which each name has the default value.
func (r *report) expandList(n *node, p path) {
	if n.kind != list {
		return
	}
	var entries []*node
	for i, item := range n.children {
		if item.isScalar() && !item.isNull() {
			entries = append(entries, &node{origin: item.origin, kind: textScalar, key: item.text})
		} else {
			r.reject(item, p.to(i), "must be a name, not "+item.describe(), "write a list of names, or else a mapping with no dashes")
		}
	}
	n.kind = mapping
	n.children = entries
}

func (r *report) reject(n *node, p path, message, suggestion string) {
	r.addAt(n.origin, p, message, suggestion)
	r.markUnreadable(p)
}

func (r *report) mismatch(n *node, t reflect.Type, p path) {
	want, suggestion := "a single value", ""
	switch t.Kind() {
	case reflect.Struct:
		want, suggestion = "a mapping", "its keys are "+strings.Join(keysOf(t), ", ")
	case reflect.Map:
		want, suggestion = "a mapping", `write each entry as "name: value", with no dash before it`
	case reflect.Slice:
		want, suggestion = "a list", "write it as [a, b]"
	case reflect.String:
		want, suggestion = "text", `quote text that holds ": " or starts with [ or {, or write it as a block after |`
	default:
	}
	r.reject(n, p, fmt.Sprintf("must be %s, not %s", want, n.describe()), suggestion)
}

// entries returns a mapping's children, and reports and leaves out those that repeat a key.
func (r *report) entries(n *node, p path) []*node {
	first := make(map[string]*node, len(n.children))
	var unique []*node
	for _, child := range n.children {
		earlier := first[child.key]
		switch {
		case earlier == nil:
			first[child.key] = child
			unique = append(unique, child)
		case earlier.line > 0:
			r.addAt(child.origin, p.to(child.key), fmt.Sprintf("duplicate key, first given on line %d", earlier.line), "keep one")
		default:
			r.addAt(child.origin, p.to(child.key), "duplicate key", "keep one")
		}
	}
	return unique
}

func (r *report) decodeStruct(n *node, v reflect.Value, p path) {
	keys := keysOf(v.Type())
	for _, child := range r.entries(n, p) {
		switch i := slices.Index(keys, child.key); {
		case i >= 0:
			if child.key == "outputs" || child.key == "after" {
				r.expandList(child, p.to(child.key))
			}
			r.decode(child, v.Field(i), p.to(child.key))
		case child.key == commandsKey && takesCommands(v.Type()):
			r.decodeCommands(n, v.FieldByName("Script"), p)
		default:
			r.unknownKey(child.origin, v.Type(), p, child.key)
		}
	}
}

func (r *report) decodeCommands(parent *node, script reflect.Value, p path) {
	n := parent.child(commandsKey)
	var commands []string
	r.decode(n, reflect.ValueOf(&commands).Elem(), p.to(commandsKey))
	switch {
	case r.overlapsUnreadable(p.to(commandsKey)):
		r.markUnreadable(p.to("script"))
	case len(commands) == 0:
	case r.isGiven(p.to("script")):
		r.addAt(n.origin, p.to(commandsKey), "cannot be given together with script", "move the commands into script")
	default:
		script.SetString("set -x -e\n" + strings.Join(commands, "\n"))
	}
}

// unknownKey reports a key that the struct t at p lacks. The field that was meant is not also reported as missing.
func (r *report) unknownKey(at origin, t reflect.Type, p path, key string) {
	if r.full() {
		return
	}
	suggestion := suggest(key, keysOf(t))
	if meant := synonyms[strings.ToLower(key)]; slices.Contains(keysOf(t), meant) {
		suggestion = "did you mean " + meant + "?"
		if !r.isGiven(p.to(meant)) {
			r.markUnreadable(p.to(meant))
		}
	} else if parent := parentOf(meant, t); parent != nil {
		suggestion = "did you mean " + meant + ", under " + parent.String() + "?"
		r.markUnreadable(p.to(parent...).to(meant))
	} else if meant := closest(key, keysOf(t)); meant != "" {
		if !r.isGiven(p.to(meant)) {
			r.markUnreadable(p.to(meant))
		}
	} else if parent := parentOf(key, t); parent != nil {
		suggestion = "it belongs under " + parent.String()
		r.markUnreadable(p.to(parent...).to(key))
	} else if len(p) > 0 && slices.Contains(keysOf(reflect.TypeFor[Spec]()), key) {
		suggestion = "it belongs at the top level, with no indentation"
	}
	r.addAt(at, p.to(key), "unknown key", suggestion)
}

// parentOf returns the field of t under which a key belongs, as memory belongs under resources, or nil.
func parentOf(key string, t reflect.Type) path {
	for f := range t.Fields() {
		if inner := indirect(f.Type); inner.Kind() == reflect.Struct && slices.Contains(keysOf(inner), key) {
			return path{keyOf(f)}
		}
	}
	return nil
}

func (r *report) decodeMap(n *node, v reflect.Value, p path) {
	// Services are counted before they are decoded, since even an empty one takes a kilobyte.
	if v.Type().Elem() == reflect.TypeFor[Service]() && len(n.children) > maxServices {
		r.tooManyServices(p, len(n.children))
		r.markUnreadable(p)
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, child := range r.entries(n, p) {
		value := reflect.New(v.Type().Elem()).Elem()
		switch {
		case child.kind == bareScalar && child.text == "null" && value.Type() != reflect.TypeFor[Service]():
			continue // null means the default, which for an entry is absence; so it removes one that << has merged in
		case child.isScalar() && value.Type() == reflect.TypeFor[string]():
			value.SetString(child.text)
		default:
			r.decode(child, value, p.to(child.key))
		}
		v.SetMapIndex(reflect.ValueOf(child.key), value)
	}
}

func (r *report) decodeList(n *node, v reflect.Value, p path) {
	v.Set(reflect.MakeSlice(v.Type(), len(n.children), len(n.children)))
	for i, item := range n.children {
		if item.isNull() {
			r.reject(item, p.to(i), "the item is empty", "remove it")
		}
		r.decode(item, v.Index(i), p.to(i))
	}
}

func (r *report) decodeScalar(n *node, v reflect.Value, p path) {
	if u, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		text := n.text
		if i, ok := parseInt(text); ok && n.kind == bareScalar {
			text = strconv.FormatInt(i, 10)
			r.checkNotOctal(n, p)
		}
		if err := u.UnmarshalText([]byte(text)); err != nil {
			problem := Problem{Message: err.Error()}
			if e, ok := errors.AsType[*Error](err); ok {
				problem = e.Problems[0]
			}
			r.reject(n, p, problem.Message, problem.Suggestion)
		}
		return
	}
	var ok bool
	var want string
	switch v.Kind() {
	case reflect.String:
		v.SetString(n.text)
		return
	case reflect.Bool:
		var b bool
		b, ok = parseBool(n.text)
		v.SetBool(b)
		want = "true or false"
	default:
		var i int64
		i, ok = parseInt(n.text)
		v.SetInt(i)
		want = "a whole number"
		r.checkNotOctal(n, p)
	}
	if !ok {
		r.reject(n, p, fmt.Sprintf("must be %s, not %q", want, shorten(n.text)), "")
	}
}

// checkNotOctal rejects a number such as 010, which is 8 in YAML 1.1 and Skein, and 10 to most people.
func (r *report) checkNotOctal(n *node, p path) {
	read, isInt := parseInt(n.text)
	meant, isDecimal := parseDecimal(strings.ReplaceAll(n.text, "_", ""))
	if isInt && isDecimal && float64(read) != meant {
		r.reject(n, p, fmt.Sprintf("a leading zero makes %s an octal number, which is %d", shorten(n.text), read),
			fmt.Sprintf("write %.0f or %d, whichever you mean", meant, read))
	}
}

// parseBool reads YAML 1.1's booleans, as Skein does.
func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y":
		return true, true
	case "false", "no", "off", "n":
		return false, true
	}
	return false, false
}

// parseInt reads YAML 1.1's integers (1_000, 0x10, 010), and whole numbers that JSON writers spell 2.0 or 1e3.
func parseInt(text string) (int64, bool) {
	if i, err := strconv.ParseInt(text, 0, 64); err == nil {
		return i, true
	}
	f, ok := parseDecimal(text)
	if !ok || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return 0, false
	}
	return int64(f), true
}
