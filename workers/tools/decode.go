package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// parameter is a field of an arguments struct: a string, an int or a bool. It is required unless
// its json tag says omitempty. The tags doc, enum and empty describe it further.
type parameter struct {
	Type        string   `json:"type"`
	Enum        []string `json:"enum,omitempty"`
	Description string   `json:"description,omitempty"`

	name                 string
	required, mayBeEmpty bool
}

func parametersOf[A any]() []parameter {
	var parameters []parameter
	for field := range reflect.TypeFor[A]().Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		parameters = append(parameters, parameter{
			Type:        map[reflect.Kind]string{reflect.String: "string", reflect.Int: "integer", reflect.Bool: "boolean"}[field.Type.Kind()],
			Enum:        strings.FieldsFunc(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			Description: field.Tag.Get("doc"),
			name:        name,
			required:    option != "omitempty",
			mayBeEmpty:  field.Tag.Get("empty") == "ok",
		})
	}
	return parameters
}

// SchemaOf returns the JSON Schema of an arguments struct, with the properties in its order.
func SchemaOf[A any]() json.RawMessage {
	var properties, required []string
	for _, p := range parametersOf[A]() {
		schema, _ := json.Marshal(p) // Strings always marshal.
		properties = append(properties, fmt.Sprintf("%q:%s", p.name, schema))
		if p.required {
			required = append(required, strconv.Quote(p.name))
		}
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%s},"required":[%s]}`,
		strings.Join(properties, ","), strings.Join(required, ","))
}

// Decode reads a call's arguments into a struct such as BashArgs. Its errors are written for the
// model. A number or a boolean may come in quotes, null counts as left out, and unknown names are
// ignored. Whatever judges a call must read it with Decode, so as to see what the worker will.
func Decode[A any](arguments string) (A, error) {
	var args A
	var given map[string]any
	if json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(arguments), "{}")), &given) != nil {
		return args, errors.New("the arguments must be a JSON object")
	}
	for i, p := range parametersOf[A]() {
		if err := p.set(reflect.ValueOf(&args).Elem().Field(i), given[p.name]); err != nil {
			return args, fmt.Errorf("the argument %q %w", p.name, err)
		}
	}
	return args, nil
}

func (p parameter) set(field reflect.Value, value any) error {
	switch {
	case value == nil && p.required:
		return errors.New("is missing")
	case value == "" && p.required && !p.mayBeEmpty:
		return errors.New("is empty")
	case value == nil || value == "":
		return nil
	}
	switch field.Kind() {
	case reflect.Int:
		number, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
		if err != nil || number < 0 || number != math.Trunc(number) {
			return errors.New("must be a whole number, 0 or more")
		}
		field.SetInt(int64(min(number, math.MaxInt32)))
	case reflect.Bool:
		truth, err := strconv.ParseBool(fmt.Sprint(value))
		if err != nil {
			return errors.New("must be true or false")
		}
		field.SetBool(truth)
	default:
		text, ok := value.(string)
		if !ok {
			return errors.New("must be a string")
		}
		if len(p.Enum) > 0 && !slices.Contains(p.Enum, text) {
			return fmt.Errorf("must be one of %s", strings.Join(p.Enum, ", "))
		}
		field.SetString(text)
	}
	return nil
}
