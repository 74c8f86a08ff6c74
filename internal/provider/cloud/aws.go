package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sso"
	"github.com/aws/aws-sdk-go-v2/service/ssooidc"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// AWS is a caller's account at Amazon. Profile is one from the configuration, if any.
type AWS struct {
	Caller
	Profile, Region string
}

// DefaultRegion is the region from the environment or the profile.
func (a AWS) DefaultRegion() string {
	if region := cmp.Or(a.Env.Get("AWS_REGION"), a.Env.Get("AWS_DEFAULT_REGION")); region != "" {
		return region
	}
	profile, _ := a.profile(context.Background()) // Chain reports a broken one.
	return cmp.Or(profile.Region, "us-east-1")
}

func (a AWS) profile(ctx context.Context) (awsconfig.SharedConfig, error) {
	name := cmp.Or(a.Profile, a.Env.Get("AWS_PROFILE"))
	profile, err := awsconfig.LoadSharedConfigProfile(ctx, cmp.Or(name, "default"), func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{cmp.Or(a.Env.Get("AWS_CONFIG_FILE"), filepath.Join(a.Env.Home(), ".aws", "config"))}
		o.CredentialsFiles = []string{cmp.Or(a.Env.Get("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(a.Env.Home(), ".aws", "credentials"))}
	})
	if _, absent := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); absent && name == "" {
		return profile, nil
	}
	return profile, err
}

// Chain looks at the configured profile, the environment's keys, a web identity, the environment's
// profile, the container and the machine, in that order. What it finds signs requests to Bedrock.
func (a AWS) Chain(ctx context.Context) (Authorizer, time.Time, error) {
	var source aws.CredentialsProvider
	switch token := a.Env.Get("AWS_WEB_IDENTITY_TOKEN_FILE"); {
	case a.Profile == "" && a.Env.Get("AWS_ACCESS_KEY_ID") != "":
		source = a.environment()
	case a.Profile == "" && token != "":
		source = a.webIdentity(token, a.Env.Get("AWS_ROLE_ARN"), a.Env.Get("AWS_ROLE_SESSION_NAME"))
	default:
		profile, err := a.profile(ctx)
		if err != nil {
			return nil, time.Time{}, err
		}
		source = a.fromProfile(&profile)
	}
	found, err := source.Retrieve(ctx)
	sign := func(r *http.Request) error {
		body, err := r.GetBody()
		if err != nil {
			return err
		}
		hash := sha256.New()
		if _, err := io.Copy(hash, body); err != nil {
			return err
		}
		return v4.NewSigner().SignHTTP(r.Context(), found, r, hex.EncodeToString(hash.Sum(nil)), "bedrock", a.Region, time.Now())
	}
	return sign, found.Expires, err
}

func (a AWS) fromProfile(p *awsconfig.SharedConfig) aws.CredentialsProvider {
	var source aws.CredentialsProvider
	switch {
	case p.Source != nil:
		source = a.fromProfile(p.Source)
	case p.Credentials.HasKeys():
		source = credentials.StaticCredentialsProvider{Value: p.Credentials}
	case p.CredentialSource == "Environment":
		source = a.environment()
	case p.WebIdentityTokenFile != "":
		return a.webIdentity(p.WebIdentityTokenFile, p.RoleARN, p.RoleSessionName)
	case p.SSOAccountID != "":
		source = a.singleSignOn(p)
	case p.CredentialProcess != "":
		source = a.process(p.CredentialProcess)
	default:
		source = aws.CredentialsProviderFunc(a.ambient)
	}
	if p.RoleARN == "" {
		return source
	}
	return stscreds.NewAssumeRoleProvider(a.sts(source), p.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID = p.RoleSessionName, optional(p.ExternalID)
	})
}

func (a AWS) environment() aws.CredentialsProvider {
	return credentials.NewStaticCredentialsProvider(a.Env.Get("AWS_ACCESS_KEY_ID"), a.Env.Get("AWS_SECRET_ACCESS_KEY"), a.Env.Get("AWS_SESSION_TOKEN"))
}

func (a AWS) endpoint(service string) *string {
	return optional(cmp.Or(a.Env.Get("AWS_ENDPOINT_URL_"+service), a.Env.Get("AWS_ENDPOINT_URL")))
}

func (a AWS) sts(source aws.CredentialsProvider) *sts.Client {
	return sts.New(sts.Options{Region: a.Region, HTTPClient: a.HTTP, Credentials: source, BaseEndpoint: a.endpoint("STS")})
}

func (a AWS) webIdentity(tokenFile, role, session string) aws.CredentialsProvider {
	return stscreds.NewWebIdentityRoleProvider(a.sts(nil), role, stscreds.IdentityTokenFile(tokenFile),
		func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = session })
}

func (a AWS) singleSignOn(p *awsconfig.SharedConfig) aws.CredentialsProvider {
	region, cacheKey := p.SSORegion, p.SSOStartURL
	if p.SSOSession != nil {
		region, cacheKey = p.SSOSession.SSORegion, p.SSOSession.Name
	}
	standard, _ := ssocreds.StandardCachedTokenFilepath(cacheKey) // Only its name is of use: its folder is this process's.
	cache := filepath.Join(a.Env.Home(), ".aws", "sso", "cache", filepath.Base(standard))
	client := sso.New(sso.Options{Region: region, HTTPClient: a.HTTP, BaseEndpoint: a.endpoint("SSO")})
	return ssocreds.New(client, p.SSOAccountID, p.SSORoleName, p.SSOStartURL, func(o *ssocreds.Options) {
		o.CachedTokenFilepath = cache
		if p.SSOSession != nil {
			refresher := ssooidc.New(ssooidc.Options{Region: region, HTTPClient: a.HTTP, BaseEndpoint: a.endpoint("SSO_OIDC")})
			o.SSOTokenProvider = ssocreds.NewSSOTokenProvider(refresher, cache)
		}
	})
}

func (a AWS) process(command string) aws.CredentialsProvider {
	source := processcreds.NewProviderCommand(processcreds.NewCommandBuilderFunc(func(ctx context.Context) (*exec.Cmd, error) {
		return a.shell(ctx, command), nil
	}))
	return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		found, err := source.Retrieve(ctx)
		if err != nil { // The SDK's message quotes the command's output, which may hold keys.
			return found, errors.New("the profile's credential_process failed, or did not print credentials")
		}
		return found, nil
	})
}

// ambient asks the container or the machine for its role.
func (a AWS) ambient(ctx context.Context) (aws.Credentials, error) {
	address := a.Env.Get("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if path := a.Env.Get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		address = "http://169.254.170.2" + path
	}
	if address != "" {
		token := a.Env.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
		if file := a.Env.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
			content, err := os.ReadFile(file)
			if err != nil {
				return aws.Credentials{}, err
			}
			token = strings.TrimSpace(string(content))
		}
		return endpointcreds.New(address, func(o *endpointcreds.Options) { o.HTTPClient, o.AuthorizationToken = metadataClient(), token }).Retrieve(ctx)
	}
	const advice = "set AWS_PROFILE, AWS_ACCESS_KEY_ID or AWS_BEARER_TOKEN_BEDROCK"
	if strings.EqualFold(a.Env.Get("AWS_EC2_METADATA_DISABLED"), "true") {
		return aws.Credentials{}, errors.New(advice)
	}
	client := imds.New(imds.Options{
		Endpoint:          cmp.Or(a.Env.Get("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "http://169.254.169.254"),
		ClientEnableState: imds.ClientEnabled, HTTPClient: metadataClient(), Retryer: aws.NopRetryer{},
	})
	found, err := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client }).Retrieve(ctx)
	if err != nil {
		return found, fmt.Errorf("%s (this machine has no role)", advice)
	}
	return found, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
