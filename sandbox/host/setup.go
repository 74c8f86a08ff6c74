package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/checkpoint"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/repository"
	"github.com/covey-dev/covey/sandbox/view"
)

const setupWithin = 30 * time.Minute

func isSetup(span *hostv1.Span) bool { return strings.HasPrefix(span.Log, "repositories/") }

// setUp returns the result of a workspace's set-up, which it runs unless the bucket has one.
func (s *Shared) setUp(from source, kind view.Kind, agent *hostv1.Sandbox) ([]*hostv1.Span, error) {
	settings, err := settingsOf(agent)
	if err != nil {
		return nil, err
	}
	v, discard, err := from.sketch(s.life, kind, checkpoint.Log{}, &hostv1.Checkpoint{})
	if err != nil {
		return nil, err
	}
	defer discard()
	inputs, err := from.setupInputs(v.Below())
	if err != nil {
		return nil, err
	}
	// Tools write the project's path into what they install.
	key := repository.Digest(from.workspace.Setup.GetCommand(), settings.Image, agent.Project, inputs)
	span := &hostv1.Span{Log: path.Join("repositories", from.history.Key, "setups", key), First: 1, Last: 1}
	defer from.laying.lock(span.Log)()
	log := from.tenant.log(span.Log)
	if cached, err := log.Last(s.life); cached != nil || err != nil {
		return []*hostv1.Span{span}, err
	}
	at := &place{project: from.project, sandbox: proto.CloneOf(agent), settings: settings, view: v}
	if err := s.runSetup(at, from.workspace.Setup.GetCommand()); err != nil {
		return nil, err
	}
	survey, surveyErr := v.Survey()
	differences, err := v.Differences(at.rules())
	if err = errors.Join(err, surveyErr); err != nil {
		return nil, err
	}
	body := &checkpoint.Body{Paths: checkpoint.Within(checkpoint.Changed(nil, survey), differences.Ignored), View: v}
	if err = log.Append(s.life, &hostv1.Checkpoint{Number: 1, First: 1}, body); errors.Is(err, bucket.ErrExists) {
		err = nil
	}
	return []*hostv1.Span{span}, err
}

// setupInputs describes the files on which a set-up's result depends.
func (from source) setupInputs(files layer.Stack) (string, error) {
	globs := from.workspace.Setup.GetInputs()
	if len(globs) == 0 {
		return from.id, nil
	}
	var described strings.Builder
	var failure error
	err := files.Walk(func(name string, node layer.Node) bool {
		if node.IsFile() && slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), name) }) {
			version, err := fileset.Version(node.Path)
			failure = errors.Join(failure, err)
			fmt.Fprintf(&described, "%q %s\n", name, version.GetHash())
		}
		return name != ".git"
	})
	if described.Len() == 0 { // Mistyped globs must not make one result serve for ever.
		return from.id, errors.Join(err, failure)
	}
	return described.String(), errors.Join(err, failure)
}

// runSetup runs the command in a sandbox like the agent's. For a while it does not try again for a
// job for which it has failed.
func (s *Shared) runSetup(at *place, command string) error {
	agent := at.sandbox
	s.state.Lock()
	failure := s.failedSetups[agent.RootId]
	s.state.Unlock()
	if failure != nil {
		return failure
	}
	agent.Id = "setup-" + at.view.State().Folder
	agent.ViewId, agent.Directory, agent.ReadOnly, agent.ReadRules = agent.Id, agent.Project, false, nil
	defer s.dropScratch(agent.Id)
	defer s.release(agent.Id)
	v, leave := s.visit(agent.Id)
	defer leave()
	arguments, _ := json.Marshal(map[string]any{"command": command, "timeout": setupWithin.Milliseconds()})
	r := &run{visit: v, place: at, host: s.Host, request: &hostv1.RunRequest{Call: &workerv1.Call{Id: agent.Id, Tool: "bash", Arguments: string(arguments)}}}
	return s.withWorker(v.ctx, v.agent, need{place: at}, func(w *worker) error {
		response, err := r.call(w, nil, func(string) {})
		if result := response.GetResult(); err == nil && (result.Failed || result.GetExitCode() != 0) {
			tail := valid(result.Output[max(0, len(result.Output)-2000):])
			err = status.Errorf(codes.FailedPrecondition, "the project's set-up command (sandbox.setup) failed: %s", tail)
			s.state.Lock()
			defer s.state.Unlock()
			s.failedSetups[agent.RootId] = err
		}
		return err
	})
}
