package workflows

import "time"

// Names by which Temporal knows the workflow, its signal and its activities.
const (
	TaskQueue     = "covey"
	AgentWorkflow = "Agent"
	// WakeSignal tells a workflow that its log or a child's has news. It carries nothing, and one
	// too many does no harm.
	WakeSignal = "wake"

	// These activities take a Turn and return the next one.
	Decide    = "Decide"
	CallModel = "CallModel"
	CheckLoop = "CheckLoop"
	RunTools  = "RunTools"
	Compact   = "Compact"
	Check     = "Check"
	Finish    = "Finish"
	Wake      = "Wake"

	// These take an Aside and return nothing.
	NameSession = "NameSession"
	Announce    = "Announce"
)

// What a Turn's Next holds when it is not an activity.
const (
	Wait = "Wait"
	Done = "Done"
)

// Turn is all that Temporal holds of an agent: references into the log, and what to do next.
type Turn struct {
	Session string `json:"session"`
	// Epoch is claimed by the first activity, and fences every earlier workflow of the session.
	Epoch int64  `json:"epoch,omitempty"`
	Next  string `json:"next,omitempty"`
	// Slow says that Next has outlasted, or would outlast, the time allowed to a local activity.
	Slow bool `json:"slow,omitempty"`
	// Until ends a Wait that no signal has ended.
	Until time.Time `json:"until,omitzero"`
	// Slot says that the agent has a place among its job's running subagents.
	Slot bool `json:"slot,omitempty"`
	// Cancelled says that the agent's children have been told to stop.
	Cancelled bool `json:"cancelled,omitempty"`

	// Spawn lists children to start. Spawned is the event that started the last of them.
	Spawn   []string `json:"spawn,omitempty"`
	Spawned int64    `json:"spawned,omitempty"`
	Asides  []Aside  `json:"asides,omitempty"`
}

// Aside is an activity that runs beside the loop, and whose failure harms no job.
type Aside struct {
	Activity string `json:"activity"`
	Session  string `json:"session"`
	// Seq is the event that it is about.
	Seq int64 `json:"seq"`
}
