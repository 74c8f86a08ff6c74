package catalog

import (
	"testing"

	"github.com/covey-dev/covey/internal/config/named"
)

func TestPricesAreUnknownOrPlausible(t *testing.T) {
	count := 0
	for _, provider := range named.Providers {
		for id, model := range Models(provider.ID) {
			count++
			if cost := model.Cost; cost.CacheRead != nil && (cost.Input == nil || *cost.CacheRead > *cost.Input) ||
				cost.CacheWrite != nil && (cost.Input == nil || *cost.CacheWrite < *cost.Input) {
				t.Errorf("%s/%s: a cache read must cost no more than input, and a write no less", provider.ID, id)
			}
		}
	}
	if count == 0 {
		t.Error("the catalogue is empty")
	}
}
