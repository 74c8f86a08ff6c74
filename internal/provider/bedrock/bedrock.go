// Package bedrock speaks Amazon Bedrock's Converse protocol, and carries other protocols' bodies.
package bedrock

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/auth"

	"github.com/covey-dev/covey/internal/provider/wire"
)

// client sends the body in place of the SDK's. It has no credentials: the target signs the result.
func client(call *wire.Call, body []byte) *sdk.Client {
	return sdk.New(sdk.Options{
		Region: call.Cloud.Region, BaseEndpoint: &call.BaseURL, HTTPClient: call.Sending(body), Retryer: aws.NopRetryer{},
		AuthSchemeResolver: anonymous{},
	})
}

// Invoke sends a body in the model's own protocol, and hands each event to handle.
func Invoke(ctx context.Context, call *wire.Call, body []byte, handle func(event []byte) error) error {
	out, err := client(call, body).InvokeModelWithResponseStream(ctx, &sdk.InvokeModelWithResponseStreamInput{
		ModelId: &call.Model.ID, ContentType: new("application/json"), Body: []byte("{}"),
	})
	if err != nil {
		return err
	}
	stream := out.GetStream()
	defer stream.Close()
	for event := range stream.Events() {
		if chunk, ok := event.(*types.ResponseStreamMemberChunk); ok {
			if err := handle(chunk.Value.Bytes); err != nil {
				return err
			}
		}
	}
	return classify(stream.Err())
}

// classify reads an exception that came in mid-stream.
func classify(err error) error {
	if exception, ok := errors.AsType[smithy.APIError](err); ok {
		return wire.Classify(0, nil, wire.JSON(wire.Object{"message": exception.ErrorCode() + ": " + exception.ErrorMessage()}))
	}
	return err
}

type anonymous struct{}

func (anonymous) ResolveAuthSchemes(context.Context, *sdk.AuthResolverParameters) ([]*auth.Option, error) {
	return []*auth.Option{{SchemeID: auth.SchemeIDAnonymous}}, nil
}
