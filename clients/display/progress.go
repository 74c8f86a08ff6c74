package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const barWidth = 20

// Progress draws how far a job's map or best has got, with the time and cost still to go if the
// rest is like what has ended. It draws nothing for a job without one.
func Progress(job *sdk.Job, now time.Time, width int) []Row {
	root := job.Sessions[job.ID]
	batch := root.GetBatch()
	if batch.GetTotal() == 0 {
		return nil
	}
	done, total := int(batch.GetPassed()+batch.GetFailed()), int(batch.GetTotal())
	filled := done * barWidth / total
	line := fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), done, total)
	if batch.GetFailed() > 0 {
		line += fmt.Sprintf(", %d failed", batch.GetFailed())
	}
	spent, settled, ended, began := &coveyv1.Usage{}, &coveyv1.Usage{}, 0, now
	for _, session := range subagentsOfTurn(job) {
		if tally.Add(spent, session.GetUsage()); session.GetCreated().AsTime().Before(began) {
			began = session.GetCreated().AsTime()
		}
		if !sdk.Open(session) {
			if tally.Add(settled, session.GetUsage()); session.GetParentId() == job.ID {
				ended++
			}
		}
	}
	line += " · " + Cost(spent)
	if done > 0 && ended > 0 {
		line += " · " + Duration(now.Sub(began)*time.Duration(total-done)/time.Duration(done))
		if !spent.GetUnpriced() {
			line += " and " + Cost(&coveyv1.Usage{Cost: max(0, settled.GetCost()/float64(ended)*float64(total)-spent.GetCost())})
		}
		line += " to go"
	}
	return []Row{{Text: Cut(line, width)}}
}
