package memory

import (
	"fmt"
	"strings"
	"testing"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestSecretsAreRefusedAndTalkOfThemIsNot(t *testing.T) {
	for text, refused := range map[string]bool{
		"the key is sk-" + strings.Repeat("ab", 12):      true,
		"use postgres://app:hunter@db/prod":              true,
		"DB_PASSWORD=tr0ub4dor":                          true,
		"the admin password is c0rrecthorse":             true,
		"deploy with plain-words-value":                  true,
		strings.Repeat("long ", 200):                     true,
		"the API token is read from $SERVICE_TOKEN":      false,
		"connect to postgres://app:$PASSWORD@db/prod":    false,
		"the tokenizer lives in pkg/token; run make -j8": false,
	} {
		if err := Admit(text, "", []string{"plain-words-value", "8"}); (err != nil) != refused {
			t.Errorf("%.60q: %v", text, err)
		}
	}
}

func TestTheRelevantFactComesFirstAndTheAllowanceHolds(t *testing.T) {
	facts := []*coveyv1.Memory{{Text: "The billing tests need Redis."}}
	for i := range 500 {
		facts = append(facts, &coveyv1.Memory{Text: fmt.Sprintf("The tests of package p%d are slow.", i)})
	}
	picked := Relevant(facts, "Fix the BILLING tests")
	if picked[0] != facts[0] || picked[1] != facts[500] || len(picked) > allowanceBytes/factOverhead {
		t.Errorf("picked %d, from %v", len(picked), picked[:2])
	}
}
