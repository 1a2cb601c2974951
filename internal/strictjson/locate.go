package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/hutch/hutch/internal/suggest"
)

// locate finds the first value in well-formed data that does not fit its type. The standard decoder has refused the
// data already, but does not say where.
func locate(data []byte, target reflect.Type, path string) *Problem {
	for target.Kind() == reflect.Pointer {
		target = target.Elem()
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	opening, _ := decoder.Token()
	switch kind := target.Kind(); {
	case reflect.PointerTo(target).Implements(reflect.TypeFor[json.Unmarshaler]()): // It knows best what is wrong.
	case opening == json.Delim('{') && (kind == reflect.Struct || kind == reflect.Map):
		return locateInObject(decoder, target, path)
	case opening == json.Delim('[') && kind == reflect.Slice:
		return locateInList(decoder, target.Elem(), path)
	}
	err := json.Unmarshal(data, reflect.New(target).Interface())
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("it must be %s, not %s", describe(target), describeFound(mismatch.Value))
	}
	return &Problem{Reason: "bad_field", Message: fmt.Sprintf("%s: %v", path, err)}
}

func locateInList(decoder *json.Decoder, element reflect.Type, path string) *Problem {
	for i := 0; decoder.More(); i++ {
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		if problem := locate(value, element, fmt.Sprintf("%s[%d]", path, i)); problem != nil {
			return problem
		}
	}
	return nil
}

func locateInObject(decoder *json.Decoder, object reflect.Type, path string) *Problem {
	if path != "" {
		path += "."
	}
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		name := fmt.Sprintf("%.80s", key)
		member := memberType(object, name)
		if member == nil {
			return &Problem{
				Reason:  "unknown_field",
				Message: fmt.Sprintf("unknown field %q: the nearest is %q", path+name, path+nearestField(object, name)),
			}
		}
		if problem := locate(value, member, path+name); problem != nil {
			return problem
		}
	}
	return nil
}

func memberType(object reflect.Type, name string) reflect.Type {
	if object.Kind() == reflect.Map {
		return object.Elem()
	}
	for field := range object.Fields() {
		if strings.EqualFold(jsonName(field), name) {
			return field.Type
		}
	}
	return nil
}

// nearestField also looks one level down, since "timeout" for "limits.timeout" is the commonest slip.
func nearestField(object reflect.Type, name string) string {
	var names []string
	paths := map[string]string{}
	add := func(name, path string) {
		if paths[name] == "" {
			names, paths[name] = append(names, name), path
		}
	}
	for field := range object.Fields() {
		add(jsonName(field), jsonName(field))
	}
	for field := range object.Fields() {
		if field.Type.Kind() == reflect.Struct {
			for inner := range field.Type.Fields() {
				add(jsonName(inner), jsonName(field)+"."+jsonName(inner))
			}
		}
	}
	// A short form, such as "lang", is many edits from its word.
	for _, known := range names {
		if len(name) > 2 && strings.HasPrefix(known, strings.ToLower(name)) {
			return paths[known]
		}
	}
	return paths[suggest.Nearest(name, names)]
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func describe(target reflect.Type) string {
	switch kind := target.Kind(); {
	case kind == reflect.String:
		return "a string in quotes"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice && target.Elem().Kind() == reflect.Uint8:
		return "a string in base64"
	case kind == reflect.Slice:
		return "a list in [brackets]"
	case kind == reflect.Struct, kind == reflect.Map:
		return "an object in {braces}"
	}
	return "a whole number"
}

func describeFound(found string) string {
	if number, ok := strings.CutPrefix(found, "number "); ok {
		return fmt.Sprintf("%.40s", number)
	}
	switch found {
	case "array":
		return "a list"
	case "object":
		return "an object"
	case "bool":
		return "true or false"
	}
	return "a " + found
}
