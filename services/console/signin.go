package console

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// signInTime bounds how long a stranger can have the server poll the issuer.
const signInTime = 10 * time.Minute

// SignIn implements the API.
func (s *Service) SignIn(_ *coveyv1.SignInRequest, stream coveyv1.ConsoleService_SignInServer) error {
	if s.Issuer == nil {
		return status.Error(codes.FailedPrecondition, "this server takes only API tokens")
	}
	ctx, cancel := context.WithTimeout(stream.Context(), signInTime)
	defer cancel()
	where, err := s.Issuer.Login(ctx)
	if err != nil {
		return err
	}
	client := oauth2.Config{ClientID: where.GetClientId(), Scopes: where.GetScopes(), Endpoint: oauth2.Endpoint{
		DeviceAuthURL: where.GetDeviceUrl(), TokenURL: where.GetTokenUrl(), AuthStyle: oauth2.AuthStyleInParams,
	}}
	device, err := client.DeviceAuth(ctx)
	if err != nil {
		return status.Errorf(codes.Unavailable, "cannot begin to sign in: %v", err)
	}
	if err := stream.Send(&coveyv1.SignInResponse{Url: cmp.Or(device.VerificationURIComplete, device.VerificationURI), Code: device.UserCode}); err != nil {
		return err
	}
	token, err := client.DeviceAccessToken(ctx, device)
	if err != nil {
		return status.Errorf(codes.Unauthenticated, "signing in failed: %v", err)
	}
	identity, _ := token.Extra("id_token").(string)
	if identity == "" {
		return status.Error(codes.Unauthenticated, "the issuer gave no ID token")
	}
	return stream.Send(&coveyv1.SignInResponse{Token: identity})
}
