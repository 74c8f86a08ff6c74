package e2e_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
)

func TestServeGivesAnAddressThatWorksUntilTheDaemonStops(t *testing.T) {
	u := newUser(t)
	serve := u.Command(u.context(), "serve")
	out, err := serve.StdoutPipe()
	u.must(err)
	u.must(serve.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	u.must(err)
	url, token, _ := strings.Cut(strings.TrimSpace(line), "/#token=")
	request, err := http.NewRequestWithContext(u.context(), http.MethodPost, url+"/covey.v1.CoveyService/ListSessions", strings.NewReader("{}"))
	u.must(err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	u.must(err)
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		t.Errorf("the API answered %s", response.Status)
	}
	u.covey("stop")
	if err := serve.Wait(); serve.ProcessState.ExitCode() != 1 {
		t.Errorf("serve ended with %v", err)
	}
}
