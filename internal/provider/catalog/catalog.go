// Package catalog knows the limits, abilities and prices of the named providers' models.
package catalog

import (
	"embed"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/covey-dev/covey/internal/config"
)

//go:generate go run generate.go

var (
	//go:embed models/*.json
	files  embed.FS
	parsed sync.Map
)

// Models returns a provider's models, which the caller must not change, or nil if the provider
// must be asked for them. A provider's file is parsed at first need.
func Models(provider string) map[string]config.Model {
	if models, ok := parsed.Load(provider); ok {
		return models.(map[string]config.Model)
	}
	data, err := files.ReadFile("models/" + provider + ".json")
	if err != nil {
		return nil
	}
	var models map[string]config.Model
	if err := json.Unmarshal(data, &models); err != nil {
		panic(fmt.Sprintf("catalog: %s: %v", provider, err))
	}
	parsed.Store(provider, models)
	return models
}
