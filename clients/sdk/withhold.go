package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

type withCaller interface {
	proto.Message
	GetCaller() *coveyv1.Caller
}

// withhold returns a request as a cluster may see it: its caller has no environment, and none of
// the configuration's secrets.
func withhold(request any) (any, error) {
	carrier, is := request.(withCaller)
	if !is || carrier.GetCaller() == nil {
		return request, nil
	}
	carrier = proto.CloneOf(carrier)
	caller, cfg := carrier.GetCaller(), &config.Config{}
	err := json.Unmarshal(caller.GetConfig(), cfg)
	if err != nil {
		return nil, fmt.Errorf("the caller's configuration is not valid: %w", err)
	}
	caller.Environment = nil
	caller.Config, err = json.Marshal(cfg.Portable())
	return carrier, err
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
