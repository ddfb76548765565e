// Package decode reads the bodies of requests, in memory that is bounded before it is allocated.
package decode

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/serve/internal/refusal"
)

// MaxItems is the length of the longest [List].
const MaxItems = 2048

// A List is a JSON array of limited length. In a plain slice, each "{}," of a body would cost a whole struct.
type List[T any] []T

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (l *List[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*l = nil
	if in.PeekKind() != '[' {
		return json.UnmarshalDecode(in, (*[]T)(l)) // null, or else the library's error
	}
	if _, err := in.ReadToken(); err != nil {
		return err
	}
	for *l = (List[T]{}); in.PeekKind() != ']'; {
		if len(*l) == MaxItems {
			return refusal.TooLarge("a list may have at most %d items", MaxItems)
		}
		*l = append(*l, *new(T))
		if err := json.UnmarshalDecode(in, &(*l)[len(*l)-1]); err != nil {
			return err
		}
	}
	_, err := in.ReadToken()
	return err
}

// JSON reads a body into a struct. Its error is a refusal that names the place.
func JSON(body []byte, into any) error {
	// To find a name that comes twice, the library would keep all names, in many times the body's size.
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into, jsontext.AllowDuplicateNames(true))
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return refusal.Bad("the body is not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return refusal.Bad("the body cannot be read: %v", err)
	}
	field := strings.ReplaceAll(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "/", ".")
	place := "the body"
	if field != "" {
		place = fmt.Sprintf("%.200q", field)
	}
	if own, ok := errors.AsType[*refusal.Error](err); ok {
		return refusal.New(own.Status, "%s: %s", place, own.Message).In(field)
	}
	return refusal.Bad("%s must be %s", place, describe(wrong.GoType)).In(field)
}

func describe(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	}
	return "a whole number that fits 64 bits"
}
