package registry

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/provider/cloud"
	"github.com/covey-dev/covey/internal/provider/wire"
)

func (s *source) onCloud() bool {
	return slices.Contains([]string{"amazon-bedrock", "google-vertex", "google-vertex/anthropic", "azure"}, s.pkg(""))
}

// evident reports whether a provider that is not in the configuration, and is not missing a key,
// seems to be set up. It asks no server.
func (s *source) evident() bool {
	switch s.pkg("") {
	case "amazon-bedrock":
		return cmp.Or(s.key, s.env.Get("AWS_PROFILE"), s.env.Get("AWS_ACCESS_KEY_ID"), s.env.Get("AWS_WEB_IDENTITY_TOKEN_FILE")) != ""
	case "google-vertex", "google-vertex/anthropic":
		return cloud.Google{Caller: s.cloudCaller()}.DefaultProject() != ""
	case "azure":
		return cmp.Or(s.address(), s.azureResource()) != ""
	}
	return !s.builtin.Local || strings.HasPrefix(s.cfg.Model, s.id+"/") || s.address() != s.builtin.BaseURL
}

func (s *source) cloudCaller() cloud.Caller {
	return cloud.Caller{Env: s.env, HTTP: &http.Client{Transport: s.Transport(s.env)}}
}

// locate gives a target on a cloud its address and credentials.
func (s *source) locate(t *wire.Target) (err error) {
	var chain cloud.Chain
	caller := s.cloudCaller()
	switch t.Package {
	case "amazon-bedrock":
		account := s.aws()
		t.Cloud.Region, chain = account.Region, account.Chain
		t.BaseURL = cmp.Or(s.settings.Text("endpoint"), t.BaseURL, s.env.Get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), "https://bedrock-runtime."+account.Region+".amazonaws.com")
	case "google-vertex", "google-vertex/anthropic":
		chain, err = cloud.Google{Caller: caller}.Chain, s.locateVertex(t)
	case "azure":
		if err = s.locateAzure(t); t.Key != "" {
			return err
		}
		chain = cloud.Azure{Caller: caller}.Chain
	default:
		return nil
	}
	t.Cloud.Identity = caller.Identity(t.Package, t.Cloud.Region, s.settings.Text("profile"))
	if t.Cloud.Authorize = cloud.Bearer(t.Key); t.Key == "" {
		t.Cloud.Authorize = s.clouds.Authorizer(t.Cloud.Identity, chain)
	}
	return err
}

func (s *source) aws() cloud.AWS {
	account := cloud.AWS{Caller: s.cloudCaller(), Profile: s.settings.Text("profile"), Region: s.settings.Text("region")}
	if account.Region == "" {
		account.Region = account.DefaultRegion()
	}
	return account
}

// regional names the inference profile through which Bedrock serves a model in the caller's
// region. Claude and Nova cannot be called by their bare names.
func (s *source) regional(name string) string {
	if s.pkg("") != "amazon-bedrock" || !strings.HasPrefix(name, "anthropic.") && !strings.HasPrefix(name, "amazon.nova") {
		return name
	}
	region := s.aws().Region
	if strings.HasPrefix(region, "us-gov-") {
		return "us-gov." + name
	}
	area, _, _ := strings.Cut(region, "-")
	return cmp.Or(map[string]string{"us": "us.", "eu": "eu."}[area], "global.") + name
}

func (s *source) locateVertex(t *wire.Target) error {
	t.Cloud.Project = cmp.Or(s.settings.Text("project"), cloud.Google{Caller: s.cloudCaller()}.DefaultProject())
	t.Cloud.Region = cmp.Or(s.settings.Text("location"), s.env.Get("GOOGLE_VERTEX_LOCATION"), s.env.Get("GOOGLE_CLOUD_LOCATION"), s.env.Get("VERTEX_LOCATION"), "global")
	hosts := map[string]string{"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
	t.BaseURL = cmp.Or(t.BaseURL, "https://"+cmp.Or(hosts[t.Cloud.Region], t.Cloud.Region+"-aiplatform")+".googleapis.com")
	t.BaseURL, _, _ = strings.Cut(t.BaseURL, "/projects/") // OpenCode's addresses go on to name the project.
	if t.Cloud.Project == "" {
		return fmt.Errorf("provider %s needs a project: set GOOGLE_CLOUD_PROJECT or options.project", s.id)
	}
	return nil
}

func (s *source) azureResource() string {
	return cmp.Or(s.settings.Text("resourceName"), s.login.Metadata["resourceName"], s.env.Get("AZURE_RESOURCE_NAME"))
}

func (s *source) locateAzure(t *wire.Target) error {
	if resource := s.azureResource(); t.BaseURL == "" && resource == "" {
		return fmt.Errorf("provider %s needs an address: set AZURE_RESOURCE_NAME or AZURE_OPENAI_ENDPOINT", s.id)
	} else if t.BaseURL == "" {
		t.BaseURL = "https://" + resource + ".openai.azure.com"
	}
	if u, err := url.Parse(t.BaseURL); err == nil && u.Path == "" {
		t.BaseURL += "/openai"
	}
	switch version := url.QueryEscape(s.settings.Text("apiVersion")); {
	case s.settings["useDeploymentBasedUrls"] == true:
		t.BaseURL += "/deployments/" + url.PathEscape(t.Model.ID) + "?api-version=" + cmp.Or(version, "2024-10-21")
	case strings.HasSuffix(t.BaseURL, "/openai"): // The v1 API has no dated versions.
		t.BaseURL += "/v1"
	}
	return nil
}
