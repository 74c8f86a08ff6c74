package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

// API calls a server that speaks JSON and gives its reasons in a "message", as both kinds of engine do.
type API struct {
	Base   string
	Client *http.Client
}

type refusal struct {
	status  int
	Message string
}

func (r *refusal) Error() string { return strings.Join(strings.Fields(r.Message), " ") }

// Missing reports whether the server answered that there is no such thing.
func Missing(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == http.StatusNotFound
}

// Call sends in and decodes the answer into out. Either may be nil.
func (a API) Call(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.Base+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		r := &refusal{status: response.StatusCode}
		_ = json.Unmarshal(answer, r) // A proxy may answer in its own way.
		r.Message = cmp.Or(r.Message, response.Status)
		return r
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(answer, out)
}
