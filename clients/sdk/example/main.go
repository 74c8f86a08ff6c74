// Example runs its argument as a job in the working folder, allows what it asks, and prints its diff.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func main() {
	ctx := context.Background()
	project, err := sdk.OpenProject(ctx, ".")
	if err != nil {
		log.Fatal(err)
	}
	result, err := project.Run(ctx, strings.Join(os.Args[1:], " "), sdk.Handlers{
		Text: func(text string) { fmt.Fprint(os.Stderr, text) },
		Ask: func(ask *coveyv1.Ask) *coveyv1.Answer {
			if ask.GetKind() == coveyv1.AskKind_ASK_KIND_PERMISSION {
				return sdk.Allow()
			}
			return sdk.Refuse("nobody is here")
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%s", result.Answer, result.Diff)
}
