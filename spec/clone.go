package spec

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// clone copies v deeply, with empty lists and maps in place of nil ones.
// On the way it applies the rules that hold for every text and duration, whatever its field.
func (r *report) clone(v reflect.Value, p path) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			out.Set(r.clone(v.Elem(), p).Addr())
		}
	case reflect.Struct:
		for i, key := range keysOf(v.Type()) {
			if key != secretsKey || !v.Field(i).IsNil() { // an empty list of secrets overrides the application's
				out.Field(i).Set(r.clone(v.Field(i), p.to(key)))
			}
		}
	case reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			out.Index(i).Set(r.clone(v.Index(i), p.to(i)))
		}
	case reflect.Map:
		out.Set(reflect.MakeMap(v.Type()))
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			entry := p.to(key.String())
			r.checkText(entry, "the name", key.String())
			out.SetMapIndex(key, r.clone(v.MapIndex(key), entry))
		}
	case reflect.String:
		r.checkText(p, "the text", v.String())
		out.Set(v)
	default:
		if v.Type() == reflect.TypeFor[Duration]() && v.Int() < 0 {
			r.add(p, negative, "")
			r.markUnreadable(p)
		}
		out.Set(v)
	}
	return out
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func (r *report) checkText(p path, what, text string) {
	if !isText(text) {
		r.add(p, what+" holds a NUL or is not valid UTF-8", "ship binary data as a file, or encode it in base64")
		r.markUnreadable(p)
	}
}
