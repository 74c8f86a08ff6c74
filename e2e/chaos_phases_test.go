package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"google.golang.org/protobuf/encoding/protodelim"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

// fullCampaign is the number of kills from which every victim must have died in every phase.
const fullCampaign = 1000

var (
	victims = []string{"client", "daemon", "worker", "all"}
	phases  = []string{"model", "compaction", "edit", "patch", "command", "merge", "undo", "between"}
)

type cell struct{ victim, phase string }

// No tool worker takes part in an undo.
func (c cell) possible() bool { return c != cell{"worker", "undo"} }

// A killCount counts kills. One counts in each phase that was under way, since subagents overlap.
type killCount struct {
	kills int
	cells map[cell]int
}

func (k *killCount) add(victim string, underWay map[string]bool) {
	if k.kills++; len(underWay) == 0 {
		k.cells[cell{victim, "between"}]++
	}
	for phase := range underWay {
		k.cells[cell{victim, phase}]++
	}
}

// wanted lists the cells that killing a command can fill and that hold under 1% of the kills, the emptiest first.
func (k *killCount) wanted(command string) (short []cell) {
	for _, victim := range victims {
		for _, phase := range phases {
			c := cell{victim, phase}
			if c.possible() && phase != "between" && (phase == "undo") == (command != "resume") && k.cells[c] <= k.kills/100 {
				short = append(short, c)
			}
		}
	}
	slices.SortStableFunc(short, func(a, b cell) int { return k.cells[a] - k.cells[b] })
	return short
}

func (k *killCount) report(t *testing.T) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "\t%s\t\n", strings.Join(phases, "\t"))
	for _, victim := range victims {
		fmt.Fprint(table, victim, "\t")
		for _, phase := range phases {
			n := k.cells[cell{victim, phase}]
			fmt.Fprint(table, n, "\t")
			if n == 0 && k.kills >= fullCampaign && (cell{victim, phase}).possible() {
				t.Errorf("no kill of %s fell in the phase %s", victim, phase)
			}
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	t.Logf("%d kills\n%s", k.kills, &text)
}

// watchPhases returns a function that says what is under way: the requests that the model is serving,
// and the work that the host has journalled from now on and not finished.
func (u *user) watchPhases() func() map[string]bool {
	entries := filepath.Join(u.Env().DataDir(), "host", "journal", "*", "[^.]*")
	past := map[string]bool{}
	for _, entry := range must(filepath.Glob(entries)) {
		past[entry] = true
	}
	return func() map[string]bool {
		underWay := map[string]bool{}
		for _, request := range u.Model.Serving() {
			if request.Holds("<transcript>") {
				underWay["compaction"] = true
			} else if len(request.Tools) > 0 {
				underWay["model"] = true
			}
		}
		for _, entry := range must(filepath.Glob(entries)) {
			if past[entry] {
				continue
			} else if phase, done := phaseOf(entry); done {
				past[entry] = true
			} else if phase != "" {
				underWay[phase] = true
			}
		}
		return underWay
	}
}

func phaseOf(entry string) (phase string, done bool) {
	content, _ := os.ReadFile(entry)
	for reader, record := bytes.NewReader(content), new(hostv1.JournalEntry); protodelim.UnmarshalFrom(reader, record) == nil; {
		switch {
		case record.GetDone():
			return "", true
		case record.GetPlannedMerge() != nil:
			phase = "merge"
		case len(record.GetPlannedChanges()) > 0:
			phase = "undo"
		case len(record.GetWrites()) > 1:
			phase = "patch"
		case len(record.GetWrites()) == 1:
			phase = "edit"
		default:
			phase = "command"
		}
	}
	return phase, false
}
