package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// Azure is a caller's account at Microsoft.
type Azure struct{ Caller }

const azureScope = "https://cognitiveservices.azure.com/.default"

// Chain looks at a token in the environment, a service principal and az's login, in that order.
func (a Azure) Chain(ctx context.Context) (Authorizer, time.Time, error) {
	if token := a.Env.Get("AZURE_OPENAI_AD_TOKEN"); token != "" {
		return Bearer(token), time.Time{}, nil
	}
	if secret := a.Env.Get("AZURE_CLIENT_SECRET"); secret != "" {
		authority := strings.TrimRight(cmp.Or(a.Env.Get("AZURE_AUTHORITY_HOST"), "https://login.microsoftonline.com"), "/")
		principal := clientcredentials.Config{
			ClientID: a.Env.Get("AZURE_CLIENT_ID"), ClientSecret: secret, Scopes: []string{azureScope}, AuthStyle: oauth2.AuthStyleInParams,
			TokenURL: authority + "/" + url.PathEscape(a.Env.Get("AZURE_TENANT_ID")) + "/oauth2/v2.0/token",
		}
		token, err := principal.Token(context.WithValue(ctx, oauth2.HTTPClient, a.HTTP))
		if err != nil {
			return nil, time.Time{}, err
		}
		return Bearer(token.AccessToken), token.Expiry, nil
	}
	output, err := a.shell(ctx, "az account get-access-token --output json --scope "+azureScope).Output()
	token := gjson.GetBytes(output, "accessToken").Str
	if err != nil || token == "" {
		return nil, time.Time{}, errors.New("set AZURE_API_KEY, or run `covey auth login azure` or `az login`")
	}
	return Bearer(token), time.Unix(gjson.GetBytes(output, "expires_on").Int(), 0), nil
}
