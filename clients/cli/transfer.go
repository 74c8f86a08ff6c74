package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/archive"
	"github.com/covey-dev/covey/clients/opencode"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const importBatchBytes = 1 << 20

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [ID]",
		Short: "Write a session and its subagents to stdout",
		Args:  cobra.MaximumNArgs(1),
	}
	id := sessionFlag(cmd)
	format := choiceFlag(cmd, "format", "opencode holds one session's conversation, without its subagents'", "covey", "opencode")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, session, err := a.sessionOfArgs(ctx, args, *id, latest)
		if err != nil {
			return err
		}
		if format.value == "opencode" {
			return opencode.Export(a.stdout, session, logsOf(ctx, client, session))
		}
		if session.GetParentId() != "" {
			return fmt.Errorf("%s is a subagent; export its job, %s, or use --format opencode", session.GetId(), session.GetRootId())
		}
		subagents, err := subagentsOf(ctx, client, session)
		if err != nil {
			return err
		}
		return archive.Write(a.stdout, logsOf(ctx, client, slices.Insert(subagents, 0, session)...))
	}
	return cmd
}

// logsOf yields each session's events up to its given state, so that a running job has an end.
func logsOf(ctx context.Context, client *sdk.Client, sessions ...*coveyv1.Session) iter.Seq2[*coveyv1.Event, error] {
	return func(yield func(*coveyv1.Event, error) bool) {
		for _, session := range sessions {
			for event, err := range client.Events(ctx, session.GetId()) {
				if !yield(event, err) || err != nil {
					return
				}
				if event.GetSeq() == session.GetLastSeq() {
					break
				}
			}
		}
	}
}

func (a *app) importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Make a session of this project from Covey's or OpenCode's export; - reads stdin",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in, name := a.stdin, "stdin"
			if args[0] != "-" {
				file, err := os.Open(a.path(args[0]))
				if err != nil {
					return err
				}
				defer file.Close()
				in, name = file, args[0]
			}
			session, err := a.upload(cmd.Context(), readExport(in))
			if err != nil {
				return fmt.Errorf("cannot import %s: %s", name, status.Convert(err).Message())
			}
			a.note("`covey run -s %s` goes on with it", session.GetId())
			return a.say("%s", session.GetId())
		},
	}
}

func readExport(in io.Reader) iter.Seq2[*coveyv1.Event, error] {
	text := bufio.NewReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	if archive.Recognise(text) {
		return archive.Read(text)
	}
	return func(yield func(*coveyv1.Event, error) bool) {
		events, err := opencode.Import(text)
		if err != nil {
			yield(nil, err)
		}
		for _, event := range events {
			if !yield(event, nil) {
				return
			}
		}
	}
}

// upload stores events as a new session. After an error it abandons the stream, so nothing is stored.
func (a *app) upload(ctx context.Context, events iter.Seq2[*coveyv1.Event, error]) (_ *coveyv1.Session, err error) {
	batch, size := &coveyv1.ImportSessionRequest{}, 0
	if batch.Directory, err = a.workDir(); err != nil {
		return nil, err
	}
	if batch.Project, err = a.project(); err != nil {
		return nil, err
	}
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	stream, err := client.ImportSession(ctx)
	if err != nil {
		return nil, err
	}
	var sendErr error
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		eventSize := proto.Size(event)
		if size > 0 && size+eventSize > importBatchBytes {
			if sendErr = stream.Send(batch); sendErr != nil {
				break
			}
			batch, size = &coveyv1.ImportSessionRequest{}, 0
		}
		batch.Events, size = append(batch.Events, event), size+eventSize
	}
	if sendErr == nil {
		sendErr = stream.Send(batch)
	}
	// After EOF, the server's reason comes as its reply.
	if sendErr != nil && !errors.Is(sendErr, io.EOF) {
		return nil, sendErr
	}
	imported, err := stream.CloseAndRecv()
	return imported.GetSession(), err
}
