package access

import (
	"fmt"
	"testing"

	_ "google.golang.org/grpc/health/grpc_health_v1"
	_ "google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestEveryRPCHasARule(t *testing.T) {
	defined := map[string]bool{}
	for _, name := range []protoreflect.FullName{"covey.v1", "grpc.health.v1", "grpc.reflection.v1", "grpc.reflection.v1alpha"} {
		protoregistry.GlobalFiles.RangeFilesByPackage(name, func(file protoreflect.FileDescriptor) bool {
			for i := range file.Services().Len() {
				service := file.Services().Get(i)
				for j := range service.Methods().Len() {
					defined[fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name())] = true
				}
			}
			return true
		})
	}
	for method := range defined {
		if rule := table[method]; rule.scope == 0 {
			t.Errorf("%s is not in table.go, so a server refuses it", method)
		} else if rule.role == anyone && rule.scope != noTenant {
			t.Errorf("%s needs no credentials, so it cannot have a tenant", method)
		}
	}
	for method := range table {
		if !defined[method] {
			t.Errorf("%s is in table.go, but is no RPC", method)
		}
	}
}
