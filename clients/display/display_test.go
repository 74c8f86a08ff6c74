package display

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var awkward = rapid.Custom(func(t *rapid.T) string {
	pieces := []string{"a", " ", "漢字", "👩‍👩‍👧", "e\u0301", "\x1b[2J", "\x1b]0;x\a", "\r", "\n", "\t", "\x9b", "\u009b", "\u202e", "\x7f", "\xff"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), "")
})

const dangerous = "\x1b\a\r\x7f\u009b\u202e"

func TestNoTextCommandsTheTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := awkward.Draw(t, "text")
		if safe := Text(s); !utf8.ValidString(safe) || strings.ContainsAny(strings.ReplaceAll(safe, "\r\n", ""), dangerous) || Text(safe) != safe {
			t.Fatalf("Text = %q", safe)
		}
		if line := Line(s); strings.ContainsAny(line, dangerous+"\n\t") {
			t.Fatalf("Line = %q", line)
		}
		s = strings.ToValidUTF8(s, "")
		encoded, err := JSON(&coveyv1.Notice{Text: s})
		var decoded struct{ Text string }
		if err != nil || strings.ContainsAny(string(encoded), dangerous+"\n") || json.Unmarshal(encoded, &decoded) != nil || decoded.Text != s {
			t.Fatalf("JSON = %q, %v", encoded, err)
		}
	})
}

func TestControlCharactersStayVisible(t *testing.T) {
	if got := Text("rm -rf ~\r\x1b[Kls 漢\n"); got != `rm -rf ~\x0d\x1b[Kls 漢`+"\n" {
		t.Error(got)
	}
}

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Count(999), "999"}, {Count(12345), "12.3k"}, {Count(99_960), "100k"}, {Count(999_600), "1.0M"},
		{Duration(61 * time.Second), "1m01s"}, {Duration(49 * time.Hour), "2d01h"},
		{Cost(&coveyv1.Usage{}), "$0.00"}, {Cost(&coveyv1.Usage{Cost: 0.00012}), "$0.000120"},
		{Cost(&coveyv1.Usage{Unpriced: true}), "unknown"}, {Cost(&coveyv1.Usage{Cost: 1.5, Unpriced: true}), "$1.50 + unknown"},
		{Cut("漢字漢", 6), "漢字漢"}, {Cut("漢字漢", 5), "漢字…"}, {Cut("漢字漢", 4), "漢…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

var start = time.Unix(1_700_000_000, 0)

func agent(id, parent, title string, status coveyv1.Status) *coveyv1.Session {
	at := timestamppb.New(start)
	return &coveyv1.Session{
		Id: id, ParentId: parent, Agent: "general", Title: title, Status: status, Created: at, Updated: at, TurnStarted: at,
		Usage: &coveyv1.Usage{InputTokens: 1200, OutputTokens: 34},
	}
}

func jobOf(agents ...*coveyv1.Session) *sdk.Job {
	job := sdk.NewJob(agent("root", "", "Fix it", coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS), 0, false)
	job.Apply(&coveyv1.WatchResponse{Sessions: agents})
	return job
}

func drawn(job *sdk.Job, width, height int) (text string) {
	for _, row := range Tree(job, start.Add(75*time.Second), width, height) {
		text += "\n" + row.Text
	}
	return text
}

func TestTreeShowsWhatEachAgentOfTheTurnDoes(t *testing.T) {
	working, done := agent("a", "root", "Port", coveyv1.Status_STATUS_CALLING_TOOLS), agent("b", "root", "Test", coveyv1.Status_STATUS_IDLE)
	working.Activity = "bash go test ./internal/transcript/... -run Fold"
	done.Ended, done.Updated = &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED}, timestamppb.New(start.Add(9*time.Second))
	earlier := agent("c", "root", "Of an earlier turn", coveyv1.Status_STATUS_IDLE)
	earlier.Updated = timestamppb.New(start.Add(-time.Second))
	want := `
general Fix it                 waiting for subagents             1.2k tok  1m15s
├ general Port                 bash go test ./internal/transcr…  1.2k tok  1m15s
│ └ general 漢字               thinking                          1.2k tok  1m15s
└ general Test                 finished                          1.2k tok     9s`
	if got := drawn(jobOf(working, done, earlier, agent("d", "a", "漢字", coveyv1.Status_STATUS_THINKING)), 80, 20); got != want {
		t.Errorf("got%s\nwant%s", got, want)
	}
}

func TestAGrandchildThatWaitsShowsAmongAThousand(t *testing.T) {
	agents := []*coveyv1.Session{agent("z", "0999", "needs you", coveyv1.Status_STATUS_WAITING_FOR_USER)}
	for i := range 1000 {
		agents = append(agents, agent(fmt.Sprintf("%04d", i), "root", "child", coveyv1.Status_STATUS_QUEUED))
	}
	got := drawn(jobOf(agents...), 79, 20)
	if strings.Count(got, "\n") != 20 || !strings.Contains(got, "  └ general needs you") || !strings.HasSuffix(got, "… 983 more: 983 queued") {
		t.Error(got)
	}
}

func TestTreeFitsAnyTerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := []string{"root"}
		var agents []*coveyv1.Session
		for i := range rapid.IntRange(0, 30).Draw(t, "agents") {
			a := agent(fmt.Sprint(i), rapid.SampledFrom(ids).Draw(t, "parent"), awkward.Draw(t, "title"), coveyv1.Status(rapid.Int32Range(1, 8).Draw(t, "status")))
			a.Activity = awkward.Draw(t, "activity")
			ids, agents = append(ids, a.Id), append(agents, a)
		}
		width, height := rapid.IntRange(0, 120).Draw(t, "width"), rapid.IntRange(1, 24).Draw(t, "height")
		rows := Tree(jobOf(agents...), start, width, height)
		if len(rows) != min(height, len(agents)+1) {
			t.Fatalf("%d rows", len(rows))
		}
		for _, row := range rows {
			if Width(row.Text) > width || strings.ContainsAny(row.Text, dangerous+"\n\t") {
				t.Fatalf("%q", row.Text)
			}
		}
	})
}

func TestOutputCannotLeaveItsFence(t *testing.T) {
	if got, want := Fenced("````\n![](x)\n"), "`````\n````\n![](x)\n`````"; got != want {
		t.Errorf("got %q", got)
	}
}
