package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"cloud.google.com/go/auth/credentials"
	"github.com/tidwall/gjson"
)

// Google is a caller's account at Google.
type Google struct{ Caller }

// file returns the application default credentials, or nil if there are none.
func (g Google) file() ([]byte, error) {
	if path := g.Env.Get("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		return os.ReadFile(path)
	}
	dir := cmp.Or(g.Env.Get("CLOUDSDK_CONFIG"), filepath.Join(g.Env.Home(), ".config", "gcloud"))
	data, err := os.ReadFile(filepath.Join(dir, "application_default_credentials.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// DefaultProject is the project from the environment or the credentials, or "".
func (g Google) DefaultProject() string {
	if project := cmp.Or(g.Env.Get("GOOGLE_VERTEX_PROJECT"), g.Env.Get("GOOGLE_CLOUD_PROJECT"), g.Env.Get("GCLOUD_PROJECT")); project != "" {
		return project
	}
	data, _ := g.file() // Chain reports a file that cannot be read.
	return cmp.Or(gjson.GetBytes(data, "project_id").Str, gjson.GetBytes(data, "quota_project_id").Str)
}

// Chain looks at GOOGLE_APPLICATION_CREDENTIALS, gcloud's login and the machine, in that order.
func (g Google) Chain(ctx context.Context) (Authorizer, time.Time, error) {
	data, err := g.file()
	if err != nil {
		return nil, time.Time{}, err
	}
	if data == nil {
		return g.machine(ctx)
	}
	found, err := credentials.NewCredentialsFromJSON(credentials.CredType(gjson.GetBytes(data, "type").Str), data, &credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, Client: g.HTTP,
		Logger: slog.New(slog.DiscardHandler), // The default one can be made to log tokens.
	})
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("reading Google's credentials file: %w", err)
	}
	token, err := found.Token(ctx)
	if err != nil {
		return nil, time.Time{}, err
	}
	return func(r *http.Request) error {
		if project := gjson.GetBytes(data, "quota_project_id").Str; project != "" {
			r.Header.Set("X-Goog-User-Project", project)
		}
		return Bearer(token.Value)(r)
	}, token.Expiry, nil
}

func (g Google) machine(ctx context.Context) (Authorizer, time.Time, error) {
	none := errors.New("run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS")
	host := cmp.Or(g.Env.Get("GCE_METADATA_HOST"), "169.254.169.254")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/computeMetadata/v1/instance/service-accounts/default/token", nil)
	if err != nil {
		return nil, time.Time{}, none
	}
	request.Header.Set("Metadata-Flavor", "Google")
	response, err := metadataClient().Do(request)
	if err != nil {
		return nil, time.Time{}, none
	}
	defer response.Body.Close()
	var token struct {
		Value   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	if json.NewDecoder(response.Body).Decode(&token) != nil || token.Value == "" {
		return nil, time.Time{}, none
	}
	return Bearer(token.Value), time.Now().Add(time.Duration(token.Seconds) * time.Second), nil
}
