package httpapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/grpc"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/httpapi"
)

type service struct {
	coveyv1.UnimplementedCoveyServiceServer
	cancels atomic.Int64
}

func (s *service) Cancel(context.Context, *coveyv1.CancelRequest) (*coveyv1.CancelResponse, error) {
	s.cancels.Add(1)
	return &coveyv1.CancelResponse{}, nil
}

func (*service) Watch(req *coveyv1.WatchRequest, stream grpc.ServerStreamingServer[coveyv1.WatchResponse]) (err error) {
	for n := 1; n <= 1<<20 && err == nil; n <<= 10 {
		err = stream.Send(&coveyv1.WatchResponse{Deltas: []*coveyv1.Delta{{SessionId: req.GetSessionId(), Text: strings.Repeat("\n", n)}}})
	}
	return err
}

func serve(t *testing.T) (*service, *httptest.Server) {
	s, server := &service{}, grpc.NewServer()
	coveyv1.RegisterCoveyServiceServer(server, s)
	coveyv1.RegisterDaemonServiceServer(server, coveyv1.UnimplementedDaemonServiceServer{})
	handler, err := httpapi.New(server, 8<<20, coveyv1.CoveyService_ServiceDesc.ServiceName)
	if err != nil {
		t.Fatal(err)
	}
	web := httptest.NewUnstartedServer(nil)
	web.Config.Handler = httpapi.Loopback(web.Listener.Addr(), "secret", handler)
	web.Start()
	t.Cleanup(web.Close)
	return s, web
}

func post(t *testing.T, url, header, value string) (int, string) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer secret"}}
	if request.Header.Set(header, value); header == "Host" {
		request.Host = value
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestLoopbackRefusesStrangersWithNoEffect(t *testing.T) {
	s, web := serve(t)
	port := web.URL[strings.LastIndexByte(web.URL, ':'):]
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Authorization", "", 401}, {"Authorization", "Bearer other", 401},
		{"Origin", "https://page.test", 403}, {"Origin", "null", 403}, {"Origin", "http://127.0.0.1:1", 403},
		{"Host", "page.test" + port, 403},
		{"Origin", web.URL, 200}, {"Host", "localhost" + port, 200},
	} {
		got, body := post(t, web.URL+coveyv1.CoveyService_Cancel_FullMethodName, c.header, c.value)
		if ran := s.cancels.Swap(0) > 0; got != c.want || ran != (c.want == http.StatusOK) {
			t.Errorf("%v: got %d %s, and ran is %v", c, got, body, ran)
		}
	}
	if got, _ := post(t, web.URL+coveyv1.DaemonService_HandOver_FullMethodName, "Accept", "*/*"); got != http.StatusNotFound {
		t.Errorf("a service that was not named gave %d", got)
	}
}

func TestAStreamIsOneLineForEachMessage(t *testing.T) {
	_, web := serve(t)
	_, body := post(t, web.URL+coveyv1.CoveyService_Watch_FullMethodName, "Accept", "*/*")
	lines := strings.Split(body, "\n")
	if len(lines) != 5 || strings.Count(lines[2], `\n`) != 1<<20 || strings.Contains(lines[3], "error") {
		t.Errorf("got %.100q", lines)
	}
}

func TestBrowsersProtocolsStream(t *testing.T) {
	_, web := serve(t)
	for _, protocol := range []connect.ClientOption{connect.WithProtoJSON(), connect.WithGRPCWeb(), connect.WithClientOptions()} {
		request := connect.NewRequest(&coveyv1.WatchRequest{SessionId: "s"})
		request.Header().Set("Authorization", "Bearer secret")
		client := connect.NewClient[coveyv1.WatchRequest, coveyv1.WatchResponse](web.Client(), web.URL+coveyv1.CoveyService_Watch_FullMethodName, protocol)
		stream, err := client.CallServerStream(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for stream.Receive() {
			got += stream.Msg().GetDeltas()[0].GetSessionId()
		}
		if got != "sss" || stream.Err() != nil {
			t.Errorf("got %q, %v", got, stream.Err())
		}
	}
}
