package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// withhold returns a request as a cluster may see it: a caller, at any depth, has no environment
// and none of the configuration's secrets.
func withhold(request any) (any, error) {
	sent := proto.Clone(request.(proto.Message))
	return sent, protorange.Range(sent.ProtoReflect(), func(values protopath.Values) error {
		if message, is := values.Index(-1).Value.Interface().(protoreflect.Message); is {
			if caller, is := message.Interface().(*coveyv1.Caller); is {
				return makePortable(caller)
			}
		}
		return nil
	})
}

func makePortable(caller *coveyv1.Caller) error {
	if caller.Environment = nil; len(caller.GetConfig()) == 0 {
		return nil // The server supplies one.
	}
	cfg := &config.Config{}
	err := json.Unmarshal(caller.GetConfig(), cfg)
	if err != nil {
		return fmt.Errorf("the caller's configuration is not valid: %w", err)
	}
	caller.Config, err = json.Marshal(cfg.Portable())
	return err
}

func withholdUnary(ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	request, err := withhold(request)
	if err != nil {
		return err
	}
	return invoke(ctx, method, request, response, conn, opts...)
}

func withholdStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, opts...)
	return withholding{stream}, err
}

type withholding struct{ grpc.ClientStream }

func (w withholding) SendMsg(request any) error {
	request, err := withhold(request)
	if err != nil {
		return err
	}
	return w.ClientStream.SendMsg(request)
}
