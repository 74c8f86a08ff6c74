package gateway

import (
	"context"

	"github.com/covey-dev/covey/internal/agent"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ListModels implements the API.
func (g *Gateway) ListModels(ctx context.Context, req *coveyv1.ListModelsRequest) (*coveyv1.ListModelsResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	response := &coveyv1.ListModelsResponse{}
	if response.Models, err = g.Models.List(ctx, j.Config, j.Env, req.GetAll()); err != nil {
		return nil, invalid("%v", err)
	}
	if model, err := g.Models.Model(ctx, j.Config, j.Env, ""); err == nil {
		response.DefaultModel = model.ID
	}
	return response, nil
}

// Diagnose implements the API.
func (g *Gateway) Diagnose(ctx context.Context, req *coveyv1.DiagnoseRequest) (*coveyv1.DiagnoseResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	check := &coveyv1.Check{Name: "model", Health: coveyv1.Health_HEALTH_OK}
	if model, err := g.Models.Model(ctx, j.Config, j.Env, ""); err != nil {
		check.Health, check.Detail = coveyv1.Health_HEALTH_BROKEN, err.Error()
	} else {
		check.Detail = model.ID
	}
	place := &coveyv1.Session{Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Tenant: tenant(ctx)}
	host, err := g.Host.Diagnose(ctx, &hostv1.DiagnoseRequest{Sandbox: j.Sandbox(j.Agents[agent.Build], place, nil, 0)})
	checks := append([]*coveyv1.Check{check, j.LanguageCheck()}, g.checkExtensions(ctx, j)...)
	return &coveyv1.DiagnoseResponse{Checks: append(checks, host.GetChecks()...)}, err
}
