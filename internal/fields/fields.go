// Package fields visits the fields of plain data, so that no list of them is kept by hand.
package fields

import "reflect"

// RewriteText returns value with each string in it, and each key of a map, as change gives it. Along with a string,
// change gets the tag of the field that holds it. The caller's lists and maps stay as they are.
func RewriteText[T any](value T, change func(tag reflect.StructTag, text string) string) T {
	if changed, ok := rewrite(reflect.ValueOf(value), "", change); ok {
		return changed.Interface().(T) //nolint:forcetypeassert // rewrite keeps the type.
	}
	return value
}

// rewrite copies only what it changes.
func rewrite(v reflect.Value, tag reflect.StructTag, change func(reflect.StructTag, string) string) (out reflect.Value, changed bool) {
	switch kind := v.Type(); v.Kind() { //nolint:exhaustive // The others hold no text.
	case reflect.String:
		if text := change(tag, v.String()); text != v.String() {
			return reflect.ValueOf(text).Convert(kind), true
		}
	case reflect.Pointer:
		if v.IsNil() {
			break
		}
		if inner, ok := rewrite(v.Elem(), tag, change); ok {
			out = reflect.New(kind.Elem())
			out.Elem().Set(inner)
			return out, true
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field, ok := rewrite(v.Field(i), kind.Field(i).Tag, change); ok {
				if !changed {
					out, changed = reflect.New(kind).Elem(), true
					out.Set(v)
				}
				out.Field(i).Set(field)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && kind.Elem().Kind() != reflect.Uint8; i++ {
			if item, ok := rewrite(v.Index(i), tag, change); ok {
				if !changed {
					out, changed = reflect.AppendSlice(reflect.Zero(kind), v), true
				}
				out.Index(i).Set(item)
			}
		}
	case reflect.Map:
		out = reflect.MakeMapWithSize(kind, v.Len())
		for key, item := range v.Seq2() {
			key, keyChanged := rewrite(key, tag, change)
			item, itemChanged := rewrite(item, tag, change)
			out.SetMapIndex(key, item)
			changed = changed || keyChanged || itemChanged
		}
	}
	if !changed {
		return v, false
	}
	return out, true
}
