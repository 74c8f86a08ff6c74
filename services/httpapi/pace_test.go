package httpapi_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/httpapi"
)

// importer takes one message for each step, and ends when the steps do.
type importer struct {
	coveyv1.UnimplementedCoveyServiceServer
	steps chan string
}

func (i importer) ImportSession(stream grpc.ClientStreamingServer[coveyv1.ImportSessionRequest, coveyv1.ImportSessionResponse]) error {
	for want := range i.steps {
		if got, err := stream.Recv(); err != nil || got.GetProject() != want {
			return fmt.Errorf("got %v, %w", got, err)
		}
	}
	return stream.SendAndClose(&coveyv1.ImportSessionResponse{})
}

func TestASlowHandlerHoldsItsClientBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, server := importer{steps: make(chan string)}, grpc.NewServer(grpc.StreamInterceptor(httpapi.Pace))
		coveyv1.RegisterCoveyServiceServer(server, slow)
		const message = "\x00\x00\x00\x00\x03\x0a\x01p"
		body := bytes.NewBuffer(bytes.Repeat([]byte(message), 100))
		request, response := httptest.NewRequest(http.MethodPost, coveyv1.CoveyService_ImportSession_FullMethodName, body), httptest.NewRecorder()
		request.ProtoMajor = 2
		request.Header.Set("Content-Type", "application/grpc")
		go httpapi.Paced(server).ServeHTTP(response, request)

		for taken := range 10 {
			synctest.Wait()
			if read := (100*len(message) - body.Len()) / len(message); read != taken+2 {
				t.Errorf("%d messages are read, and %d taken", read, taken)
			}
			slow.steps <- "p"
		}
		close(slow.steps)
		synctest.Wait()
		if response.Header().Get("Grpc-Status") != "0" {
			t.Errorf("got %v", response.Header())
		}
	})
}
