package cli

import (
	"testing"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestBudgetsAreReadOrRefused(t *testing.T) {
	for text, want := range map[string]*coveyv1.Budget{
		"$200, 8h":          {Cost: 200, Seconds: 28800},
		"0.5USD":            {Cost: 0.5},
		"5M tokens,10steps": {Tokens: 5e6, Steps: 10},
		"5m":                {Seconds: 300},
		"none":              {},
		"00":                nil,
		"200":               nil,
		"1,000usd":          nil,
		"$5 tokens":         nil,
		"0usd":              nil,
		"":                  nil,
	} {
		got := &budgetValue{}
		if err := got.Set(text); (err != nil) != (want == nil) || want != nil && !proto.Equal(got.Budget, want) {
			t.Errorf("%q gave %v, %v", text, got.Budget, err)
		}
	}
}
