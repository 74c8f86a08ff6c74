package schema

import (
	"encoding/json"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxRemembered = 1024

var adapted, _ = lru.New[string, json.RawMessage](maxRemembered)

// remembered adapts a schema once, though every request of every agent carries it.
func remembered(adapt func(json.RawMessage) (json.RawMessage, error), dialect string, raw json.RawMessage) (json.RawMessage, error) {
	key := dialect + " " + string(raw)
	if known, ok := adapted.Get(key); ok {
		return known, nil
	}
	result, err := adapt(raw)
	if err == nil {
		adapted.Add(key, result)
	}
	return result, err
}
